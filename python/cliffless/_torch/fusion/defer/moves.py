"""Padding, concatenation and upsampling."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import torch
from torch.nn import functional

from .. import prologue
from ..graph import Form, Kind, Node, Sizes, Unfusable
from . import admit


@lru_cache(4096)
def _padded(x: Form, pad: Sizes, word: str) -> tuple[Form, list[tuple[int, int]]]:
    rank = len(x.shape) - 2
    fits = len(pad) == 2 * rank or (word == "zeros" and len(pad) % 2 == 0 and len(pad) < 2 * rank)
    if not fits or min(pad) < 0:
        raise Unfusable
    amounts = [(0, 0)] * (rank - len(pad) // 2) + [*zip(pad[-2::-2], pad[::-2], strict=True)]
    sizes = list(zip(x.shape[2:], amounts, strict=True))
    if word == "reflect" and any(max(each) >= size for size, each in sizes):
        raise Unfusable
    keeps_layout = word == "zeros" or x.device.type == "cpu"
    shape = (*x.shape[:2], *(size + sum(each) for size, each in sizes))
    return admit.laid_out(x, shape, keeps_layout and admit.suggested_layout(x)), amounts


def _pad(input: Any, pad: Sequence[Any], mode: Any = "constant", value: Any = None) -> Node:
    x, word, pad = admit.source(input), "zeros" if mode == "constant" else mode, tuple(pad)
    if word not in ("zeros", "replicate", "reflect") or value not in (None, 0):
        raise Unfusable(f"it pads with {value}" if value else f"its padding is {mode}")
    if {*map(type, pad)} != {int}:
        raise Unfusable
    form, amounts = _padded(x.form, pad, word)
    return Node(
        Kind.PAD, "pad", form, [x], partial(functional.pad, pad=pad, mode=mode), (word, amounts)
    )


@lru_cache(4096)
def _joined(dim: int, *parts: Form) -> Form:
    if len({(each.shape[:dim], each.shape[dim + 1 :], each[2:]) for each in parts}) > 1:
        raise Unfusable
    shape = list(parts[0].shape)
    shape[dim] = sum(each.shape[dim] for each in parts)
    return admit.laid_out(parts[0], tuple(shape), all(map(admit.suggested_layout, parts)))


def _join(tensors: Any, dim: Any = 0) -> Node:
    if type(tensors) not in (list, tuple) or not 2 <= len(tensors) <= prologue.MOST_PARTS:
        raise Unfusable
    parts = [admit.source(each, 2 * len(tensors)) for each in tensors]
    if type(dim) is not int or (dim := dim + len(parts[0].form.shape) * (dim < 0)) not in (1, 2):
        raise Unfusable
    form = _joined(dim, *(each.form for each in parts))
    return Node(Kind.JOIN, "cat", form, parts, lambda *values: torch.cat(values, dim), dim)


def _interpolate(
    input: Any, size: Any = None, scale_factor: Any = None, mode: Any = "nearest", **rest: Any
) -> Node:
    x = admit.source(input, 4)
    shape = x.form.shape
    if (
        mode not in ("nearest", "nearest-exact")
        or any(each not in (None, False) for each in rest.values())
        or rest.get("align_corners") is not None
    ):
        raise Unfusable(f"its mode is {mode}")
    if (size is None) == (scale_factor is None):
        raise Unfusable
    given = scale_factor if size is None else size
    given = list(given) if isinstance(given, list | tuple) else [given] * (len(shape) - 2)
    if len(given) != len(shape) - 2 or any(
        type(each) not in (int, type(size or 0.0)) for each in given
    ):
        raise Unfusable
    factors = given if size is None else [a / b for a, b in zip(given, shape[2:], strict=True)]
    if not {*factors} <= {1, 2} or 2 not in factors:
        raise Unfusable("its factor is not 2")
    factors = [int(each) for each in factors]
    shape = (*shape[:2], *(a * b for a, b in zip(shape[2:], factors, strict=True)))
    replay = partial(functional.interpolate, size=shape[2:], mode=mode)
    return Node(
        Kind.UPSAMPLE,
        "upsample",
        admit.laid_out(x.form, shape, admit.suggested_layout(x.form)),
        [x],
        replay,
        factors,
    )


HANDLERS: admit.Handlers = {
    functional.pad: _pad,
    **dict.fromkeys((torch.cat, torch.concat, torch.concatenate), _join),
    functional.interpolate: _interpolate,
}
