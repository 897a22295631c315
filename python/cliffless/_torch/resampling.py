"""Plans nearest upsampling, max pooling and padding."""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import c_int64
from math import prod

import torch
from torch import Tensor

from .._native import Problem
from .._text import joined
from .layouts import (
    dense_strides,
    layout_text,
    require_elements,
    require_type,
    suggests_channels_last,
    type_text,
)
from .routes import Call, Declined, Route, Slot, has_strides


class Images:
    """A batch of images, or one alone, in the layout that PyTorch would give the result."""

    def __init__(
        self,
        shape: Sequence[int],
        like: Tensor,
        rank: int,
        keeps_layout: bool = True,
        takes_any_batch: bool = False,
        may_copy: bool = False,
    ) -> None:
        if not takes_any_batch and len(shape) not in (rank + 1, rank + 2):
            raise ValueError("the input has the wrong number of dimensions")
        require_elements(like)
        self.dtype, self.leading, self.size = like.dtype, tuple(shape[:-rank]), tuple(shape[-rank:])
        batch, channels = prod(self.leading[:-1]), prod(self.leading[-1:])
        self.channels_last = (
            keeps_layout and len(self.leading) == 2 and suggests_channels_last(like)
        )
        if not (may_copy or has_strides(like, dense_strides(like.shape, self.channels_last))):
            raise Declined("a tensor is not dense")
        layout = layout_text(self.channels_last)
        self.text = f"n{batch},c{channels},{joined(self.size)},{type_text(like.dtype)},{layout}"

    def read(self, route: Route, call: Call, index: int, size: Sequence[int]) -> Slot:
        if (shape := call.arguments[index].shape) != (*self.leading, *size):
            raise ValueError("the shapes do not match")
        return route.read(index, dense_strides(tuple(shape), self.channels_last))

    def new(self, route: Route, size: Sequence[int], dtype: torch.dtype | None = None) -> Slot:
        shape = (*self.leading, *size)
        return route.new(
            dtype or self.dtype, shape, dense_strides(tuple(shape), self.channels_last)
        )


def _one_step(
    call: Call, calls: c_int64, images: Images, text: str, role: str, sizes: Sequence[Sequence[int]]
) -> Route:
    """`sizes` are those of the first argument and of the result."""
    route = Route(call, calls)
    out = images.new(route, sizes[1])
    route.step(text, None, out=out, **{role: images.read(route, call, 0, sizes[0])})
    return route.giving(out)


def _nearest_text(
    method: str, images: Images, output: Sequence[int], scales: Sequence[float | None]
) -> str:
    """At other factors, PyTorch's kernels differ among themselves in which pixel they take."""
    if len(images.leading) != 2 or len(output) != len(scales) or min(images.size) < 1:
        raise ValueError("the sizes do not match")
    for size, enlarged, scale in zip(images.size, output, scales, strict=True):
        if enlarged < size or enlarged % size or scale not in (None, enlarged / size):
            raise Declined("the factor is not a whole number")
    return f"{method},{images.text},out={joined(output)}"


def nearest(method: str, call: Call, calls: c_int64) -> Route:
    x, output, *scales = call.arguments
    images = Images(x.shape, x, len(scales), may_copy=True)  # as PyTorch does
    text = _nearest_text(method, images, output, scales)
    return _one_step(call, calls, images, text, "x", (images.size, output))


def nearest_backward(method: str, call: Call, calls: c_int64) -> Route:
    dy, output, shape, *scales = call.arguments
    images = Images(shape, dy, len(scales), keeps_layout=len(scales) == 2)
    text = _nearest_text(method, images, output, scales) + ",bwd"
    return _one_step(call, calls, images, text, "dy", (output, images.size))


def _pool_text(images: Images, options: Sequence[Sequence[int]], rounds_up: bool) -> str:
    window, stride, padding, dilation = options
    if any(
        len(each) not in (1, len(images.size))
        for each in (window, stride or window, padding, dilation)
    ):
        raise ValueError("a list has the wrong length")
    windows, pads = (list(each) * (len(images.size) // len(each)) for each in (window, padding))
    if any(2 * pad > size for pad, size in zip(pads, windows, strict=True)):
        raise ValueError("the padding is too wide")
    if max(dilation) > 1 and max(padding) > 0:
        raise Declined("a window may lie wholly in the padding")
    sizes = f"f{joined(window)},s{joined(stride or window)},p{joined(padding)},d{joined(dilation)}"
    return f"maxpool,{images.text},{sizes}{',ceil' * rounds_up}"


def max_pool(rank: int, call: Call, calls: c_int64) -> Route:
    x, *options, rounds_up = call.arguments
    images, route = Images(x.shape, x, rank), Route(call, calls)
    text = _pool_text(images, options, rounds_up)
    output = Problem(text).output_size()
    y, indices = images.new(route, output), images.new(route, output, torch.int64)
    route.step(
        text + ",indices", x=images.read(route, call, 0, images.size), out=y, indices=indices
    )
    return route.giving(y, indices)


def max_pool_backward(rank: int, call: Call, calls: c_int64) -> Route:
    dy, x, *options, rounds_up, indices = call.arguments
    images, route = Images(x.shape, x, rank), Route(call, calls)
    require_type(x.dtype, dy)
    require_type(torch.int64, indices)
    text = _pool_text(images, options, rounds_up)
    output, dx = Problem(text).output_size(), images.new(route, images.size)
    at_dy, at_indices = (images.read(route, call, index, output) for index in (0, 7))
    route.step(text + ",bwd", dy=at_dy, indices=at_indices, out=dx)
    return route.giving(dx)


def padded(
    method: str, call: Call, calls: c_int64, images: Images, amounts: Sequence[int]
) -> Route:
    """`amounts` are before and after each axis, from the last."""
    if len(amounts) != 2 * len(images.size):
        raise ValueError("the padding has the wrong length")
    if min(amounts) < 0:
        raise Declined("the padding crops")
    pairs = [joined(amounts[at : at + 2], ":") for at in range(len(amounts) - 2, -1, -2)]
    text = f"{method},{images.text},p{joined(pairs)}"
    return _one_step(call, calls, images, text, "x", (images.size, Problem(text).output_size()))


def pad(method: str, rank: int, call: Call, calls: c_int64) -> Route:
    x, amounts = call.arguments
    return padded(method, call, calls, Images(x.shape, x, rank, not call.on_gpu), amounts)
