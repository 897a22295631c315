"""Computes nodes, and turns the tensors that stand in for them into ordinary ones."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from .. import ledger
from ..binding import internals
from . import affine, epilogue
from .graph import Kind, Node, Unfusable


def _count_fusion(nodes: Sequence[Node]) -> None:
    """`nodes` are listed from the last."""
    ledger.fusions[", ".join(each.name for each in reversed(nodes))] += 1
    ledger.thread.tally.spared_bytes += 2 * sum(each.form.nbytes for each in nodes[1:])


def _fuse(node: Node, may_turn: bool) -> Tensor | None:
    run: Callable[..., Tensor]
    if path := epilogue.find_layer(node):
        prologue = path[-1].detail.prologue
        nodes, is_needed = [*path, *prologue.taken], epilogue.leads_to_turn(path)
        run = partial(epilogue.run_layer, may_turn=may_turn)
    elif path := epilogue.path_to_norm(node):
        is_cast = epilogue.norm_source(path) is not path[-1].inputs[0]
        nodes, is_needed = [*path, *path[-1].inputs[:is_cast]], node.kind in epilogue.PIXEL_NORMS
        run = epilogue.run_norm
    else:
        return None
    if len(nodes) == 1 and not is_needed:
        return None
    try:
        value = run(path, compute)
    except Unfusable as reason:
        ledger.unfused[f"{path[-1].name}: {reason}"] += 1
        return None
    _count_fusion(nodes)
    return value


def compute(node: Node, may_turn: bool = False) -> Tensor:
    if (value := node.value) is None and (value := _fuse(node, may_turn)) is None:
        assert node.replay
        if node.kind not in (Kind.CONVOLUTION, *epilogue.NORMS) and not affine.is_idle(node):
            ledger.unfused[f"{node.name}: no convolution or norm beside it could take it"] += 1
        value = node.replay(*map(compute, node.inputs))
    if node.is_turned and not may_turn:
        value = value.new_empty_strided(*node.form[:2]).copy_(value)
        node.is_turned = False
    return value if value is node.value else node.become(value)


def compute_as_deferred(node: Node, is_inference: bool, may_turn: bool = False) -> Tensor:
    """The program may have changed these modes since."""
    if node.is_ready():
        return compute(node)
    if is_inference != torch.is_inference_mode_enabled():
        with torch.inference_mode(is_inference):
            return compute_as_deferred(node, is_inference, may_turn)
    if torch.is_grad_enabled():
        with torch.no_grad():
            return compute_as_deferred(node, is_inference, may_turn)
    with internals.DisableTorchFunction(), internals._DisableAutocast():
        return compute(node, may_turn)


class Pending(Tensor):
    """Stands in for a node's value. It has no memory, and whatever needs some makes it ordinary."""

    node: Node
    is_for_inference: bool
    before_write: Callable[[Iterable[object]], None]

    @staticmethod
    def of(node: Node, before_write: Callable[[Iterable[object]], None]) -> Pending:
        shape, strides, dtype, device = node.form
        pending = Tensor._make_wrapper_subclass(Pending, shape, strides, dtype=dtype, device=device)
        internals._set_throw_on_mutable_data_ptr(pending)
        pending.is_for_inference = torch.is_inference_mode_enabled()
        pending.before_write = before_write
        pending.node, node.holder = node, weakref.ref(pending)
        return pending

    def hold(self, node: Node) -> None:
        self.node.holder = type(None)
        self.node, node.holder = node, weakref.ref(self)

    def value(self) -> Tensor:
        self.node.is_shared = True
        return compute_as_deferred(self.node, self.is_for_inference)

    def settle(self) -> None:
        with internals.DisableTorchFunction():
            if self.is_for_inference == torch.is_inference_mode_enabled():
                alias = self.value().detach()
            else:
                with torch.inference_mode(self.is_for_inference):
                    alias = self.value().detach()
        internals._swap_tensor_impl(self, alias)
        self.node.holder = type(None)
        del self.node, self.is_for_inference, self.before_write
        self.__class__, alias.__class__ = Tensor, Pending  # type: ignore[assignment]

    @classmethod
    def __torch_function__(
        cls, func: Any, _: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        """For calls that no scope sees, as on another thread."""
        settle_all((args, kwargs or ()))
        with internals.DisableTorchFunctionSubclass():
            return func(*args, **kwargs or {})

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, _: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        """For calls from C++, which holds on to the tensor as it is."""
        given = (args, kwargs or {})
        values = tree_map_only(Pending, Pending.value, given)
        if func._schema.is_mutable:
            for each in tree_leaves(given):
                if type(each) is Pending:
                    each.before_write(tree_leaves(values))
        return func(*values[0], **values[1])


def settle_all(values: Iterable[object]) -> None:
    for each in values:
        if type(each) is Pending:
            each.settle()
        elif isinstance(each, (tuple, list, dict)):
            settle_all(each.values() if isinstance(each, dict) else each)
