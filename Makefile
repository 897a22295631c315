# The front door. CMake does the building; pass it options through CMAKE_FLAGS.
BUILD ?= build
WINDOWS := $(BUILD)/windows
JOBS ?= $(shell nproc)
PYTHON := $(CURDIR)/.venv/bin/python
# Devices and instruction sets without which the tests fail, in place of skipping: "cuda avx512".
REQUIRE ?=
BENCH := BUILD=$(BUILD) PYTHON=$(PYTHON) bench/run.sh
REPORT := python3 bench/report.py

generator = $(if $(wildcard $(1)/CMakeCache.txt),,$(if $(shell command -v ninja),-G Ninja))
configure = cmake -S . -B $(1) $(call generator,$(1)) $(CMAKE_FLAGS)
configure_windows = $(call configure,$(WINDOWS)) --toolchain cmake/x86_64-w64-mingw32.cmake \
                    -DCLIFFLESS_KERNELS_FROM=$(abspath $(BUILD))
compile = cmake --build $(1) --parallel $(JOBS)
run_tests = ctest --test-dir $(1) --parallel $(JOBS) --output-on-failure --no-tests=error
configure_tests = $(call configure,$(BUILD)) -DCLIFFLESS_TEST_PYTHON=$(1) -DCLIFFLESS_REQUIRE="$(REQUIRE)"

.PHONY: all demo test test-wheel test-hip test-aarch64 windows test-windows wheels \
        check-wheels lint sanitize bench bench-cpu bench-gemm bench-gpu bench-opencl bench-models \
        bench-windows fit-costs gpu-check clean

all:
	scripts/setup.sh build
	$(call configure,$(BUILD))
	$(call compile,$(BUILD))

# Leaves out what takes longest to compile, so that a first look is quick.
demo:
	scripts/setup.sh build
	$(call configure,$(BUILD)/demo) -DCLIFFLESS_CUDA=OFF -DCLIFFLESS_TESTS=OFF
	$(call compile,$(BUILD)/demo) --target cliffless_program
	$(BUILD)/demo/cliffless run resnet50-b1

test:
	scripts/setup.sh build test python
	$(call configure_tests,$(PYTHON))
	$(call compile,$(BUILD))
	$(call run_tests,$(BUILD)) --label-exclude '^(slow|hip)$$'

# pip's build of the package, and torch.compile with Inductor. The wheel takes the GPU kernels of
# the native build. Built beside that one with its flags, it also finds the rest in a compiler cache.
test-wheel:
	scripts/setup.sh build test python
	$(call configure_tests,$(PYTHON))
	$(call compile,$(BUILD)) --target cliffless_python cliffless_program cliffless_cudnn
	CC="$(CC)" SKBUILD_BUILD_DIR=$(abspath $(BUILD))-wheel \
	SKBUILD_CMAKE_ARGS="$$(printf '%s;' $(CMAKE_FLAGS))-DCLIFFLESS_KERNELS_FROM=$(abspath $(BUILD))" \
	    $(call run_tests,$(BUILD)) --label-regex '^slow$$'

# AMD's code objects, headers and runtime, as far as they can be tested without an AMD GPU.
test-hip:
	scripts/setup.sh build test hip
	$(call configure,$(BUILD)) -UCLIFFLESS_HIP_CLANG -DCLIFFLESS_HIP=ON \
	    -DCLIFFLESS_TEST_HIP_LIBRARIES=$(CURDIR)/.hip/lib
	$(call compile,$(BUILD)) --target hip_code_objects test_hip cores_conformance
	$(call run_tests,$(BUILD)) --label-regex '^hip$$'

# The NEON kernels, cross-compiled and run under qemu.
test-aarch64:
	scripts/setup.sh build aarch64
	$(call configure,$(BUILD)/aarch64) --toolchain cmake/aarch64-linux-gnu.cmake \
	    -DCLIFFLESS_CUDA=OFF -DCLIFFLESS_CONFORMANCE_CASES=160
	$(call compile,$(BUILD)/aarch64) --target conformance
	$(call run_tests,$(BUILD)/aarch64) --tests-regex 'cpu_neon_(random|kernels|borders)'

# The GPU kernels come from the native build.
windows:
	scripts/setup.sh build windows
	$(call configure,$(BUILD))
	$(call compile,$(BUILD)) --target cliffless_cudnn
	$(configure_windows)
	$(call compile,$(WINDOWS)) --target zip
	@echo "Made $(WINDOWS)/cliffless-windows-x64.zip"

test-windows: windows
	scripts/setup.sh test python wine
	$(configure_windows) -DCLIFFLESS_TEST_PYTHON=$(PYTHON) -DCLIFFLESS_CONFORMANCE_CASES=120
	$(call compile,$(WINDOWS))
	$(call run_tests,$(WINDOWS))

# For others to install: Linux and Windows, into dist/. The GPU kernels come from the native build.
wheels:
	scripts/setup.sh build windows wheels
	$(call configure,$(BUILD))
	$(call compile,$(BUILD)) --target cliffless_cudnn
	scripts/wheels.sh $(BUILD)

# Installs each outside the checkout, and runs the package's tests there: Windows's under Wine.
check-wheels:
	scripts/setup.sh python wine wheels windows_python
	scripts/check_wheels.sh

lint:
	scripts/setup.sh build test python windows lint onednn
	$(call configure,$(BUILD)) -DCMAKE_PREFIX_PATH=$(CURDIR)/.onednn
	$(configure_windows)
	scripts/lint.sh $(BUILD)

sanitize:
	scripts/setup.sh build test python
	scripts/sanitize.sh $(BUILD)

bench:
	$(MAKE) -j1 bench-cpu bench-gemm bench-models bench-windows
	if nvidia-smi -L; then $(MAKE) -j1 bench-gpu bench-opencl; \
	else echo "There is no NVIDIA GPU, so cuDNN is skipped"; fi

bench-cpu:
	scripts/setup.sh build python onednn
	bench/install_peers.sh $(BUILD)/peers runtimes $(PYTHON)
	$(call configure,$(BUILD)) -DCMAKE_PREFIX_PATH=$(CURDIR)/.onednn
	$(call compile,$(BUILD))
	$(BENCH) onednn runtimes few-pixels epilogues prologues planning subnormals repairs
	$(REPORT)

bench-gemm:
	scripts/setup.sh build
	bench/install_peers.sh $(BUILD)/peers blas
	$(call configure,$(BUILD))
	$(call compile,$(BUILD)) --target bench_gemm
	BUILD=$(BUILD) bench/run.sh gemm
	$(REPORT)

bench-gpu: SUITES := cudnn unseen drop-in norms gpu-epilogues gpu-prologues gpu-planning
bench-opencl: SUITES := opencl opencl-repairs
bench-models: SUITES := models
bench-gpu bench-opencl bench-models: all
	scripts/setup.sh python
	$(BENCH) $(SUITES)
	$(REPORT)

bench-windows: all windows
	scripts/setup.sh wine
	BUILD=$(BUILD) bench/run.sh windows
	$(REPORT)

# Measures problems apart from the benchmarks', and refits the estimates' constants to them.
fit-costs: DEVICE ?= cpu
fit-costs: TIMINGS := $(BUILD)/costs-$(shell date +%Y%m%d-%H%M%S).timings
fit-costs: all
	$(BUILD)/bench/fit/fit_costs measure --device $(DEVICE) $(TIMINGS) bench/workloads/*.txt bench/unseen/layers.txt
	$(BUILD)/bench/fit/fit_costs fit --write src $(TIMINGS)

# For a GPU machine with no network: it installs nothing, and needs a python3 that has PyTorch.
gpu-check: REQUIRE += cuda
gpu-check:
	$(call configure_tests,$$(command -v python3))
	$(call compile,$(BUILD))
	HF_HUB_OFFLINE=1 $(call run_tests,$(BUILD)) --label-regex '^(required|gpu|python|cudnn)$$'
	BUILD=$(BUILD) RESULTS=$(BUILD)/results bench/run.sh cudnn

clean:
	rm -rf $(BUILD) $(BUILD)-wheel dist
