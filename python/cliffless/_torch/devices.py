"""The library's device for each of PyTorch's."""

import ctypes
import warnings
from functools import cache
from pathlib import Path

import torch

from .._native import ClifflessError, Device, has_cuda


@cache
def cpu(threads: int) -> Device:
    """It runs on PyTorch's threads: a second pool would fight them for the cores."""
    libtorch = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"))
    return Device("cpu", threads, ctypes.cast(libtorch.torch_parallel_for, ctypes.c_void_p).value)


def is_rocm() -> bool:
    """PyTorch for ROCm calls its GPUs cuda too."""
    return bool(torch.version.hip)


@cache
def gpu(index: int) -> Device | None:
    try:
        return Device(f"{'hip' if is_rocm() else 'cuda'}:{index}")
    except ClifflessError as error:
        warnings.warn(f"cliffless leaves cuda:{index} to PyTorch: {error}", stacklevel=1)
        return None


@cache
def can_use_gpus() -> bool:
    """It must not start CUDA, since the program may yet fork or choose its devices."""
    if is_rocm():
        return True
    if not torch.version.cuda:
        return False
    if not has_cuda() and torch.cuda.device_count():
        warnings.warn(
            "cliffless was built without a CUDA compiler, so GPU convolutions stay with PyTorch. "
            "Put nvcc 12.3 or later on PATH, and install cliffless again with "
            "pip's --force-reinstall --no-deps --no-cache-dir.",
            stacklevel=3,
        )
    return has_cuda()
