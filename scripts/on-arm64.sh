#!/usr/bin/env bash
# on-arm64.sh PROGRAM...: runs a program for Arm under qemu, with the libraries that `scripts/setup.sh arm64` unpacks.
# The name python3 stands for Arm's Python.
set -euo pipefail
root=${XDG_CACHE_HOME:-$HOME/.cache}/softwarp-build/arm64
if [[ ${ARM64_PROGRAM-} ]]; then
  command=(-0 "$0" "$ARM64_PROGRAM" "$@")
elif [[ $1 == python3 ]]; then
  command=("$root/usr/bin/python3" "${@:2}")
else
  # A death test starts its own program again, which only works through this script.
  export ARM64_PROGRAM=$1
  command=(-0 "$0" "$@")
fi
# Nothing has chosen among Debian's alternatives in there.
exec qemu-aarch64 -cpu neoverse-n1 -L "$root" -E "LD_LIBRARY_PATH=$root/usr/lib/aarch64-linux-gnu/openblas-pthread" \
  "${command[@]}"
