"""Runs any of the library's problems on tensors, through an operator of its own."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from ctypes import c_int64
from functools import cache
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from .. import binding, devices
from ..operators import Operator, Traits, register
from ..routes import Call, Route
from .graph import Form, Unfusable

MOST_TENSORS = 12
_NAME = "fused"
_MOST_RECIPES = 1 << 14


class _Recipe(NamedTuple):
    text: str
    reads: tuple[str, ...]  # fields of clf_run_args, for the tensors in order
    writes: tuple[tuple[str, Form], ...]


_lock = threading.Lock()
_numbers: dict[_Recipe, int] = {}
_count = 0
_thread = threading.local()


def _plan(call: Call, calls: c_int64) -> Route:
    recipe, route = _thread.recipe, Route(call, calls)
    reads = {role: route.read(index, None) for index, role in enumerate(recipe.reads)}
    writes = {role: route.new(form.dtype, *form[:2]) for role, form in recipe.writes}
    route.step(recipe.text, None, **reads, **{"out": reads.get("residual"), **writes})
    return route.giving(*[*writes.values(), None, None, None][:3])


def _refuse(*_: object) -> NoReturn:
    raise Unfusable("the library has no plan for it")


@cache
def _operator() -> Any:
    tensors = ", ".join(f"Tensor? t{i}" for i in range(1, MOST_TENSORS))
    results = "(Tensor, Tensor, Tensor)"
    binding.own_operators().define(f"{_NAME}(Tensor x, {tensors}, int recipe) -> {results}")
    served = getattr(torch.ops.cliffless, _NAME).default
    operator = Operator(_NAME, _plan, Traits.STANDS_ALONE, served, _refuse)
    for key in devices.dispatch_keys():
        register("cliffless", key, [operator])
    return served


def _number_of(recipe: _Recipe) -> int:
    """It stands for the recipe in a call's key, so none is ever used again."""
    global _count
    with _lock:
        if len(_numbers) >= _MOST_RECIPES:
            _numbers.clear()
        _count += 1
        _operator()
        return _numbers.setdefault(recipe, _count)


def launch(text: str, reads: Mapping[str, Tensor | None], **writes: Form) -> Sequence[Tensor]:
    """The tensors must be laid out as the text says. Gives those that are written, and None up
    to three. Without `out`, the result replaces the residual."""
    given = {role: tensor for role, tensor in reads.items() if tensor is not None}
    if len(given) > MOST_TENSORS:
        raise Unfusable("it has too many operands")
    recipe = _thread.recipe = _Recipe(text, tuple(given), tuple(writes.items()))
    number = _numbers.get(recipe) or _number_of(recipe)
    absent = [None] * (MOST_TENSORS - len(given))
    results: Sequence[Tensor] = _operator()(*given.values(), *absent, number)
    return results
