"""The library's device for each of PyTorch's."""

import warnings
from functools import cache

import torch

from .._native import ClifflessError, Device, has_cuda
from . import binding


@cache
def cpu(threads: int) -> Device:
    """It runs on PyTorch's threads: a second pool would fight them for the cores."""
    return Device("cpu", threads, binding.parallel_for())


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
def is_proven(place: torch.device) -> bool:
    """Whether the library has been run and tuned on its kind: the CPU, or Hopper."""
    if place.type != "cuda":
        return True
    return not is_rocm() and torch.cuda.get_device_capability(place) == (9, 0)


def is_capturing(place: torch.device) -> bool:
    return place.type == "cuda" and torch.cuda.is_current_stream_capturing()


def synchronize(place: torch.device) -> None:
    if place.type == "cuda":
        torch.cuda.current_stream(place).synchronize()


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


def dispatch_keys() -> list[str]:
    return ["CPU", "CUDA"] if can_use_gpus() else ["CPU"]
