"""A decoder's attention has one head, too wide for PyTorch's fast kernels. It is also two pointwise
convolutions with a softmax between them, whose filters are the keys and the values."""

from __future__ import annotations

from math import inf, isfinite
from typing import Any

import torch
from torch import Tensor

from .. import devices, ledger, routing
from ..layouts import dense_strides
from .graph import Form, Unfusable
from .launch import launch

WIDEST_FAST_HEAD = 256
# In float16 PyTorch's kernel is closer, as it rounds the weights before it divides by their sum.
TYPES = (torch.float32, torch.bfloat16)
# With fewer, the launches take as long as PyTorch's kernel, which in float32 is four times slower.
FEWEST_SCORES = {"cuda": 1 << 26}
MOST_SCORE_BYTES = 256 << 20  # at one time


def _is_wide(query: Tensor, key: Tensor, value: Tensor) -> bool:
    given = (query, key, value)
    if any(type(each) is not Tensor or each.is_nested or each.dim() != 4 for each in given):
        return False
    batch, heads, queries, width = query.shape
    scores = queries * key.shape[2] * (4 if query.dtype == torch.float32 else 1)
    return (
        width > WIDEST_FAST_HEAD
        and heads == 1
        and scores >= FEWEST_SCORES.get(query.device.type, inf)
        and key.shape == value.shape == (batch, 1, key.shape[2], width)
        and query.dtype in TYPES
        and all(
            (each.dtype, each.device, each.layout) == (query.dtype, query.device, torch.strided)
            and not each.requires_grad
            for each in given
        )
        and devices.is_proven(query.device)
    )


def _product(rows: Tensor, filters: Tensor, words: str) -> Tensor:
    """rows times the transpose of filters, in float32."""
    shape = (len(rows), len(filters))
    text = f"c{rows.shape[1]},{len(rows)},k{len(filters)},f1,nhwc,{words}"
    form = Form(shape, dense_strides(shape), torch.float32, rows.device)
    return launch(text, {"x": rows, "w": filters}, out=form)[0]


def _attend(query: Tensor, key: Tensor, value: Tensor, scale: float, result: Tensor) -> None:
    """TF32 holds bfloat16 exactly, and the probabilities better than that type does."""
    math = "default" if query.dtype == torch.float32 else "tf32"
    math = "strict" if routing.settings().strict else math
    key, value = (
        each.new_empty(each.shape, dtype=torch.float32).copy_(each) for each in (key, value.T)
    )
    rows = max(MOST_SCORE_BYTES // (len(key) * key.itemsize), 1)
    for part, place in zip(query.float().contiguous().split(rows), result.split(rows), strict=True):
        scores = _product(part, key, f"{math},alpha={scale!r}")
        place.copy_(_product(torch.softmax(scores, 1, out=scores), value, math))
        del scores


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    **_: Any,
) -> Tensor | None:
    """None leaves the call to PyTorch."""
    if attn_mask is not None or dropout_p or is_causal or not _is_wide(query, key, value):
        return None
    scale = query.shape[3] ** -0.5 if scale is None else scale
    if type(scale) is not float or not (isfinite(scale) and 1e-6 < scale < 1e6):
        return None
    result = query.new_empty(query.transpose(1, 2).shape).transpose(1, 2)
    try:
        for image in range(len(query)):
            _attend(query[image, 0], key[image, 0], value[image, 0], scale, result[image, 0])
    except (Unfusable, torch.OutOfMemoryError):  # PyTorch's kernel needs no memory
        return None
    ledger.fusions["scaled_dot_product_attention"] += 1
    return result
