#!/usr/bin/env bash
# clients.sh BUILD [--quick]: installs other projects into environments in BUILD, and tests them on that build of Softwarp.
# --quick runs a few Triton and Numba kernels, and PyTorch's shorter tests.
set -euo pipefail
cd "$(dirname "$0")/.."

build=$(realpath "$1")
# PyCUDA needs nvcc on the path, to be built and to run.
nvcc=$(sed -n 's/^SOFTWARP_NVCC:[A-Z]*=//p' "$build/CMakeCache.txt")
export PATH=$build/bin:${nvcc%/*}:$PATH

enter() {
  PATH=/usr/bin:$PATH python3 -m venv "$build/$1"
  PATH=$build/$1/bin:$PATH
}
install() { softwarp run -- pip install --quiet --disable-pip-version-check --no-compile -r "tests/clients/$1"; }
check() { PYTHONPATH=tests/clients softwarp run -- pytest -q -p no:cacheprovider "$@"; }

enter clients
install requirements-quick.txt
softwarp run -- python3 examples/triton/fused_layer.py --small
if [[ ${2-} == --quick ]]; then
  check tests/clients/test_triton.py::test_softmax tests/clients/test_numba.py::test_{histogram,linking_with_cuda_c} tests/clients/test_debugger.py
else
  # Unoptimised, PyCUDA compiles in a fraction of the time.
  CFLAGS=-O0 CXXFLAGS=-O0 install requirements.txt
  check tests/clients --ignore tests/clients/pytorch --ignore tests/clients/cupy12
  for arch in sm_90 sm_100; do
    SOFTWARP_ARCH=$arch check tests/clients/test_triton.py::test_matmul tests/clients/test_triton_descriptors.py
  done
fi

# PyTorch and Numba want different versions of NVIDIA's packages.
enter clients-pytorch
install pytorch/requirements-quick.txt
if [[ ${2-} == --quick ]]; then
  check tests/clients/pytorch/test_{operators,recording,kernels}.py
  exit
fi
install pytorch/requirements.txt
check tests/clients/pytorch examples/pytorch
softwarp run -- python3 tests/clients/pytorch/opinfo.py

enter clients-cupy
install cupy12/requirements.txt
nvidia=$(echo "$build"/clients-cupy/lib/python*/site-packages/nvidia)
CUDA_PATH=$nvidia/cuda_runtime LD_LIBRARY_PATH=$nvidia/cuda_nvrtc/lib SOFTWARP_ARCH=sm_90 check tests/clients/cupy12

# Last, since a few of these fail.
enter clients
check -p numba_suite -o consider_namespace_packages=true --benchmark-disable --tb=line --pyargs numba.cuda.tests
