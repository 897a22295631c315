"""PyTorch copies a slice on a GPU an element at a time, at under half of memory's rate."""

from math import gcd

import torch
from torch import Tensor

from ..layouts import FLOAT_TYPES
from .defer import admit

_WIDEST = torch.complex128


def _has_wide_rows(x: Tensor) -> bool:
    *outer, inner = x.stride()
    unit = gcd(x.shape[-1], x.storage_offset(), *outer) * x.itemsize
    return inner == 1 and not gcd(unit, x.data_ptr()) % _WIDEST.itemsize


def clone(x: Tensor, **options: object) -> Tensor | None:
    """Takes 16 bytes as one element, where the rows allow it."""
    is_plain = type(x) is Tensor and x.layout == torch.strided and not (x.is_nested or x.is_neg())
    is_large = is_plain and x.is_cuda and admit.is_large(x)
    if (
        options
        or not is_large
        or x.is_contiguous()
        or x.requires_grad
        or x.dtype not in FLOAT_TYPES
    ):
        return None
    result = torch.empty_like(x)
    if not (_has_wide_rows(x) and _has_wide_rows(result)):
        return result.copy_(x)
    result.view(_WIDEST).copy_(x.view(_WIDEST))
    return result
