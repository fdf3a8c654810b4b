# A short way to the CMake build. `make` only builds; the other targets first install what they lack.
BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=

export PATH := $(CURDIR)/.venv/bin:$(PATH)

# Asked for only when the tree is first configured, which is after any installing.
generator = $(if $(shell command -v ninja),-G Ninja)
linker = $(if $(shell command -v mold),$(foreach kind,EXE SHARED,-DCMAKE_$(kind)_LINKER_FLAGS=-fuse-ld=mold))
configured = $(wildcard $(BUILD)/build.ninja $(BUILD)/Makefile)

.PHONY: all test sanitize arm64-test clients demo bench lint format install package wheel clean
.NOTPARALLEL:

all:
	cmake -S . -B $(BUILD) $(if $(configured),,$(generator) $(linker)) $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS)

test: setup-test all
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error

arm64-test: setup-arm64
	cmake -S . -B $(BUILD)-arm64 $(generator) --toolchain cmake/Arm64.cmake $(CMAKE_FLAGS)
	cmake --build $(BUILD)-arm64 --parallel $(JOBS)
	scripts/arm64-test.sh $(BUILD)-arm64

clients: setup-test all
	scripts/clients.sh $(BUILD)

demo sanitize: setup-test all
	cmake --build $(BUILD) --parallel $(JOBS) --target $@

bench: setup-bench all
	cmake --build $(BUILD) --parallel $(JOBS) --target $@

lint: setup-lint all
	scripts/lint.sh
	scripts/tidy.py $(BUILD)

format: setup-lint
	scripts/lint.sh --fix

install: all
	cmake --install $(BUILD) --strip $(if $(PREFIX),--prefix "$(PREFIX)")

package: setup-package all
	cpack --config $(BUILD)/CPackConfig.cmake -B dist

wheel: setup-wheel
	scripts/wheel.sh $(BUILD)-wheel $(CMAKE_FLAGS)

clean:
	rm -rf $(BUILD) $(BUILD)-wheel $(BUILD)-arm64 dist

setup-%:
	@scripts/setup.sh $*
