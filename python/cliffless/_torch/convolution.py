"""Plans convolutions. Like PyTorch, it works on dense tensors in one layout, and copies others."""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import c_int64
from typing import Any

import torch
from torch import Tensor

from .._native import Problem
from .._text import layer_text
from . import frozen
from .binding import internals
from .layouts import dense_strides, layout_text, require_elements, require_type, type_text
from .routes import Call, Route, Slot

GPU_ALIGNMENT = 16  # bytes, for speed


def wants_channels_last(x: Tensor, w: Tensor, geometry: Sequence[Any]) -> bool:
    """Asks PyTorch, which also checks the arguments, how it would lay out its results."""
    try:
        backend = internals._select_conv_backend(x, w, None, *geometry, None)
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise ValueError from error
    if x.dim() == 3:  # it makes a 1-D input contiguous, and treats it as one row
        x, w = (x if x.is_contiguous() else x.new_empty(x.shape)).unsqueeze(2), w.unsqueeze(2)
    chosen = internals._conv_determine_backend_memory_format(x, w, backend)
    return bool(chosen != torch.contiguous_format)


class Layer:
    """`geometry` is stride, padding, dilation, transposed, output padding and groups."""

    def __init__(self, call: Call, x: Tensor, w: Tensor, geometry: Sequence[Any]) -> None:
        dtype = type_text(x.dtype)
        require_type(x.dtype, *call.arguments[:3])
        require_elements(x, w)
        sizes = layer_text(x.shape, w.shape, *geometry)
        transposed, groups = geometry[3], geometry[5]
        channels = w.shape[1] * groups if transposed else w.shape[0]
        self.y_shape = (x.shape[0], channels, *Problem(sizes).output_size())
        self.call, self.channels_last = call, wants_channels_last(x, w, geometry)
        tf32 = call.on_gpu and call.flags.cudnn_enabled and call.flags.allow_tf32
        math = "tf32" if tf32 and x.dtype == torch.float32 else "default"
        math = "strict" if call.settings.strict else math
        self.text = f"{sizes},{dtype},{math},{layout_text(self.channels_last)}"

    def strides(self, shape: Sequence[int]) -> tuple[int, ...]:
        return dense_strides(tuple(shape), self.channels_last and len(shape) > 1)

    def read(self, route: Route, index: int) -> Slot:
        if (tensor := self.call.arguments[index]) is None:
            return None
        return route.read(index, self.strides(tensor.shape), GPU_ALIGNMENT * self.call.on_gpu)

    def new(self, route: Route, shape: Sequence[int]) -> Slot:
        return route.new(self.call.arguments[0].dtype, shape, self.strides(shape))


def forward(call: Call, calls: c_int64) -> Route:
    """Every forward convolution ends in aten::_convolution, traced ones too."""
    x, w, bias = call.arguments[:3]
    layer = Layer(call, x, w, call.arguments[3:9])
    if bias is not None and bias.shape != layer.y_shape[1:2]:
        raise ValueError("the bias has the wrong shape")
    plan = call.plan(layer.text + ",bias" * (bias is not None))
    plan, packed = frozen.choose(call, plan, layer.strides(w.shape))
    route = Route(call, calls, is_packed=packed is not None)
    inputs = {role: layer.read(route, index) for index, role in enumerate(("x", "w", "bias"))}
    y = layer.new(route, layer.y_shape)
    route.step(plan, packed, out=y, **inputs)
    return route.giving(y)


def backward(call: Call, calls: c_int64) -> Route:
    dy, x, w = call.arguments[:3]
    layer, route = Layer(call, x, w, call.arguments[4:10]), Route(call, calls)
    if dy.shape != layer.y_shape:
        raise ValueError("the gradient has the wrong shape")
    at_dy, at_x, at_w = (layer.read(route, index) for index in range(3))
    passes: list[tuple[str, Sequence[int], dict[str, Slot]]] = [
        ("bwd-data", x.shape, {"w": at_w}),
        ("bwd-weights", w.shape, {"x": at_x}),
        ("bwd-bias", layer.y_shape[1:2], {}),
    ]
    gradients = []
    for wanted, (direction, shape, inputs) in zip(call.arguments[10], passes, strict=True):
        gradients.append(layer.new(route, shape) if wanted else None)
        if wanted:
            route.step(f"{layer.text},{direction}", None, dy=at_dy, out=gradients[-1], **inputs)
    return route.giving(*gradients)
