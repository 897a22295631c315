#!/usr/bin/env bash
# Runs suites of benchmarks on a finished build, and writes their result files. It installs nothing.
#     [QUICK=1] [BUILD=build] [PYTHON=python3] [RESULTS=bench/results] bench/run.sh SUITE...
# docs/benchmarks.md lists the suites.
set -euo pipefail
cd "$(dirname "$0")/.."
build=${BUILD:-build} python=${PYTHON:-python3} results=${RESULTS:-bench/results} quick=${QUICK:-}
export PYTHONPATH=$build/python:$build/peers/python:bench${PYTHONPATH:+:$PYTHONPATH}
cpu=$results/cpu-$([ "$(nproc)" -ge 8 ] && echo large || echo small) gpu=$results/gpu
program=(--program "$build/cliffless")

w=bench/workloads
light=("$w"/{resnet50-b1,mobilenetv2-b1,convnext-tiny-b8}.txt)
middling=("$w"/{hifigan,sd15-unet-b1}.txt)
heavy=("$w/sd-vae-decode.txt")
[ -n "$quick" ] || middling+=("$w/sd15-unet-b2.txt") heavy+=("$w/wan-vae-decode.txt")

# keep FILE TITLE [--ratios COLUMN...] -- COMMAND...
keep() { "$python" bench/result_file.py "$1.json" --title "${@:2}"; }

suite_onednn() {
    local ratios=(--ratios NCHW NHWC "Worst layer" "Worst above 0.2 ms")
    local bench=(-- "$build/bench/cpu/bench_cpu" --summary)
    local whole=("Convolutions against oneDNN" "${ratios[@]}" "${bench[@]}")
    keep "$cpu/convolutions" "${whole[@]}" --rounds 30 "${light[@]}"
    keep "$cpu/convolutions-2" "${whole[@]}" --rounds 3 "${middling[@]}"
    keep "$cpu/convolutions-3" "${whole[@]}" --rounds 1 --distinct "${heavy[@]}"
    keep "$cpu/convolutions-4" "${whole[@]}" --rounds 2 --distinct --direction all $w/resnet50-b64.txt
    if grep -qw 'amx_bf16\|avx512_bf16' /proc/cpuinfo; then
        keep "$cpu/convolutions-5" "${whole[@]}" --rounds 3 --distinct --dtype bf16 \
            $w/{resnet50,sd15-unet}-b1.txt "${heavy[@]}"
        keep "$cpu/convolutions-6" "${whole[@]}" --rounds 2 --distinct --dtype bf16 --direction all \
            $w/resnet50-b64.txt
    fi
    [ -z "$quick" ] || return 0
    keep "$cpu/layers" "Odd layers against oneDNN: geometric means" "${ratios[@]}" "${bench[@]}" \
        --rounds 2 --apart --direction all $w/{reported,assorted,depthwise}.txt
    keep "$cpu/random" "Random problems against oneDNN" --ratios "Geometric mean" Worst \
        "${bench[@]}" --rounds 3 --random 200
    keep "$cpu/sweeps" "Cliffs in sweeps" "${bench[@]}" --rounds 2 --unchecked --sweeps --direction all
}

suite_runtimes() {
    local bench=("$python" bench/cpu/versus_runtimes.py "${program[@]}")
    local save=(--save "$cpu/convolutions-runtimes.json")
    "${bench[@]}" "${save[@]}" --peers inference "${light[@]}" "${middling[@]}" "${heavy[@]}"
    [ -z "$quick" ] || return 0
    "${bench[@]}" --save "$cpu/convolutions-torch.json" "${light[@]}" "${middling[@]}" "${heavy[@]}"
    "${bench[@]}" --save "$cpu/convolutions-torch-2.json" --rounds 1 --direction all $w/resnet50-b64.txt
}

suite_few-pixels() {
    grep -v '^#' $w/few-pixels.txt | xargs "$python" bench/cpu/versus_runtimes.py "${program[@]}" \
        --rounds 4 --save "$cpu/few-pixels.json" --title "Raw weights and few pixels, against PyTorch"
}

suite_gemm() {
    keep "$cpu/products" "Matrix products against the faster of OpenBLAS and MKL" \
        --ratios "Geometric mean" Worst -- "$build/bench/gemm/bench_gemm" --summary \
        "$build"/peers/blas/lib/{libopenblas.so.0,libmkl_rt.so}
}

suite_subnormals() {
    keep "$cpu/subnormals" "Subnormal weights" -- "$build/bench/subnormals/bench_subnormals" \
        bench/subnormals/layers.txt
}

# Against the library that RELEASE names, built from an earlier commit.
versus_release() {
    keep "$1" "$2" --ratios Speed -- "$build/bench/winograd/bench_versus_build" "${@:3}"
}

suite_release() {
    local title="float32 against release 0.1.0, whose Winograd is unchecked"
    local release=${RELEASE:?must name the libcliffless.so of the release}
    versus_release "$cpu/release" "$title" --rounds 3 "$release" "${light[@]}" "${middling[@]}" "${heavy[@]}"
    versus_release "$cpu/release-2" "$title" --rounds 3 --tf32 "$release" $w/sd{15-unet-b1,-vae-decode}.txt
    [ -z "${PHOTOGRAPH:-}" ] && return
    "$python" bench/winograd/activations.py "$PHOTOGRAPH" "$build/activations"
    versus_release "$cpu/release-3" "$title" --tensors "$build/activations" "$release" "$build"/activations/*.txt
}

suite_opencl-release() {
    local -x OCL_ICD_FILENAMES=libnvidia-opencl.so.1
    versus_release "$gpu/release" "OpenCL in float32 against release 0.1.0" --device opencl --rounds 2 \
        --raw-weights "${RELEASE:?}" $w/{sd-vae-decode,sd15-unet-b1,resnet50-b64}.txt
}

repairs() {
    keep "$1/repairs" "Winograd's time over strict math's, when every tile fails" -- \
        "$build/bench/winograd/bench_repairs" "$2" 0 bench/winograd/layers.txt
}

suite_repairs() { repairs "$cpu" cpu; }
suite_opencl-repairs() { OCL_ICD_FILENAMES=libnvidia-opencl.so.1 repairs "$gpu" opencl; }

planning() {
    keep "$1/planning" "Planning beside a large database" -- "$build/bench/find/find_overhead" "$2"
    keep "$1/planning-quality" "Plans against an exhaustive search" -- "$build/bench/find/find_quality" \
        --device "$2" $w/{resnet50,mobilenetv2}-b1.txt
}

suite_planning() { planning "$cpu" cpu; }
suite_gpu-planning() { planning "$gpu" cuda; }

suite_cudnn() {
    local bench=("$python" bench/gpu/versus_cudnn.py "${program[@]}")
    local tuned=("${bench[@]}" --variants tuned --rounds 3)
    [ -z "$quick" ] || bench+=(--variants "tuned,untuned" --rounds 3 --summary)
    "${bench[@]}" --save "$gpu/convolutions.json" $w/{sdxl,sd15-unet-b{1,2},sd-vae-decode}.txt \
        $w/{resnet50-b{1,64},convnext-tiny-b8,mobilenetv2-b1,wan-vae-decode,hifigan}.txt
    "${tuned[@]}" --save "$gpu/convolutions-2.json" --label "without TF32" --math default \
        $w/sd-vae-decode.txt
    "${tuned[@]}" --save "$gpu/convolutions-3.json" --label "(three directions)" --direction all \
        $w/resnet50-b64.txt
    suite_gpu-layers
    [ -z "$quick" ] || return 0
    "${tuned[@]}" $w/reported.txt
    # One at a time, since no card holds them all.
    "$build/cliffless" list $w/huge.txt | cut -d' ' -f1 |
        xargs "${tuned[@]}" --summary --save "$gpu/huge.json" --title "Tensors past 4 GB"
    "$python" bench/gpu/first_pass.py "${program[@]}" --save "$gpu/first-pass.json" $w/sdxl.txt
    "$python" bench/gpu/random_versus_cudnn.py "${program[@]}" --save "$gpu/random.json" --summary
    suite_gpu-sweeps
}

suite_gpu-layers() {
    local bench=("$python" bench/gpu/versus_cudnn.py "${program[@]}" --variants untuned --rounds 3 --means
        --title "Single layers against cuDNN, with untuned plans")
    "${bench[@]}" --save "$gpu/layers.json" --label "(three directions)" --direction all $w/training.txt
    "${bench[@]}" --save "$gpu/layers-2.json" --label "in float16" --dtype fp16 $w/few-pixels.txt
    "${bench[@]}" --save "$gpu/layers-3.json" --label "in TF32" $w/few-pixels.txt
}

suite_gpu-sweeps() {
    keep "$gpu/sweeps" "Cliffs in sweeps" -- "$build/bench/gpu/gpu_sweeps" cuda fp16 bf16 fp32,tf32 fp32
}

suite_unseen() {
    "$python" bench/gpu/unseen_versus_cudnn.py "${program[@]}" --save "$gpu/unseen.json"
}

suite_norms() { "$python" bench/gpu/norms.py --save "$gpu/norms.json"; }

suite_epilogues() { "$python" bench/epilogues.py "${program[@]}" --save "$cpu/epilogues.json"; }

suite_gpu-epilogues() {
    "$python" bench/epilogues.py "${program[@]}" --device cuda --save "$gpu/epilogues.json"
}

suite_prologues() { "$python" bench/prologues.py "${program[@]}" --save "$cpu/prologues.json"; }

suite_gpu-prologues() {
    "$python" bench/prologues.py "${program[@]}" --device cuda --save "$gpu/prologues.json"
}

suite_opencl() {
    local -x OCL_ICD_FILENAMES=libnvidia-opencl.so.1
    "$python" bench/gpu/opencl_versus_cudnn.py "${program[@]}" --save "$gpu/opencl.json" \
        $w/{sd-vae-decode,sd15-unet-b1,resnet50-b64}.txt
    [ -z "$quick" ] || return 0
    "$python" bench/gpu/random_versus_cudnn.py "${program[@]}" --save "$gpu/random-opencl.json" \
        --summary --device opencl
    keep "$gpu/sweeps-opencl" "Cliffs in sweeps" -- "$build/bench/gpu/gpu_sweeps" opencl fp32
}

suite_models() {
    "$python" bench/models/models.py --device cpu --save "$cpu/models.json"
    nvidia-smi -L >/dev/null 2>&1 || return 0
    "$python" bench/models/models.py --device cuda --save "$gpu/models.json"
}

suite_drop-in() { "$python" bench/cudnn/compare.py "$build/cliffless" --save "$gpu/drop-in.json"; }

suite_windows() {
    keep "$cpu/windows" "The Windows build against the Linux build" --ratios Speed -- \
        python3 bench/windows/versus_linux.py "$build" $w/{resnet50,sd15-unet}-b1.txt
}

for suite; do
    if ! declare -F "suite_$suite" >/dev/null; then
        echo "run.sh: there is no suite '$suite'; docs/benchmarks.md lists them" >&2
        exit 2
    fi
    "suite_$suite"
done
