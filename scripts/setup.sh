#!/usr/bin/env bash
# Installs what is missing for each job named (build, test, bench, lint, package, wheel, arm64), and says so.
set -euo pipefail
cd "$(dirname "$0")/.."

libraries=(llvm-19-dev libfmt-dev libcli11-dev nlohmann-json3-dev libzstd-dev liblz4-dev libxxhash-dev zlib1g-dev
  libopenblas-dev libkissfft-dev libboost-dev libgloo-dev libdw-dev libedit-dev libmpfr-dev libgtest-dev libgmock-dev)
packages=(g++ make cmake ninja-build ccache mold pkg-config python3 python3-pip ca-certificates "${libraries[@]}")
needs_python=false needs_peers=false needs_arm64=false
for job in "$@"; do
  case $job in
    build) ;;
    test) packages+=(clang-19 python3-dev python3-venv) needs_python=true ;;
    bench) packages+=(python3-venv) needs_python=true needs_peers=true ;;
    lint) packages+=(clang-19 clang-format-19 clang-tidy-19 git python3-venv) needs_python=true ;;
    package) packages+=(dpkg-dev file) ;;
    wheel) packages+=(python3-venv) needs_python=true ;;
    arm64) packages+=(g++-aarch64-linux-gnu qemu-user mmdebstrap) needs_arm64=true ;;
    *) echo "usage: $0 [build|test|bench|lint|package|wheel|arm64]..." >&2; exit 2 ;;
  esac
done

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so no system packages are installed. The build needs your system's" \
      "equivalents of: ${packages[*]}"
    return
  fi
  local missing=() as_root=()
  for package in "${packages[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing with apt-get: ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

install_python_tools() {
  cmp -s scripts/requirements.txt .venv/requirements.txt && [[ -x .venv/bin/python3 ]] && return
  echo "Installing into .venv with pip: $(xargs <scripts/requirements.txt)"
  # The system's interpreter outlives whichever one a version manager has put first on the path.
  PATH=/usr/bin:$PATH python3 -m venv .venv
  .venv/bin/python3 -m pip install --quiet --disable-pip-version-check -r scripts/requirements.txt
  cp scripts/requirements.txt .venv/requirements.txt
}

install_triton() {
  .venv/bin/python3 -c 'import triton' 2>/dev/null && return
  echo "Installing into .venv with pip: triton"
  .venv/bin/python3 -m pip install --quiet --disable-pip-version-check "$(grep ^triton tests/clients/requirements-quick.txt)"
}

install_pytorch() {
  [[ -d $(echo .venv/lib/python*/site-packages/torch) ]] && return
  echo "Installing into .venv with pip: torch, which takes 5 GB"
  .venv/bin/python3 -m pip install --quiet --disable-pip-version-check --no-compile -r tests/clients/pytorch/requirements-quick.txt
}

# conda-forge's PoCL is several versions ahead of Debian's, and so the stronger peer. bench/peers.py looks here.
install_pocl() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/softwarp-build/pocl
  if [[ -e $prefix/lib/libOpenCL.so.1 ]]; then
    return
  elif command -v micromamba >/dev/null; then
    echo "Installing into $prefix with micromamba: pocl-cpu"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge 'pocl-cpu>=7'
  else
    packages+=(pocl-opencl-icd)
  fi
}

# LLVM's packages for two processors conflict, so Arm's are unpacked into a folder. cmake/Arm64.cmake looks here.
install_arm64_root() {
  local root=${XDG_CACHE_HOME:-$HOME/.cache}/softwarp-build/arm64
  local wanted="${libraries[*]} python3 python3-numpy"
  [[ $(cat "$root/packages" 2>/dev/null) == "$wanted" ]] && return
  echo "Unpacking into $root, for Arm: $wanted"
  rm -rf "$root" && mkdir -p "$root"
  shopt -s nullglob
  mmdebstrap --quiet --variant=extract --architectures=arm64 --include="$wanted" "" "$root" \
    /etc/apt/*.list /etc/apt/sources.list.d/debian.sources
  find "$root" -lname '/*' -exec sh -c 'for link; do ln -srfn "$0$(readlink "$link")" "$link"; done' "$root" {} +
  sed -i "s|;/usr/lib/|;$root/usr/lib/|g" "$root/usr/lib/llvm-19/lib/cmake/llvm/LLVMExports.cmake"
  echo "$wanted" >"$root/packages"
}

if $needs_peers; then install_pocl; fi
install_packages
if $needs_arm64; then install_arm64_root; fi
if $needs_python; then install_python_tools; fi
if $needs_peers; then
  install_triton
  install_pytorch
fi
