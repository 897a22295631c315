"""A convolution's arguments, checked once and turned into passes."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._native import Problem
from .._text import layer_text
from . import frozen
from .passes import Declined, Pass, find_mode, is_capturing

_TYPES = {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}


class Geometry(NamedTuple):
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    transposed: bool
    output_padding: list[int]
    groups: int


class Flags(NamedTuple):
    benchmark: bool
    deterministic: bool
    cudnn_enabled: bool
    allow_tf32: bool


def _wants_channels_last(x: Tensor, w: Tensor, bias: Tensor | None, geometry: Geometry) -> bool:
    """Asks PyTorch, which also checks the arguments, how it would lay out its results."""
    internals: Any = torch._C
    backend = internals._select_conv_backend(x, w, bias, *geometry, None)
    if x.dim() == 3:  # it makes a 1-D input contiguous, and treats it as one row
        x, w = (x if x.is_contiguous() else x.new_empty(x.shape)).unsqueeze(2), w.unsqueeze(2)
    chosen = internals._conv_determine_backend_memory_format(x, w, backend)
    return bool(chosen != torch.contiguous_format)


class Layer:
    """Like PyTorch, it works on dense tensors in one layout, and copies those that are not."""

    def __init__(
        self, x: Tensor, w: Tensor, extra: Tensor | None, geometry: Geometry, flags: Flags
    ) -> None:
        if x.dtype not in _TYPES:
            raise Declined(f"the type is {x.dtype}")
        if any(t is not None and (t.dtype, t.device) != (x.dtype, x.device) for t in (w, extra)):
            raise Declined("the tensors differ in type or device")
        if x.numel() == 0 or w.numel() == 0:
            raise Declined("a tensor is empty")
        sizes = layer_text(x.shape, w.shape, *geometry)
        channels = w.shape[1] * geometry.groups if geometry.transposed else w.shape[0]
        self.y_shape = (x.shape[0], channels, *Problem(sizes).output_size())
        try:
            self.channels_last = _wants_channels_last(x, w, None, geometry)
        except RuntimeError as error:
            raise ValueError from error
        tf32 = x.is_cuda and flags.cudnn_enabled and flags.allow_tf32 and x.dtype == torch.float32
        layout = "nhwc" if self.channels_last else "nchw"
        self.text = f"{sizes},{_TYPES[x.dtype]},{'tf32' if tf32 else 'default'},{layout}"
        # Weights mapped from a safetensors file can start at any byte. A GPU wants 16 for speed.
        self.misaligned = 15 if x.is_cuda else x.element_size() - 1
        self.find = find_mode(x.device, flags.benchmark, flags.deterministic)
        self.copies_x, self.copies_w = not self.is_dense(x), not self.is_dense(w)

    def strides(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if not self.channels_last:
            return tuple(prod(shape[i + 1 :]) for i in range(len(shape)))
        spatial = (shape[1] * prod(shape[i + 1 :]) for i in range(2, len(shape)))
        return (prod(shape[1:]), 1, *spatial)

    def is_dense(self, tensor: Tensor) -> bool:
        return (tensor.movedim(1, -1) if self.channels_last else tensor).is_contiguous()

    def usable(self, tensor: Tensor, scattered: bool) -> Tensor:
        if not scattered and not tensor.data_ptr() & self.misaligned:
            return tensor
        strides = self.strides(tensor.shape) if tensor.dim() > 1 else (1,)
        return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)


class Forward(Layer):
    def __init__(
        self, x: Tensor, w: Tensor, bias: Tensor | None, geometry: Geometry, flags: Flags
    ) -> None:
        super().__init__(x, w, bias, geometry, flags)
        if bias is not None and bias.shape != self.y_shape[1:2]:
            raise ValueError("the bias has the wrong shape")
        self.copies_bias = bias is not None and not bias.is_contiguous()
        self.y_strides = self.strides(self.y_shape)
        self.raw = Pass(Problem(self.text + ",bias" * (bias is not None)), x, self.find)
        self.packed: Pass | None = None
        self.passes = [self.raw]

    def __call__(self, x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
        x = self.usable(x, self.copies_x)
        at_bias = 0 if bias is None else (bias := self.usable(bias, self.copies_bias)).data_ptr()
        y = self.raw.new_tensor(self.y_shape, self.y_strides)
        if not (frozen.weights and self._run_packed(x.data_ptr(), w, at_bias, y.data_ptr())):
            w = self.usable(w, self.copies_w)
            self.raw.run(x.data_ptr(), w.data_ptr(), 0, at_bias, y.data_ptr())
        return y

    def _run_packed(self, x: int, w: Tensor, bias: int, y: int) -> bool:
        weight = frozen.weights.get(frozen.place_of(w))
        # A graph would outlive the packed copy that it had captured.
        if not weight or is_capturing(self.raw.place):
            return False
        step = self.packed = self.packed or Pass(self.raw.problem, w, self.find, packed=True)
        packed = weight.packed_for(step, w, lambda: self.usable(w, self.copies_w))
        return packed is not None and step.run(x, packed.data_ptr(), 0, bias, y)


class Backward(Layer):
    def __init__(
        self, dy: Tensor, x: Tensor, w: Tensor, geometry: Geometry, flags: Flags, mask: list[bool]
    ) -> None:
        super().__init__(x, w, dy, geometry, flags)
        if dy.shape != self.y_shape:
            raise ValueError("the gradient has the wrong shape")
        self.copies_dy = not self.is_dense(dy)
        self.copies_x &= mask[1]
        self.copies_w &= mask[0]
        results = {
            "bwd-data": (x.shape, self.strides(x.shape)),
            "bwd-weights": (w.shape, self.strides(w.shape)),
            "bwd-bias": (self.y_shape[1:2], (1,)),
        }
        self.steps = [
            (Pass(Problem(f"{self.text},{direction}"), x, self.find), *layout) if wanted else None
            for wanted, (direction, layout) in zip(mask, results.items(), strict=True)
        ]
        self.passes = [step[0] for step in self.steps if step]

    def __call__(self, dy: Tensor, x: Tensor, w: Tensor) -> tuple[Tensor | None, ...]:
        dy = self.usable(dy, self.copies_dy)
        x, w = self.usable(x, self.copies_x), self.usable(w, self.copies_w)
        gradients = []
        for step in self.steps:
            gradient = None
            if step:
                gradient = step[0].new_tensor(step[1], step[2])
                step[0].run(x.data_ptr(), w.data_ptr(), dy.data_ptr(), 0, gradient.data_ptr())
            gradients.append(gradient)
        return tuple(gradients)
