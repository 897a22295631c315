"""What a convolution can take over from the nodes that make its input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import torch
from torch import Tensor

from ..._text import joined
from ..layouts import layout_text, strides_words
from . import affine, epilogue, tables
from .graph import Compute, Form, Kind, Node, is_stored_last

MOST_PARTS = 6
# A smaller tensor is normalised by one launch, where the prologue's tables take two or three.
LARGE_NORM_BYTES = 8 << 20


@dataclass
class Prologue:
    size: tuple[int, ...] = ()  # of the parts once joined
    padding: list[tuple[int, int]] = field(default_factory=list)
    words: str = ""
    tensors: dict[str, Tensor | None] = field(default_factory=dict)  # by their run arguments
    taken: list[Node] = field(default_factory=list)
    upsamples: bool = False
    is_turned: bool = False  # its input

    def take(self, node: Node) -> Node:
        """Gives its input. Values stay in float32 here, so casts between change nothing."""
        self.taken.append(node)
        return node.inputs[0]


def _past_casts(prologue: Prologue, node: Node, dtype: torch.dtype) -> Node:
    """Through float32, and back to the layer's type. An idle step that a layer can take is left to
    that one, since computing it later would be a copy."""
    while (
        node.kind is Kind.VIEW
        or (node.kind is Kind.CAST and node.inputs[0].form.dtype in (dtype, torch.float32))
        or (affine.is_idle(node) and not epilogue.find_layer(node))
    ):
        node = prologue.take(node)
    return node


def _has_own_kernel(node: Node) -> bool:
    """Whether an activation is better left to what comes before it."""
    return epilogue.find_layer(node) is not None or (
        (norm := epilogue.find_norm(node)) is not None
        and (norm.kind != Kind.GROUP_NORM or norm.form.nbytes < LARGE_NORM_BYTES)
    )


def _take_pointwise(prologue: Prologue, node: Node, dtype: torch.dtype, compute: Compute) -> Node:
    if node.kind == Kind.SNAKE:
        prologue.words += ",pre-snake"
        prologue.tensors["input_snake"] = affine.snake_table(node)
        node = _past_casts(prologue, prologue.take(node), dtype)
    elif node.kind == Kind.ACTIVATION and not node.detail.startswith("clamp"):
        prologue.words += f",pre-{node.detail}"
        node = _past_casts(prologue, prologue.take(node), dtype)
    steps = []
    while node.kind in affine.STEPS and not epilogue.find_layer(node):
        steps.append(node)
        node = _past_casts(prologue, prologue.take(node), dtype)
    terms: Sequence[affine.Term] = ()
    if node.kind == Kind.FACTOR:
        prologue.words += ",factor"
        prologue.tensors["factor"] = node.detail.float().contiguous()
        node = _past_casts(prologue, prologue.take(node), dtype)
    elif node.kind == Kind.GROUP_NORM and is_stored_last(*node.inputs[0].form[:2]) is not None:
        norm, node = node.detail, _past_casts(prologue, prologue.take(node), dtype)
        if not (terms := tables.of_norm(norm, node, dtype, compute)):
            return node
    scale, shift = affine.gather(steps, *terms)
    for role, term, neutral in (("scale", scale, 1), ("shift", shift, 0)):
        table = affine.filled(term, neutral, node.form.shape[:2], node.form.device)
        prologue.tensors[role] = table
        prologue.words += f",{role}" * (table is not None)
    return node


@lru_cache(4096)
def _shared_layout(*parts: Form) -> str | None:
    """As a problem string has it. Strides will do if they are every part's, and keep rows whole."""
    layouts = {is_stored_last(each.shape, each.strides) for each in parts}
    if layouts in ({False}, {True}):
        return layout_text(bool(layouts.pop()))
    strides = [
        {each.strides[axis] for each in parts if each.shape[axis] > 1} or {1}
        for axis in range(len(parts[0].shape))
    ]
    is_shared = strides[-1] == {1} and all(len(each) == 1 for each in strides)
    return joined(map(min, strides), ":") if is_shared else None


def _take_parts(prologue: Prologue, node: Node, compute: Compute) -> None:
    prologue.size = node.form.shape
    is_join = node.kind == Kind.JOIN and len(node.inputs) <= MOST_PARTS
    parts = [compute(each) for each in node.inputs] if is_join else []
    if not parts or not (layout := _shared_layout(*(each.form for each in node.inputs))):
        x = prologue.tensors["x"] = compute(node, may_turn=True)
        prologue.is_turned = node.is_turned
        prologue.words += f",x={strides_words(x.stride())}"
        return
    prologue.taken.append(node)
    sizes = joined((each.shape[node.detail] for each in parts), ":")
    join = "parts" if node.detail == 1 else "frames"
    prologue.words += f",{join}={sizes},x={layout}"
    roles = ("x", *(f"more_x[{i}]" for i in range(len(parts) - 1)))
    prologue.tensors |= zip(roles, parts, strict=True)


def plain(node: Node, padding: list[int], compute: Compute) -> Prologue:
    prologue = Prologue(padding=[(each, each) for each in padding])
    compute(node, may_turn=True)
    _take_parts(prologue, node, compute)
    return prologue


def match(top: Node, padding: list[int], transposed: bool, compute: Compute) -> Prologue:
    """Computes what it cannot take over, so that the convolution waits on values alone."""
    dtype, prologue = top.form.dtype, Prologue(padding=[(each, each) for each in padding])
    node = _past_casts(prologue, top, dtype)
    if node.kind == Kind.PAD and not transposed and (node.detail[0] == "zeros" or not any(padding)):
        word, amounts = node.detail
        prologue.words += f",{word}"
        prologue.padding = [
            (a + own, b + own) for (a, b), own in zip(amounts, padding, strict=True)
        ]
        node = _past_casts(prologue, prologue.take(node), dtype)
    if node.kind == Kind.UPSAMPLE:
        prologue.words += f",up{joined(node.detail)}"
        prologue.upsamples = True
        node = _past_casts(prologue, prologue.take(node), dtype)
    if not _has_own_kernel(node):
        node = _take_pointwise(prologue, node, dtype, compute)
    normalises = any(each.kind == Kind.GROUP_NORM for each in prologue.taken)
    if node.form.dtype != dtype or (normalises and "scale" not in prologue.tensors):
        return plain(top, padding, compute)
    _take_parts(prologue, node, compute)
    return prologue
