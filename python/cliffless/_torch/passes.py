"""One planned problem, run on PyTorch's memory and stream."""

from __future__ import annotations

import os
from collections.abc import Sequence

import torch
from torch import Tensor

from .._native import Device, Find, Plan, Problem, check, run_plan
from . import devices, ledger

_current_stream = getattr(torch._C, "_cuda_getCurrentRawStream", None)


class Declined(Exception):
    """The call is left to PyTorch. The message is the reason that stats() gives."""


def is_capturing(place: torch.device) -> bool:
    return place.type == "cuda" and torch.cuda.is_current_stream_capturing()


def find_mode(place: torch.device, benchmark: bool, deterministic: bool) -> Find:
    if deterministic or os.environ.get("CLIFFLESS_FIND") == "reproducible":
        return Find.REPRODUCIBLE
    if is_capturing(place):
        return Find.ESTIMATE
    return Find.MEASURE if benchmark and place.type == "cuda" else Find.DEFAULT


def _device_of(place: torch.device) -> Device:
    device = (
        devices.gpu(place.index) if place.type == "cuda" else devices.cpu(torch.get_num_threads())
    )
    if not device:
        raise Declined("the device could not be opened")
    return device


class Pass:
    def __init__(self, problem: Problem, like: Tensor, find: Find, packed: bool = False) -> None:
        self.problem, self.find, self.packed = problem, find, packed
        self.place, self.dtype, self.gpu = like.device, like.dtype, like.get_device()
        self.device = _device_of(self.place)
        self.plan = Plan(self.device, problem, find, packed)
        self.line = ledger.line_for(self.place, problem.given_text, self.plan)
        self.short_of_memory = False

    def stream(self) -> int | None:
        return _current_stream(self.gpu) if _current_stream and self.gpu >= 0 else None

    def new_bytes(self, count: int) -> Tensor | None:
        try:
            return torch.empty(count, dtype=torch.uint8, device=self.place)
        except RuntimeError:  # the CPU allocator's failure has no class of its own
            return None

    def new_tensor(self, shape: Sequence[int], strides: Sequence[int]) -> Tensor:
        return torch.empty_strided(shape, strides, dtype=self.dtype, device=self.place)

    def run(self, x: int, w: int, dy: int, bias: int, out: int) -> bool:
        """Takes addresses. With packed weights it gives False if there is no workspace."""
        size = self.plan.workspace_bytes
        workspace = self.new_bytes(size) if size and not self.short_of_memory else None
        if workspace is not None or not size:
            scratch = 0 if workspace is None else workspace.data_ptr()
            status = run_plan(self.plan.handle, x, w, dy, bias, out, scratch, self.stream())
            if status:
                check(status)
        elif self.packed:
            return False
        else:
            self._run_within_means(x=x, w=w, dy=dy, bias=bias, out=out)
        self.line.calls += 1
        return True

    def _run_within_means(self, **addresses: int) -> None:
        """The library picks a plan that fits, and knows when to try the better one again."""
        self.short_of_memory = True
        loans = []

        def lend(size: int) -> int | None:
            loans.append(loan := self.new_bytes(size))
            return None if loan is None else loan.data_ptr()

        find = self.find if self.find == Find.REPRODUCIBLE else Find.ESTIMATE
        try:
            self.problem.run(self.device, {"stream": self.stream(), **addresses}, find, lend)
        except MemoryError as error:
            raise torch.OutOfMemoryError(f"cliffless: {error}") from None
