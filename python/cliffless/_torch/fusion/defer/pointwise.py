"""Activations, arithmetic and casts, and calls that change nothing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import isfinite, prod
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ...layouts import FLOAT_TYPES
from ..graph import Form, Kind, Node, Unfusable, is_stored_last
from ..run import Pending
from . import admit, rms


def _unary(
    kind: Kind, name: str, x: Node, replay: Callable[..., Tensor], detail: Any = None
) -> Node:
    return Node(kind, name, x.form, [x], replay, detail)


def _activation(word: str, replay: Callable[..., Tensor], input: Any, inplace: Any = False) -> Node:
    return _unary(Kind.ACTIVATION, word.partition("=")[0], admit.dense(input), replay, word)


def _number(value: Any) -> float:
    if type(value) not in (int, float) or not isfinite(value) or abs(value) > 1e4:
        raise Unfusable
    return float(value)


def _leaky_relu(input: Any, negative_slope: Any = 0.01, inplace: Any = False) -> Node:
    if abs(slope := _number(negative_slope)) < 1e-30:
        raise Unfusable
    return _activation(
        f"leaky={slope!r}", partial(functional.leaky_relu, negative_slope=slope), input
    )


def _hardtanh(input: Any, min_val: Any = -1.0, max_val: Any = 1.0, inplace: Any = False) -> Node:
    if (low := _number(min_val)) > (high := _number(max_val)):
        raise Unfusable
    return _activation(
        f"clamp={low!r}:{high!r}", partial(functional.hardtanh, min_val=low, max_val=high), input
    )


def _gelu(input: Any, approximate: Any = "none") -> Node:
    if approximate != "none":
        raise Unfusable
    return _activation("gelu", functional.gelu, input)


def _sigmoid(input: Any) -> Node:
    return _unary(Kind.SIGMOID, "sigmoid", admit.dense(input), torch.sigmoid)


def _sine(input: Any) -> Node:
    if (x := admit.dense(input)).kind != Kind.MULTIPLY:
        raise Unfusable
    return _unary(Kind.SINE, "sin", x, torch.sin)


def _power(input: Any, exponent: Any = 2) -> Node:
    if _number(exponent) != 2:
        raise Unfusable
    return _unary(Kind.SQUARE, "pow", admit.dense(input), torch.square)


def _with_term(kind: Kind, function: Callable[..., Tensor], a: Any, b: Any) -> Node:
    """One of the two is a number or a small tensor."""
    is_first = isinstance(a, Tensor) and (not isinstance(b, Tensor) or a.numel() > b.numel())
    x, term = (admit.dense(a, is_mixed=True), b) if is_first else (admit.dense(b), a)
    shape = x.form.shape
    if isinstance(term, Tensor):
        term = admit.operand(term, x.form)
        spread = (1,) * (len(shape) - term.dim()) + tuple(term.shape)
        if (
            term.dtype != x.form.dtype
            or len(spread) > len(shape)
            or (not is_first and (admit.layout(x) is None or not term.is_contiguous()))
        ):
            raise Unfusable
        if spread == (shape[0], 1, *shape[2:]) and kind == Kind.MULTIPLY:
            kind = Kind.FACTOR
        elif (
            prod(spread[2:]) > 1 or spread[0] not in (1, shape[0]) or spread[1] not in (1, shape[1])
        ):
            raise Unfusable
        term = term.view(spread) if term.dim() < len(shape) else term
    else:
        term = _number(term)
    name = "add" if kind == Kind.SHIFT else "mul"
    return Node(kind, name, x.form, [x], lambda value: function(value, term), term, (term,))


def _are_alike(a: Any, b: Any) -> bool:
    return isinstance(a, Tensor) and isinstance(b, Tensor) and a.shape == b.shape


def _pair(a: Any, b: Any) -> tuple[Node, Node]:
    if Pending not in (type(a), type(b)):
        raise Unfusable
    y = admit.dense(b)
    x = admit.dense(a, is_mixed=is_stored_last(*y.form[:2]) is False)
    if x.form[2:] != y.form[2:]:
        raise Unfusable
    return x, y


def _multiply(input: Any, other: Any) -> Node:
    if not _are_alike(input, other):
        return rms.match(input, other, True) or _with_term(Kind.MULTIPLY, torch.mul, input, other)
    pair = _pair(input, other)
    for x, gate in (pair, pair[::-1]):
        if gate.kind == Kind.SIGMOID and gate.inputs[0].is_same(x):
            return _unary(Kind.ACTIVATION, "silu", x, functional.silu, "silu")
    raise Unfusable


def _divide(input: Any, other: Any) -> Node:
    if node := rms.match(input, other, False):
        return node
    if abs(divisor := _number(other)) < 1e-4:
        raise Unfusable
    x = admit.dense(input, is_mixed=True)
    return _unary(Kind.MULTIPLY, "div", x, lambda value: value / divisor, 1 / divisor)


def _snake_terms(x: Node, wave: Node) -> tuple[Tensor, Tensor] | None:
    """Of amplitude * sin(frequency * x) ** 2."""
    terms = []
    for kind in (Kind.MULTIPLY, Kind.SQUARE, Kind.SINE, Kind.MULTIPLY):
        if wave.kind != kind:
            return None
        terms += [wave.detail] * (kind == Kind.MULTIPLY)
        wave = wave.inputs[0]
    by_channel = all(isinstance(each, Tensor) and len(each) == 1 for each in terms)
    return (terms[1], terms[0]) if by_channel and wave.is_same(x) else None


def _add(input: Any, other: Any) -> Node:
    if not _are_alike(input, other):
        return _with_term(Kind.SHIFT, torch.add, input, other)
    pair = _pair(input, other)
    for x, wave in (pair, pair[::-1]):
        if terms := _snake_terms(x, wave):
            return Node(Kind.SNAKE, "snake", x.form, [x], partial(_snake, *terms), terms, terms)
    return Node(Kind.ADD, "add", pair[0].form, pair, torch.add)


def _snake(frequency: Tensor, amplitude: Tensor, x: Tensor) -> Tensor:
    return x + torch.sin(x * frequency).square() * amplitude


def _unchanged(input: Any, is_unchanged: bool) -> Node:
    """Where PyTorch returns the tensor itself."""
    if type(input) is not Pending or not is_unchanged:
        raise Unfusable
    return input.node


def _cast(dtype: Any, input: Any) -> Node:
    if dtype not in FLOAT_TYPES or dtype == input.dtype:
        return _unchanged(input, dtype == input.dtype)
    x = admit.dense(input)
    return Node(
        Kind.CAST,
        "cast",
        Form(*x.form[:2], dtype, x.form.device),
        [x],
        lambda value: value.to(dtype),
    )


def _to(input: Any, target: Any) -> Node:
    if isinstance(target, torch.dtype):
        return _cast(target, input)
    return _unchanged(input, isinstance(target, torch.device) and target == input.device)


def _type_as(input: Any, other: Any) -> Node:
    if not isinstance(other, Tensor) or other.device != input.device:
        raise Unfusable
    return _cast(other.dtype, input)


def _dropout(input: Any, p: Any = 0.5, training: Any = True, inplace: Any = False) -> Node:
    return _unchanged(input, 0 <= p <= 1 and not training)


def _contiguous(input: Any) -> Node:
    return _unchanged(input, input.is_contiguous())


def _reshape(input: Any, *sizes: Any) -> Node:
    """Only to the shape that it has."""
    x = _unchanged(input, input.is_contiguous())
    sizes = tuple(sizes[0]) if len(sizes) == 1 and isinstance(sizes[0], tuple | list) else sizes
    if len(sizes) != len(x.form.shape) or any(type(each) is not int for each in sizes):
        raise Unfusable
    others = [given for given, own in zip(sizes, x.form.shape, strict=True) if given != own]
    if others not in ([], [-1]):
        raise Unfusable
    return _unary(Kind.VIEW, "view", x, lambda value: value.view(sizes))


def _reversed(handler: Callable[[Any, Any], Node]) -> Callable[[Any, Any], Node]:
    return lambda input, other: handler(other, input)


_silu, _relu = (
    partial(_activation, *each) for each in (("silu", functional.silu), ("relu", torch.relu))
)

HANDLERS: admit.Handlers = {
    functional.silu: _silu,
    **dict.fromkeys((functional.relu, torch.relu, torch.relu_, Tensor.relu, Tensor.relu_), _relu),
    **dict.fromkeys((functional.leaky_relu, functional.leaky_relu_), _leaky_relu),
    functional.hardtanh: _hardtanh,
    functional.relu6: partial(_activation, "clamp=0:6", functional.relu6),
    functional.gelu: _gelu,
    **dict.fromkeys((torch.sigmoid, Tensor.sigmoid), _sigmoid),
    **dict.fromkeys((torch.sin, Tensor.sin), _sine),
    **dict.fromkeys((torch.pow, Tensor.pow, Tensor.__pow__, torch.square, Tensor.square), _power),
    **dict.fromkeys(
        (torch.mul, Tensor.mul, Tensor.mul_, Tensor.__mul__, Tensor.__imul__), _multiply
    ),
    **dict.fromkeys((torch.add, Tensor.add, Tensor.add_, Tensor.__add__, Tensor.__iadd__), _add),
    **dict.fromkeys((torch.div, Tensor.div, Tensor.div_, Tensor.__truediv__), _divide),
    Tensor.__rmul__: _reversed(_multiply),
    Tensor.__radd__: _reversed(_add),
    Tensor.float: partial(_cast, torch.float32),
    Tensor.half: partial(_cast, torch.float16),
    Tensor.bfloat16: partial(_cast, torch.bfloat16),
    Tensor.to: _to,
    Tensor.type_as: _type_as,
    **dict.fromkeys((functional.dropout, functional.dropout2d, functional.dropout3d), _dropout),
    Tensor.contiguous: _contiguous,
    **dict.fromkeys((Tensor.reshape, Tensor.view), _reshape),
}
