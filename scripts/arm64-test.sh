#!/usr/bin/env bash
# arm64-test.sh BUILD: tests a build for Arm under qemu.
set -euo pipefail
cd "$(dirname "$0")/.."

ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error -L 'unit|differential|isa'

if [[ ! -d ../shared/conformance ]]; then
  echo "There is no ../shared/conformance, so the five modules are not run."
  exit
fi
conform() {
  SOFTWARP_ENGINE=$1 SOFTWARP_CACHE=off scripts/on-arm64.sh python3 -B ../shared/conformance/run.py \
    --driver "$2/lib/softwarp/libcuda.so.1" tile_add q4k sgemm mmq mpm
}
export -f conform
printf '%s\n' jit interp | xargs -P 2 -I ENGINE bash -c 'conform "$@"' - ENGINE "$1"
