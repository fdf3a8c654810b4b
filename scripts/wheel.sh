#!/usr/bin/env bash
# wheel.sh BUILD [CMAKE_FLAG...]: makes the wheel in dist/, with the libraries that a bare machine lacks inside it.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=$PWD/.venv/bin:$PATH

build=$1
python3 -m pip install --quiet --disable-pip-version-check auditwheel patchelf
rm -rf "$build/unrepaired"
# scikit-build-core would name the compiler as Python does, and ccache would miss all that `make` has built.
export CXX=${CXX:-c++}
CMAKE_ARGS="${*:2}" SKBUILD_BUILD_DIR=$build python3 -m pip wheel --no-deps --wheel-dir "$build/unrepaired" .
auditwheel repair --wheel-dir dist "$build"/unrepaired/*.whl
# The repair rewrites the libraries, so see that they still work.
python3 -m pip install --quiet --disable-pip-version-check --no-deps --upgrade --target "$build/tried" dist/softwarp-*.whl
"$build/tried/softwarp/bin/softwarp" doctor
