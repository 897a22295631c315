"""What a convolution or a norm can take over from the nodes that follow it."""

from __future__ import annotations

from itertools import pairwise
from math import isfinite, prod, sqrt
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from ..layouts import dense_strides, layout_text, strides_words, type_text
from ..routes import has_strides
from . import affine
from .graph import Compute, Form, Kind, Node, Unfusable, is_stored_last
from .launch import launch

if TYPE_CHECKING:
    from .prologue import Prologue

PIXEL_NORMS = (Kind.UNIT_NORM, Kind.RMS_NORM)
NORMS = (Kind.GROUP_NORM, Kind.BATCH_NORM, *PIXEL_NORMS)
# Where the layers after a large norm gain more by channels last than a copy back costs.
TURNS_FOR_NORMS = {"cuda"}
_EPILOGUE = frozenset((Kind.ACTIVATION, Kind.ADD, Kind.SHIFT))


class Layer(NamedTuple):
    text: str  # all but what comes after the sum
    weight: Tensor
    bias: Tensor | None
    prologue: Prologue


Path = list[Node]  # from the last node down to the one that takes the others over


def _is_number(node: Node) -> bool:
    factor = node.detail
    return not isinstance(factor, Tensor) and isfinite(factor) and 1e-6 < abs(factor) < 1e6


def _path_to_layer(node: Node, free: frozenset[Kind]) -> Path | None:
    """`free` are the kinds that the epilogue still has room for."""
    if node.kind == Kind.CONVOLUTION:
        return [node]
    if not (affine.is_idle(node) or (node.kind == Kind.MULTIPLY and _is_number(node))):
        if node.kind not in free or (node.kind == Kind.SHIFT and _is_number(node)):
            return None
        free -= {node.kind}
    if not affine.is_idle(node):
        free -= {Kind.ACTIVATION}
    for below in reversed(node.inputs):
        if below.is_private() and (path := _path_to_layer(below, free)):
            return [node, *path]
    return None


def find_layer(node: Node) -> Path | None:
    return _path_to_layer(node, _EPILOGUE)


def _path_to_norm(node: Node, free: tuple[Kind, ...]) -> Path | None:
    if node.kind in NORMS:
        return [node]
    if node.kind in free:
        free = free[free.index(node.kind) + 1 :]
    elif node.kind in affine.STEPS and (
        not isinstance(node.detail, Tensor) or len(node.detail) == 1
    ):
        free = free if affine.is_idle(node) else ()
    elif node.kind not in (Kind.CAST, Kind.VIEW):
        return None
    for below in node.inputs:
        if below.is_private() and (path := _path_to_norm(below, free)):
            return [node, *path]
    return None


def path_to_norm(node: Node) -> Path | None:
    """A norm has one type for all its tensors."""
    path, dtype = _path_to_norm(node, (Kind.ACTIVATION, Kind.ADD)), node.form.dtype
    if path is None or norm_source(path).form.dtype != dtype:
        return None
    if path[-1].detail.axis != 1 and any(isinstance(each.detail, Tensor) for each in path):
        return None
    return path if all(each.form.dtype in (dtype, torch.float32) for each in path) else None


def find_norm(node: Node) -> Node | None:
    return path[-1] if (path := path_to_norm(node)) else None


def _other_input(add: Node, below: Node) -> Node:
    return add.inputs[add.inputs[0] is below]


def _gains_by_turning(form: Form) -> bool:
    is_aligned = form.shape[1] * form.dtype.itemsize % 16 == 0
    return is_aligned and is_stored_last(form.shape, form.strides) is False


def leads_to_turn(path: Path) -> bool:
    """Upsampling is much faster into channels last, and later layers gain by that too."""
    top, prologue = path[0], path[-1].detail.prologue
    return bool(
        prologue.upsamples
        or prologue.is_turned
        or (top.next_norm and top.form.device.type in TURNS_FOR_NORMS)
    )


def _result_words(path: Path, form: Form) -> tuple[str, dict[str, Form]]:
    """Also gives the forms of the statistics. No kernel that upsamples can sum those."""
    norm, channels_last = path[0].next_norm, is_stored_last(form.shape, form.strides)
    if norm is None or channels_last is None or path[-1].detail.prologue.upsamples:
        return f"y={strides_words(form.strides)}", {}
    table = Form((form.shape[0], norm.groups, 1), (norm.groups, 1, 1), torch.float32, form.device)
    words = f"y={layout_text(channels_last)},stats={norm.groups},eps={norm.epsilon!r}"
    return words, {"mean": table, "inverse_deviation": table}


def run_layer(path: Path, compute: Compute, may_turn: bool) -> Tensor:
    form, layer = path[0].form, path[-1].detail
    turns = may_turn and leads_to_turn(path) and _gains_by_turning(form)
    words, factor, addend = "", 1.0, None
    tensors = {"x": None, **layer.prologue.tensors, "w": layer.weight}
    for node, below in pairwise(path):
        if affine.is_idle(node):
            continue
        if node.kind == Kind.ACTIVATION:
            words += f",{node.detail}"
        elif node.kind == Kind.MULTIPLY:
            factor *= node.detail
        elif node.kind == Kind.ADD:
            addend = _other_input(node, below)
            residual = tensors["residual"] = compute(addend, turns or addend.is_turned)
            turns &= addend.is_turned
            words += f",residual={factor!r},r={strides_words(residual.stride())}"
        else:
            shift = affine.filled(
                affine.as_table(node.detail) * factor, 0, form.shape[:2], form.device
            )
            tensors["image_bias"] = shift if shift is None else shift.to(form.dtype)
            words += ",image-bias"
    if layer.bias is not None:
        tensors["bias"] = layer.bias if factor == 1 else layer.bias * factor
        words += ",bias"
    stored = form._replace(strides=dense_strides(form.shape, True)) if turns else form
    result_words, writes = _result_words(path, stored)
    text = f"{layer.text}{words},{result_words},alpha={factor!r}"
    if addend and Form.of(residual) == stored and not addend.is_shared and addend.has_one_reader():
        value, results = residual, launch(text, tensors, **writes)
    else:
        value, *results = launch(text, tensors, out=stored, **writes)
    path[0].statistics = results[: len(writes)]
    path[0].is_turned = turns
    return value


def _as_images(form: Form, norm: Node) -> str:
    """A norm of each pixel alone takes dimensions in any order: outer ones count as images."""
    shape, channels_last = form.shape, is_stored_last(form.shape, form.strides)
    if channels_last is not None and norm.detail.axis == 1:
        return f"n{shape[0]},c{shape[1]},{prod(shape[2:])},{layout_text(channels_last)}"
    channels, pixels = shape[norm.detail.axis], form.strides[norm.detail.axis]
    if norm.kind not in PIXEL_NORMS or channels == 1:
        raise Unfusable("its input is in neither layout")
    if pixels == 1:
        return f"c{channels},{prod(shape) // channels},nhwc"
    return f"n{prod(shape) // channels // pixels},c{channels},{pixels}"


def _norm_words(node: Node, steps: list[Node], tensors: dict[str, Tensor | None]) -> str:
    norm, channels = node.detail, node.form.shape[node.detail.axis]
    scale, shift = (
        neutral if p is None else p for p, neutral in ((norm.weight, 1), (norm.bias, 0))
    )
    words = f"groupnorm,g{norm.groups},eps={norm.epsilon!r}"
    if node.kind == Kind.UNIT_NORM:
        words, scale = f"rmsnorm,floor,eps={norm.epsilon**2 / channels!r}", 1 / sqrt(channels)
    elif node.kind == Kind.RMS_NORM:
        words = f"rmsnorm,eps={norm.epsilon!r}"
    elif node.kind == Kind.BATCH_NORM:
        words = f"batchnorm,inference,eps={norm.epsilon!r}"
    given = [norm.weight, norm.bias, *norm.running]
    weight = affine.as_weight(steps, scale) if node.kind in PIXEL_NORMS else None
    if weight is not None and weight.numel() == channels:
        given[0] = weight
    elif steps or node.kind == Kind.UNIT_NORM:
        terms = affine.gather(steps, scale, shift)
        given = [
            affine.filled(t, 1 - i, (1, channels), node.form.device) for i, t in enumerate(terms)
        ]
        given = [each if each is None else each.float() for each in (*given, *norm.running)]
    tensors |= zip(("w", "bias", "running_mean", "running_variance"), given, strict=False)
    types = {each.dtype for each in given if each is not None} or {torch.float32}
    words += ",weight" * (given[0] is not None) + ",bias" * (given[1] is not None)
    return f"{words},params={type_text(types.pop())}"


def norm_source(path: Path) -> Node:
    """Its sums are float32 whatever the type, so a cast up to that is left out."""
    source = path[-1].inputs[0]
    if source.kind == Kind.CAST and source.form.dtype == torch.float32:
        return source.inputs[0] if source.inputs[0].form.dtype == path[0].form.dtype else source
    return source


def run_norm(path: Path, compute: Compute) -> Tensor:
    form, node, x = path[0].form, path[-1], compute(norm_source(path))
    tensors: dict[str, Tensor | None] = {"x": x}
    words = ""
    for each, below in pairwise(path):
        if each.kind == Kind.ACTIVATION:
            words += f",{each.detail}"
        elif each.kind == Kind.ADD:
            tensors["residual"] = compute(_other_input(each, below))
            words += ",residual"
    is_alike = all(
        each is not None and each.dtype == form.dtype and _has_strides(each, form)
        for each in tensors.values()
    )
    if not is_alike:
        raise Unfusable("its tensors differ in type or layout")
    steps = [each for each in path if each.kind in affine.STEPS and not affine.is_idle(each)]
    sizes = _as_images(form, node)
    text = f"{_norm_words(node, steps, tensors)},{sizes},{type_text(form.dtype)}{words}"
    return launch(text, tensors, out=form)[0]


def _has_strides(tensor: Tensor, form: Form) -> bool:
    return tensor.stride() == form.strides or has_strides(tensor, form.strides)
