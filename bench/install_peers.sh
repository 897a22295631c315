#!/usr/bin/env bash
# Installs the CPU benchmarks' peers into a folder of their own.
# usage: install_peers.sh FOLDER blas | install_peers.sh FOLDER runtimes PYTHON
set -euo pipefail
mkdir -p "$1"
folder=$(cd "$1" && pwd)

case $2 in
blas)
    [ -e "$folder/blas/lib/libmkl_rt.so" ] && exit
    if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
        echo "Installing OpenBLAS and MKL needs micromamba or conda" >&2
        exit 1
    fi
    "$conda" create --yes --quiet --channel conda-forge --prefix "$folder/blas" \
        'libopenblas=*=*pthreads*' mkl
    ;;
runtimes)
    [ -d "$folder/python/ncnn" ] && exit
    # Without --no-deps a second NumPy would hide the one that PyTorch was built for.
    "$3" -m pip install --quiet --no-deps --target "$folder/python" \
        ncnn onnxruntime onnx ml_dtypes flatbuffers protobuf
    ;;
*)
    echo "install_peers.sh: '$2' is neither blas nor runtimes" >&2
    exit 2
    ;;
esac
