"""A group norm as a scale and a shift for each image and channel, for a convolution's prologue."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

import torch
from torch import Tensor

from ..._text import joined
from .. import devices
from ..layouts import layout_text, type_text
from .graph import Compute, Form, Node, Norm, is_stored_last
from .launch import launch

# From here on, the layer that makes a norm's input also sums its statistics.
SUMMED_NORM_BYTES = {"cpu": 16 << 20, "cuda": 32 << 20}


def _from_input(norm: Norm, x: Tensor) -> Sequence[Tensor]:
    batch, channels, *size = shape = x.shape
    sizes = f"n{batch},c{channels},{joined(size)},g{norm.groups},{type_text(x.dtype)}"
    layout = layout_text(bool(is_stored_last(shape, x.stride())))
    reads = {"x": x, "w": norm.weight, "bias": norm.bias}
    words = "".join(
        f",{word},params={type_text(each.dtype)}"
        for word, each in (("weight", norm.weight), ("bias", norm.bias))
        if each is not None
    )
    text = f"groupnorm,{sizes},{layout},eps={norm.epsilon!r}{words},tables,no-output"
    form = Form((batch, channels), (channels, 1), torch.float32, x.device)
    return launch(text, reads, inverse_deviation=form, mean=form)[:2]


def _from_statistics(norm: Norm, channels: int, mean: Tensor, inverse: Tensor) -> Sequence[Tensor]:
    """The statistics have the shape [images, groups, 1]."""
    groups = (norm.groups, channels // norm.groups)
    scale = (
        inverse.expand(-1, *groups) if norm.weight is None else inverse * norm.weight.view(groups)
    )
    shift = (
        -mean * scale
        if norm.bias is None
        else norm.bias.view(groups).addcmul(mean, scale, value=-1)
    )
    return scale.flatten(1), shift.flatten(1)


def of_norm(norm: Norm, node: Node, dtype: torch.dtype, compute: Compute) -> Sequence[Tensor]:
    """Computes the norm's input. Gives nothing if a prologue in that type cannot read it."""
    device = node.form.device
    is_large = node.form.nbytes >= SUMMED_NORM_BYTES.get(device.type, inf)
    node.next_norm = norm if is_large and devices.is_proven(device) else None
    x = compute(node, may_turn=True)
    statistics, node.statistics, node.next_norm = node.statistics, (), None
    if x.dtype != dtype or is_stored_last(x.shape, x.stride()) is None:
        return ()
    if statistics:
        return _from_statistics(norm, x.shape[1], *statistics)
    return _from_input(norm, x)
