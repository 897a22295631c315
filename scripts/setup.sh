#!/usr/bin/env bash
# Installs what is missing for each purpose named: build, test, hip, windows, wine, lint, onednn.
# System packages come from apt; Python's go into .venv, ROCm's into .hip, and oneDNN into .onednn.
set -euo pipefail
cd "$(dirname "$0")/.."

apt_install() {
    if ! command -v apt-get >/dev/null; then
        echo "Without apt, make sure that these are installed: $*" >&2
        return
    fi
    local missing=() sudo=()
    for package; do
        dpkg-query -Wf '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    echo "Installing ${missing[*]}"
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

set_up_build() {
    command -v cc >/dev/null || apt_install gcc libc6-dev
    command -v cmake >/dev/null || apt_install cmake ninja-build
}

conda_tool() {
    command -v micromamba || command -v mamba || command -v conda
}

conda_create() {
    "$(conda_tool)" create --yes --quiet --channel conda-forge --prefix "$PWD/$1" "${@:2}"
}

# Without a GPU, conda-forge's PyTorch spares gigabytes of CUDA libraries.
create_python() {
    if conda_tool >/dev/null && ! command -v nvidia-smi >/dev/null; then
        conda_create .venv python=3.12 pytorch-cpu=2.13 numpy pip
    else
        python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
        python3 -m venv .venv
    fi
}

set_up_test() {
    apt_install g++ pkg-config libcmocka-dev libblas-test pocl-opencl-icd ocl-icd-opencl-dev \
        qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
    cmp -s scripts/requirements.txt .venv/requirements.txt && return
    [ -x .venv/bin/pip ] || create_python
    .venv/bin/pip install --quiet --disable-pip-version-check -r scripts/requirements.txt
    cp scripts/requirements.txt .venv/
}

# Debian has the compiler and the headers, but a runtime too old to compile kernels without a GPU.
set_up_hip() {
    apt_install clang-19 lld-19 clang-tools-19 libamdhip64-dev
    if [ ! -e .hip/lib/libamdhip64.so ] && conda_tool >/dev/null; then
        conda_create .hip 'hip-runtime-amd>=6'
    fi
}

set_up_windows() {
    command -v x86_64-w64-mingw32-gcc >/dev/null || apt_install gcc-mingw-w64-x86-64-win32
}

set_up_wine() {
    command -v wine >/dev/null || apt_install wine wine64
    # Debian packages the preloader apart. Without it, about one start in 10,000 fails, because the
    # randomly placed heap covers a page that Windows keeps at a fixed address.
    [ ! -e /usr/lib/wine/wine64 ] || apt_install wine64-preloader
}

set_up_lint() {
    apt_install clang-format clang-tidy shellcheck
}

set_up_onednn() {
    [ -e .onednn/include/dnnl.h ] && return
    if ! conda_tool >/dev/null; then
        echo "The CPU benchmark needs micromamba or conda, or oneDNN 3 installed in .onednn" >&2
        exit 1
    fi
    conda_create .onednn 'onednn>=3,<4'
}

for purpose; do
    "set_up_$purpose"
done
