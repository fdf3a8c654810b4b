#!/usr/bin/env bash
# clients.sh BUILD [--quick]: installs other projects into BUILD/clients, and tests them on that build of Softwarp.
# --quick runs one Triton and one Numba kernel.
set -euo pipefail
cd "$(dirname "$0")/.."

build=$(realpath "$1")
# PyCUDA needs nvcc on the path, to be built and to run.
nvcc=$(sed -n 's/^SOFTWARP_NVCC:[A-Z]*=//p' "$build/CMakeCache.txt")
PATH=/usr/bin:$PATH python3 -m venv "$build/clients"
export PATH=$build/clients/bin:$build/bin:${nvcc%/*}:$PATH

install() { softwarp run -- pip install --quiet --disable-pip-version-check --no-compile -r "tests/clients/$1"; }
check() { PYTHONPATH=tests/clients softwarp run -- pytest -q -p no:cacheprovider "$@"; }

install requirements-quick.txt
softwarp run -- python3 examples/triton/fused_layer.py --small
if [[ ${2-} == --quick ]]; then
  check tests/clients/test_triton.py::test_softmax tests/clients/test_numba.py::test_histogram
  exit
fi
# Unoptimised, PyCUDA compiles in a fraction of the time.
CFLAGS=-O0 CXXFLAGS=-O0 install requirements.txt
check tests/clients
check -p numba_suite -o consider_namespace_packages=true --benchmark-disable --tb=line --pyargs numba.cuda.tests
