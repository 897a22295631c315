"""Registers the library's kernels with PyTorch's dispatcher, below autograd and autocast."""

from __future__ import annotations

import os
import warnings
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from . import devices
from .operators import BatchedProduct, Convolution, ConvolutionBackward, MatrixProduct, Operator

OLDEST_TORCH = (2, 11)


class Settings(NamedTuple):
    matmul: bool
    race: bool


_settings: Settings | None = None
_registration: Any = None
# Operators keep their routes across disable() and enable().
_made: dict[tuple[type[Operator], str, bool], Operator] = {}
# PyTorch frees a removed kernel at once, though another thread may have entered it and be waiting
# for the GIL. These handles keep the latest kernels alive.
_recent_kernels: deque[object] = deque(maxlen=4096)


def _hide_from_dynamo(function: Callable[..., object]) -> None:
    """torch.compile would trace a kernel that uncompiled code calls. This costs nothing a call."""
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def _operator(kind: type[Operator], dispatch_key: str, race: bool) -> Operator:
    if (kind, dispatch_key, race) not in _made:
        _hide_from_dynamo(kind.kernel)
        _made[kind, dispatch_key, race] = kind(dispatch_key, race)
    return _made[kind, dispatch_key, race]


def _operators(settings: Settings) -> list[tuple[Operator, str]]:
    keys = ["CPU", "CUDA"] if devices.can_use_gpus() else ["CPU"]
    wanted: list[tuple[type[Operator], str, bool]] = [
        (kind, key, settings.race) for kind in (Convolution, ConvolutionBackward) for key in keys
    ]
    if settings.matmul:
        wanted += [(MatrixProduct, "CPU", True), (BatchedProduct, "CPU", True)]
    return [(_operator(*each), each[1]) for each in wanted]


def _apply(settings: Settings | None) -> None:
    global _settings, _registration
    if settings == _settings:
        return
    if _registration:
        _registration._destroy()
    _settings = _registration = None
    if settings is None:
        return
    operators = _operators(settings)
    _registration = torch.library.Library("aten", "IMPL")
    _settings = settings
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a kernel is being replaced
        for operator, key in operators:
            _registration.impl(operator.name, operator.kernel, key, with_keyset=True)
            _recent_kernels.append(torch.library.get_kernel(f"aten::{operator.name}", key))


class Switch:
    """The change is already made. In a `with`, the end of the block undoes it."""

    def __init__(self, settings: Settings | None) -> None:
        self._before = _settings
        _apply(settings)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _apply(self._before)


def enable(*, matmul: bool = False, race: bool | None = None) -> Switch:
    """Routes PyTorch's convolutions to Cliffless, on every thread.

    `matmul` also takes the small and skinny float32 CPU products on which the library is faster.
    `race` times PyTorch's own kernel once for each new convolution, and keeps the faster. It is
    on by default with ROCm, and off elsewhere.
    """
    if tuple(map(int, torch.__version__.split(".")[:2])) < OLDEST_TORCH:
        raise RuntimeError(f"cliffless needs PyTorch 2.11 or later, not {torch.__version__}")
    if race is None:
        race = devices.is_rocm()
    if race and devices.is_rocm():
        # Timing MIOpen must not set off its search, which can take minutes.
        os.environ.setdefault("MIOPEN_FIND_MODE", "FAST")
    return Switch(Settings(matmul, race))


def disable() -> Switch:
    """Gives PyTorch its own kernels back."""
    return Switch(None)


def is_enabled() -> bool:
    return _settings is not None
