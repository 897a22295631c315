"""Types and memory formats, as PyTorch and problem strings have them."""

from functools import lru_cache
from math import prod

import torch
from torch import Tensor

from .._text import joined
from .routes import Declined

FLOAT_TYPES = {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}


def type_text(dtype: torch.dtype) -> str:
    if dtype not in FLOAT_TYPES:
        raise Declined(f"the type is {dtype}")
    return FLOAT_TYPES[dtype]


def layout_text(channels_last: bool) -> str:
    return "nhwc" if channels_last else "nchw"


@lru_cache(4096)
def dense_strides(shape: tuple[int, ...], channels_last: bool = False) -> tuple[int, ...]:
    if not channels_last:
        return tuple(prod(shape[i + 1 :]) for i in range(len(shape)))
    spatial = (shape[1] * prod(shape[i + 1 :]) for i in range(2, len(shape)))
    return (prod(shape[1:]), 1, *spatial)


@lru_cache(4096)
def strides_words(strides: tuple[int, ...]) -> str:
    return joined(strides, ":")


@lru_cache(4096)
def layout_of(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool | None:
    """Whether channels are last, or None unless PyTorch and the library both see a dense layout."""
    channels_last = is_suggested_last(shape, strides)
    steps = zip(shape, strides, dense_strides(shape, channels_last), strict=True)
    return channels_last if all(size == 1 or a == b for size, a, b in steps) else None


def suggests_channels_last(tensor: Tensor) -> bool:
    return is_suggested_last(tensor.shape, tensor.stride())


@lru_cache(4096)
def is_suggested_last(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    """As Tensor::suggest_memory_format(), whose Python form takes a second to import."""
    if len(shape) not in (4, 5) or not strides[1]:
        return False
    reach = 0
    for axis in (1, *range(len(shape) - 1, 1, -1), 0):
        if strides[axis] < reach or (axis == 0 and reach == strides[1]):
            return False
        reach = strides[axis] * shape[axis]
    return True


def require_elements(*tensors: Tensor) -> None:
    if any(each.numel() == 0 for each in tensors):
        raise Declined("a tensor is empty")


def require_type(dtype: torch.dtype, *tensors: Tensor | None) -> None:
    if any(each is not None and each.dtype != dtype for each in tensors):
        raise Declined("the tensors differ in type or device")


def has_channels_last(tensor: Tensor) -> bool:
    """For a tensor that must be dense in one of the two layouts. One that is in both has not."""
    if tensor.is_contiguous():
        return False
    if tensor.dim() in (4, 5) and tensor.movedim(1, -1).is_contiguous():
        return True
    raise Declined("a tensor is not dense")
