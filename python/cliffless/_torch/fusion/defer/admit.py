"""Which tensors a deferred call may take."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from ... import devices
from ...layouts import FLOAT_TYPES, dense_strides, is_suggested_last, layout_of
from ..graph import Form, Node, Sizes, Unfusable, is_dense, is_stored_last
from ..run import Pending, compute

Handlers = dict[Any, Callable[..., Node]]

# On smaller tensors, deferring a call takes the host longer than fusing it saves the device.
FEWEST_CPU_ELEMENTS = 1 << 17
SHORTEST_GPU_READ = 6e-6  # seconds, at the ceiling of its memory
MOST_NODES = 48  # that one tensor waits on
_PLAIN = (Tensor, nn.Parameter)


def is_large(x: Tensor, growth: float = 1) -> bool:
    """`growth` is the result's size over the input's."""
    if x.is_cuda and (gpu := devices.gpu(x.get_device())):
        return x.nbytes * growth >= SHORTEST_GPU_READ * gpu.bytes_per_second
    return x.is_cpu and x.numel() * growth >= FEWEST_CPU_ELEMENTS


def source(x: object, growth: float = 1) -> Node:
    if type(x) is Pending:
        if x.node.size >= MOST_NODES:
            x.node.size = len(x.node.graph())
        if x.node.size >= MOST_NODES:
            compute(x.node)
        return x.node
    if type(x) not in _PLAIN or not isinstance(x, Tensor) or x.layout != torch.strided:
        raise Unfusable("a tensor is of a special kind" if isinstance(x, Tensor) else "")
    if x.is_nested or not 3 <= x.dim() <= 5 or x.dtype not in FLOAT_TYPES or not x.numel():
        raise Unfusable
    if not is_large(x, growth):
        raise Unfusable("the tensors are too small to gain")
    return Node.of(x)


@lru_cache(4096)
def _keeps_strides(shape: Sizes, strides: Sizes, is_mixed: bool) -> bool:
    """An odd stride for a single image hides channels last from PyTorch. Tensors that all lie alike
    take a shortcut that drops it; with any other operand, it stays."""
    usual = dense_strides(shape, True)
    if not is_stored_last(shape, strides) or strides == usual:
        return True
    return is_mixed and min(shape[1:]) > 1 and strides[0] in usual[1:]


def dense(x: object, is_mixed: bool = False) -> Node:
    """An elementwise result has the strides of such an input. `is_mixed` tells that it comes before
    an operand of another shape or layout."""
    node = source(x)
    shape, strides, _, _ = node.form
    if not is_dense(shape, strides):
        raise Unfusable("a tensor is not dense")
    if not _keeps_strides(shape, strides, is_mixed):
        raise Unfusable
    return node


def operand(tensor: Any, x: Form) -> Tensor:
    if type(tensor) is Pending:
        tensor.settle()
    if type(tensor) not in _PLAIN or tensor.layout != torch.strided:
        raise Unfusable("a tensor is of a special kind")
    if tensor.device != x.device or tensor.dtype not in FLOAT_TYPES:
        raise Unfusable
    return tensor  # type: ignore[no-any-return]


def parameters(x: Form, *given: Any) -> Sequence[Any]:
    """Each is None, or has one element for each channel, of x's type."""
    for each in given:
        if each is None:
            continue
        if operand(each, x).shape != x.shape[1:2] or not each.is_contiguous():
            raise Unfusable
        if each.dtype != x.dtype:
            raise Unfusable("the parameters have another type than the input")
    return given


def laid_out(x: Form, shape: Sizes, channels_last: bool | None) -> Form:
    if channels_last is None:
        raise Unfusable("a tensor is in neither layout")
    return Form(shape, dense_strides(shape, channels_last), *x[2:])


def layout(x: Node) -> bool | None:
    return layout_of(*x.form[:2])


def suggested_layout(x: Form) -> bool:
    return is_suggested_last(x.shape, x.strides)
