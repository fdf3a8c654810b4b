#!/usr/bin/env bash
# arm64-test.sh BUILD: tests a build for Arm under qemu.
set -euo pipefail
cd "$(dirname "$0")/.."

ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error -L 'unit|differential|isa'

if [[ ! -d ../shared/conformance ]]; then
  echo "There is no ../shared/conformance, so the five modules are not run."
  exit
fi
build=$1
conform() {
  SOFTWARP_ENGINE=$1 SOFTWARP_CACHE=off scripts/on-arm64.sh python3 -B ../shared/conformance/run.py --limit 1200 \
    --driver "$build/lib/softwarp/libcuda.so.1" tile_add q4k sgemm mpm "${@:2}"
}
# Under qemu each of mmq's many kernels takes about a minute to compile, so the JIT gets one of each type.
conform jit mmq/q1-width8 mmq/q2-width16-checked &
conform interp mmq
wait $!
