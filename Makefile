# The front door. CMake does the building; pass it options through CMAKE_FLAGS.
BUILD ?= build
WINDOWS := $(BUILD)/windows
JOBS ?= $(shell nproc)
PYTHON := $(CURDIR)/.venv/bin/python
MODELS := sdxl sd15-unet-b1 sd15-unet-b2 sd-vae-decode resnet50-b1 resnet50-b64 convnext-tiny-b8 \
          mobilenetv2-b1 wan-vae-decode hifigan
CPU_BENCH := $(BUILD)/bench/cpu/bench_cpu
BENCH_PYTHON := PYTHONPATH=$(BUILD)/python $(or $(wildcard $(PYTHON)),python3)
GPU_BENCH := $(BENCH_PYTHON) bench/gpu/versus_cudnn.py --program $(BUILD)/cliffless
NVIDIA_OPENCL := OCL_ICD_FILENAMES=libnvidia-opencl.so.1

files = $(1:%=bench/workloads/%.txt)
generator = $(if $(wildcard $(1)/CMakeCache.txt),,$(if $(shell command -v ninja),-G Ninja))
configure = cmake -S . -B $(1) $(call generator,$(1)) $(CMAKE_FLAGS)
configure_windows = $(call configure,$(WINDOWS)) --toolchain cmake/x86_64-w64-mingw32.cmake \
                    -DCLIFFLESS_KERNELS_FROM=$(abspath $(BUILD))
compile = cmake --build $(1) --parallel $(JOBS)

.PHONY: all demo test lint sanitize bench bench-cpu bench-gemm bench-gpu bench-opencl bench-find \
        bench-models gpu-check clean

all:
	scripts/setup.sh build
	$(call configure,$(BUILD))
	$(call compile,$(BUILD))

# Leaves out what takes longest to compile, so that a first look is quick.
demo:
	scripts/setup.sh build
	$(call configure,$(BUILD)/demo) -DCLIFFLESS_CUDA=OFF -DCLIFFLESS_TESTS=OFF
	$(call compile,$(BUILD)/demo) --target cliffless_program
	$(BUILD)/demo/cliffless run $(call files,resnet50-b1)

test:
	scripts/setup.sh build test hip
	$(call configure,$(BUILD)) -DCLIFFLESS_TEST_PYTHON=$(PYTHON) -DCLIFFLESS_HIP=ON \
	    -DCLIFFLESS_TEST_HIP_LIBRARIES=$(CURDIR)/.hip/lib
	$(call compile,$(BUILD))
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure

.PHONY: windows test-windows bench-windows

# The GPU kernels come from the native build.
windows:
	scripts/setup.sh build windows
	$(call configure,$(BUILD))
	$(call compile,$(BUILD)) --target cliffless_cudnn
	$(configure_windows)
	$(call compile,$(WINDOWS)) --target zip
	@echo "Made $(WINDOWS)/cliffless-windows-x64.zip"

test-windows: windows
	scripts/setup.sh test wine
	$(configure_windows) -DCLIFFLESS_TEST_PYTHON=$(PYTHON)
	$(call compile,$(WINDOWS))
	ctest --test-dir $(WINDOWS) --parallel $(JOBS) --output-on-failure

bench-windows: all windows
	scripts/setup.sh wine
	python3 bench/windows/versus_linux.py $(BUILD) $(call files,resnet50-b1 sd15-unet-b1)

lint:
	scripts/setup.sh build test windows lint onednn
	$(call configure,$(BUILD)) -DCMAKE_PREFIX_PATH=$(CURDIR)/.onednn
	$(configure_windows)
	scripts/lint.sh $(BUILD)

sanitize:
	scripts/setup.sh build test
	scripts/sanitize.sh $(BUILD)

bench:
	$(MAKE) bench-cpu
	$(MAKE) bench-gemm
	$(MAKE) bench-find DEVICE=cpu
	$(MAKE) bench-models DEVICE=cpu
	if nvidia-smi -L; then $(MAKE) -j1 bench-gpu bench-opencl bench-find bench-models DEVICE=cuda; \
	else echo "There is no NVIDIA GPU, so cuDNN is skipped"; fi
	$(MAKE) bench-windows

bench-cpu: LIGHT := $(call files,resnet50-b1 mobilenetv2-b1 convnext-tiny-b8)
bench-cpu: MIDDLING := $(call files,hifigan sd15-unet-b1 sd15-unet-b2)
bench-cpu: HEAVY := $(call files,sd-vae-decode wan-vae-decode)
bench-cpu: RUNTIMES := PYTHONPATH=$(BUILD)/python:$(BUILD)/peers/python $(PYTHON) \
                       bench/cpu/versus_runtimes.py --program $(BUILD)/cliffless
bench-cpu:
	scripts/setup.sh build test onednn
	bench/install_peers.sh $(BUILD)/peers runtimes $(PYTHON)
	$(call configure,$(BUILD)) -DCMAKE_PREFIX_PATH=$(CURDIR)/.onednn
	$(call compile,$(BUILD)) --target bench_cpu cliffless_program cliffless_python
	$(CPU_BENCH) --rounds 30 $(LIGHT)
	$(CPU_BENCH) --rounds 3 $(MIDDLING)
	$(CPU_BENCH) --rounds 1 --distinct $(HEAVY)
	$(CPU_BENCH) --rounds 2 --distinct --direction all $(call files,resnet50-b64)
	$(CPU_BENCH) --rounds 5 --distinct --summary --types $(LIGHT) $(call files,hifigan)
	$(CPU_BENCH) --rounds 8 --distinct --summary --most-gflop 8 --peak $(call files,resnet50-b1 sd15-unet-b1)
	$(CPU_BENCH) --rounds 1 --apart --direction all $(call files,reported)
	$(CPU_BENCH) --rounds 3 --apart --direction all $(call files,assorted depthwise)
	$(CPU_BENCH) --rounds 3 --summary --random 200
	$(CPU_BENCH) --rounds 2 --summary --unchecked --sweeps --direction all
	$(RUNTIMES) --peers inference $(LIGHT)
	$(RUNTIMES) --peers inference --rounds 1 $(MIDDLING) $(HEAVY) $(call files,resnet50-b64)
	$(RUNTIMES) $(LIGHT)
	$(RUNTIMES) --rounds 1 $(MIDDLING) $(HEAVY)
	$(RUNTIMES) --rounds 1 --direction all $(call files,resnet50-b64)

bench-gemm:
	scripts/setup.sh build
	bench/install_peers.sh $(BUILD)/peers blas
	$(call configure,$(BUILD))
	$(call compile,$(BUILD)) --target bench_gemm
	$(BUILD)/bench/gemm/bench_gemm $(addprefix $(BUILD)/peers/blas/lib/,libopenblas.so.0 libmkl_rt.so)

# Taken one at a time, since no card holds them all.
bench-gpu: HUGE_PROBLEMS := $$($(BUILD)/cliffless list $(call files,huge) | cut -d' ' -f1)
bench-gpu: all
	$(GPU_BENCH) $(call files,$(MODELS))
	$(GPU_BENCH) --variants tuned --math default $(call files,sd-vae-decode)
	$(GPU_BENCH) --variants tuned --direction all $(call files,resnet50-b64)
	$(GPU_BENCH) --variants tuned --rounds 3 $(call files,reported)
	$(GPU_BENCH) --variants tuned --rounds 3 --summary $(HUGE_PROBLEMS)
	$(BENCH_PYTHON) bench/gpu/first_pass.py --program $(BUILD)/cliffless $(call files,sdxl)
	$(BUILD)/bench/gpu/gpu_host_time c64,32x32,k64,f1,fp16,nhwc c64,32x32,k64,f3,fp16 c64,32x32,k64,f3,g64
	$(BENCH_PYTHON) bench/gpu/random_versus_cudnn.py --program $(BUILD)/cliffless --summary
	$(BUILD)/bench/gpu/gpu_sweeps cuda fp16 bf16 fp32,tf32 fp32
	$(BENCH_PYTHON) bench/gpu/mma_versus_wgmma.py $(BUILD) $(call files,sdxl sd15-unet-b1)

bench-opencl: all
	$(NVIDIA_OPENCL) $(BENCH_PYTHON) bench/gpu/opencl_versus_cudnn.py --program $(BUILD)/cliffless \
	    $(call files,sd-vae-decode sd15-unet-b1 resnet50-b64)
	$(NVIDIA_OPENCL) $(BENCH_PYTHON) bench/gpu/random_versus_cudnn.py --program $(BUILD)/cliffless \
	    --summary --device opencl
	$(NVIDIA_OPENCL) $(BUILD)/bench/gpu/gpu_sweeps opencl fp32

bench-find: DEVICE ?= cpu
bench-find: all
	$(BUILD)/bench/find/find_overhead $(DEVICE)
	$(BUILD)/bench/find/find_quality --device $(DEVICE) $(call files,resnet50-b1 mobilenetv2-b1 sd15-unet-b1)

# Whole models in PyTorch and, on a GPU, on the cuDNN drop-in.
bench-models: DEVICE ?= cpu
bench-models: all
	$(BENCH_PYTHON) bench/models/models.py --device $(DEVICE)
	$(if $(filter cuda,$(DEVICE)),$(BENCH_PYTHON) bench/cudnn/compare.py $(BUILD)/cliffless)

# For a GPU machine with no network: it installs nothing, and needs a python3 that has PyTorch.
gpu-check:
	$(call configure,$(BUILD)) -DCLIFFLESS_TEST_PYTHON=$$(command -v python3)
	$(call compile,$(BUILD))
	HF_HUB_OFFLINE=1 ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure \
	    --label-regex '^(gpu|python|cudnn)$$'
	$(MAKE) --old-file=all bench-gpu

clean:
	rm -rf $(BUILD)
