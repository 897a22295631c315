"""The memory that a VAE needs for one item of a batch, as far as its calls have shown."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import cliffless
import torch
from torch import Tensor

MARGIN = 1.25  # for the gaps between the allocator's blocks
MOST_SHAPES = 64

Shape = tuple[int, ...]


def _key(x: Tensor) -> tuple[Shape, torch.dtype]:
    return tuple(x.shape[1:]), x.dtype


def _growth(seen: Shape, asked: Shape) -> float | None:
    """Memory is taken to grow in step with each axis, and not to shrink. One frame says nothing of
    several, which a video decoder treats in another way."""
    if len(seen) != len(asked) or any(old == 1 < new for old, new in zip(seen, asked, strict=True)):
        return None
    return prod(max(1, new / old) for old, new in zip(seen, asked, strict=True))


class Needs:
    def __init__(self, stock_estimate: Callable[[Sequence[int], torch.dtype], float]) -> None:
        self._stock_estimate = stock_estimate
        self._peaks: dict[tuple[Shape, torch.dtype], float] = {}

    def estimate(self, shape: Sequence[int], dtype: torch.dtype) -> float:
        asked = tuple(shape[1:])
        if peak := self._peaks.get((asked, dtype)):
            return MARGIN * peak
        bounds = [
            MARGIN * peak * growth
            for (seen, seen_dtype), peak in self._peaks.items()
            if seen_dtype == dtype and (growth := _growth(seen, asked))
        ]
        return min([self._stock_estimate(shape, dtype), *bounds])

    def measured(self, x: Tensor) -> float:
        """For the whole batch, or 0."""
        return len(x) * self._peaks.get(_key(x), 0)

    def learn(self, method: Callable[..., Any], x: Tensor, *args: Any, **kwargs: Any) -> Any:
        """Makes the call, and measures the first of each shape."""
        key = _key(x)
        try:
            if key in self._peaks or len(self._peaks) >= MOST_SHAPES or not x.numel():
                return method(x, *args, **kwargs)
            with cliffless.peak_memory(x.device) as peak:
                result = method(x, *args, **kwargs)
        except torch.OutOfMemoryError:
            self._peaks.clear()  # they may have been the cause
            raise
        if peak.bytes:
            self._peaks[key] = peak.bytes / len(x)
        return result
