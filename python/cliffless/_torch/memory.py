"""How much memory a stretch of a program needs."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate

import torch

from .binding import internals


@dataclass
class Peak:
    bytes: int | None = None


@contextmanager
def _watching_the_cpu(peak: Peak) -> Iterator[None]:
    """Its allocator keeps no totals, but tells a profiler of each change. The newer profiler would
    print as it starts, and complain on any thread but the first."""
    autograd, profiler = internals._autograd, internals._profiler
    # Of shapes, memory, stacks, operation counts and modules, only the second.
    wanted = (False, True, False, False, False)
    autograd._enable_profiler_legacy(
        profiler.ProfilerConfig(profiler.ProfilerState.CPU, *wanted, profiler._ExperimentalConfig())
    )
    try:
        yield
    finally:
        threads = autograd._disable_profiler_legacy()
    changes = [event for events in threads for event in events if event.kind() == "memory_alloc"]
    if changes:
        changes.sort(key=changes[0].cpu_elapsed_us)
    peak.bytes = max(accumulate((event.cpu_memory_usage() for event in changes), initial=0))


@contextmanager
def peak_memory(device: torch.device | str) -> Iterator[Peak]:
    """After the block, `bytes` is the most that it had from PyTorch's allocator at one time.

    It stays None where that cannot be told. On a GPU this resets PyTorch's own peak statistics.
    """
    device, peak = torch.device(device), Peak()
    gc.collect()  # older tensors that are freed within the block would hide part of its need
    if device.type == "cuda" and torch.cuda.get_allocator_backend() != "pluggable":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        yield peak
        peak.bytes = torch.cuda.max_memory_allocated(device) - before
    elif device.type == "cpu" and not internals._autograd._profiler_enabled():
        with _watching_the_cpu(peak):
            yield peak
    else:
        yield peak
