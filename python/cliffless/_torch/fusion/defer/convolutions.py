"""Convolutions, plain and transposed. Each matches its prologue as it is called."""

from __future__ import annotations

from functools import lru_cache, partial
from math import prod
from typing import Any

import torch
from torch import Tensor

from ...._native import Problem
from ...._text import joined, layer_text
from ... import ledger, routing
from ...binding import internals
from ...convolution import wants_channels_last
from ...layouts import dense_strides, layout_of, type_text
from .. import epilogue, prologue
from ..graph import Form, Kind, Node, Sizes, Unfusable
from ..run import compute
from . import admit, trial


def _spread(value: Any, rank: int) -> Sizes:
    if type(value) is int:
        return (value,) * rank
    values = tuple(value)
    if len(values) not in (1, rank) or {*map(type, values)} != {int}:
        raise Unfusable("its padding is given by name" if isinstance(value, str) else "")
    return values * (rank // len(values))


@lru_cache(4096)
def _result_of(x: Form, w: Form, geometry: tuple[Any, ...], *_settings: object) -> Form:
    try:
        size = Problem(layer_text(x.shape, w.shape, *geometry)).output_size()
        like_x, like_w = [
            torch.ops.aten._reshape_alias(torch.empty(1, dtype=x.dtype, device=x.device), *each[:2])
            for each in (x, w)
        ]
        is_line = len(size) == 1
        channels_last = not is_line and wants_channels_last(like_x, like_w, geometry)
    except ValueError as error:
        raise Unfusable from error
    if is_line and layout_of(w.shape, w.strides) is not False:
        raise Unfusable("a tensor is in neither layout")
    shape = (x.shape[0], w.shape[1] * geometry[5] if geometry[3] else w.shape[0], *size)
    return Form(shape, dense_strides(shape, channels_last), *x[2:])


@lru_cache(4096)
def _text(size: Sizes, w: Form, padding: tuple[Sizes, ...], geometry: tuple[Any, ...]) -> str:
    pads = [joined(each, ":") for each in padding]
    sizes = layer_text(size, w.shape, geometry[0], pads, *geometry[2:])
    return f"{sizes},{type_text(w.dtype)},w={joined(w.strides, ':')}"


def _math(x: Node) -> str:
    if routing.settings().strict:
        return "strict"
    is_float32_on_gpu = x.form.dtype == torch.float32 and x.form.device.type == "cuda"
    allows = is_float32_on_gpu and internals._get_cudnn_enabled()
    return (
        "tf32"
        if allows and internals._get_fp32_precision_getter("cuda", "conv") == "tf32"
        else "default"
    )


def _layer(
    name: str, rank: int, given: Any, weight: Any, bias: Any, geometry: tuple[Any, ...]
) -> Node:
    stride, padding, dilation, transposed, output_padding, groups = geometry
    if not isinstance(weight, Tensor) or weight.dim() != rank + 2 or type(groups) is not int:
        raise Unfusable
    x = admit.source(given, max(1, weight.shape[transposed] / max(weight.shape[not transposed], 1)))
    w = admit.operand(weight, x.form)
    spread = (_spread(each, rank) for each in (stride, padding, dilation, output_padding))
    stride, padding, dilation, output_padding = spread
    geometry = (stride, padding, dilation, transposed, output_padding, groups)
    settings = (
        internals._get_cudnn_enabled(),
        internals._get_mkldnn_enabled(),
        torch.get_num_threads(),
    )
    filters = Form.of(w)
    form = _result_of(x.form, filters, geometry, *settings)
    if w.dtype != form.dtype:
        raise Unfusable
    admit.parameters(form, bias)
    math = _math(x)
    flags = (internals._get_cudnn_benchmark(), _is_deterministic(), settings[0], math == "tf32")
    if not trial.may_fuse(x.form, filters, geometry, flags):
        raise Unfusable("on this GPU, the plain convolution is left to PyTorch")
    before = prologue.match(x, list(padding), transposed, compute)
    text = f"{_text(before.size, filters, tuple(before.padding), geometry)},{math}{before.words}"
    batch, _, *size = x.form.shape if transposed else form.shape
    ledger.thread.tally.flops += 2 * batch * prod(size) * w.numel()

    def replay(value: Tensor) -> Tensor:
        return torch._convolution(value, w, bias, *geometry, *flags)

    operands = (w, bias, *before.tensors.values())
    layer = epilogue.Layer(text, w, bias, before)
    return Node(Kind.CONVOLUTION, name, form, [x], replay, layer, operands)


def _is_deterministic() -> bool:
    return bool(
        internals._get_cudnn_deterministic() or torch.are_deterministic_algorithms_enabled()
    )


def _convolution(
    rank: int,
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: Any = 1,
) -> Node:
    return _layer(
        f"conv{rank}d", rank, input, weight, bias, (stride, padding, dilation, False, 0, groups)
    )


def _transposed(
    rank: int,
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: Any = 1,
    dilation: Any = 1,
) -> Node:
    geometry = (stride, padding, dilation, True, output_padding, groups)
    return _layer(f"conv_transpose{rank}d", rank, input, weight, bias, geometry)


HANDLERS: admit.Handlers = {
    **{getattr(torch, f"conv{rank}d"): partial(_convolution, rank) for rank in (1, 2, 3)},
    **{getattr(torch, f"conv_transpose{rank}d"): partial(_transposed, rank) for rank in (1, 2, 3)},
}
