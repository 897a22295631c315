"""Sees every call that a model makes, while its outermost module runs."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from time import perf_counter
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from .. import ledger
from ..binding import internals
from .attention import attention
from .copies import clone
from .defer import HANDLERS
from .epilogue import find_layer
from .graph import Kind, Node, Unfusable
from .run import Pending, compute_as_deferred, settle_all

_PROPERTIES = ("shape", "dtype", "device", "ndim", "is_cuda", "is_cpu", "layout", "requires_grad")
_METHODS = ("size", "dim", "numel", "stride", "is_contiguous", "is_floating_point", "element_size")
_NEED_NO_VALUE = {
    *(getattr(Tensor, name).__get__ for name in _PROPERTIES),
    *(getattr(Tensor, name) for name in (*_METHODS, "__len__")),
    torch.is_floating_point,
}
# These write to an argument without saying so in their name, or hand out its memory.
_MAY_WRITE = {
    *("batch_norm", "native_batch_norm", "instance_norm", "embedding", "embedding_bag"),
    *("data_ptr", "numpy", "storage", "untyped_storage", "record_stream", "backward"),
    *("__array__", "__dlpack__", "__setitem__", "__set__", "__get__"),
}
_REPORTED = {"conv", "grou", "batc", "inst", "pad", "inte"}
# These run at once. Each gives None for a call that it leaves to PyTorch.
_FASTER: dict[Any, Callable[..., Tensor | None]] = {
    Tensor.clone: clone,
    torch.nn.functional.scaled_dot_product_attention: attention,
}


@cache
def _is_in_place(func: Any) -> bool:
    name = getattr(func, "__name__", "")
    is_augmented = name.startswith("__i") and name not in ("__int__", "__index__", "__iter__")
    return is_augmented or (name.endswith("_") and not name.endswith("__"))


@cache
def _may_write(func: Any) -> bool:
    """Of operators that are not PyTorch's own functions, nothing is known."""
    name = getattr(func, "__name__", "")
    is_own = any(
        getattr(space, name, None) is func for space in (torch, Tensor, torch.nn.functional)
    )
    return name in _MAY_WRITE or not is_own


def _is_transformed() -> bool:
    return bool(
        internals._is_any_autocast_enabled() or internals._are_functorch_transforms_active()
    )


def _storage_of(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata) if internals._has_storage(tensor) else 0


class Scope(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.is_suspended = False
        self.calls = 0
        self.paces: list[float] = []  # the seconds that each stand-in took to make
        self._pending: list[weakref.ref[Tensor]] = []
        self._layer: Callable[[], Node | None] = type(None)
        self._stream: torch.cuda.Stream | None = None  # of all that is pending on a GPU
        self.gpu: torch.device | None = None  # and that stream's
        self._late: dict[torch.cuda.Stream, torch.cuda.Event] = {}

    def __torch_function__(
        self,
        func: Any,
        _: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if self.is_suspended or torch.compiler.is_compiling():
            return func(*args, **kwargs)
        if func in _NEED_NO_VALUE:
            with internals.DisableTorchFunctionSubclass():
                return func(*args, **kwargs)
        self.calls += 1
        if self._stream and not self._is_current(self._stream):
            self._change_stream(self._stream.device)
        is_in_place = _is_in_place(func) or bool(kwargs.get("inplace"))
        if (
            func in HANDLERS
            and (result := self._defer(func, args, kwargs, is_in_place)) is not None
        ):
            return result
        if self._pending:
            settle_all(args)
            settle_all(kwargs.values())
            if is_in_place and args and isinstance(args[0], Tensor):
                self.before_write(args[:1])
            elif is_in_place or "out" in kwargs or _may_write(func):
                self.before_write(tree_leaves((args, kwargs)))
        if func in _FASTER and not _is_transformed():
            with internals.DisableTorchFunction():
                if (result := _FASTER[func](*args, **kwargs)) is not None:
                    return result
        return func(*args, **kwargs)

    def _defer(
        self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any], is_in_place: bool
    ) -> Tensor | None:
        first = args[0] if args else None
        if is_in_place and type(first) is not Pending:
            return None
        try:
            if torch.is_grad_enabled():
                raise Unfusable("gradients are on")
            if _is_transformed():
                raise Unfusable("autocast or a function transform is on")
            with internals.DisableTorchFunction():
                node = HANDLERS[func](*args, **kwargs)
        except (Unfusable, TypeError) as reason:  # the second, for a signature that is not known
            if func.__name__[:4] in _REPORTED and isinstance(reason, Unfusable):
                ledger.unfused[
                    f"{func.__name__}: {str(reason) or 'its arguments are unusual'}"
                ] += 1
            return None
        if type(first) is Pending and (is_in_place or node is first.node):
            return self._replace(first, node)
        if node.kind is Kind.CONVOLUTION:
            self._finish_layer()
            self._layer = weakref.ref(node)
        if (device := node.form.device) != self.gpu and device.type == "cuda":
            self._change_stream(device)
        if len(self.paces) % 8 == 7:
            self._pending = [each for each in self._pending if type(each()) is Pending]
        start = perf_counter()
        pending = Pending.of(node, self.before_write)
        self.paces.append(perf_counter() - start)
        self._pending.append(weakref.ref(pending))
        return pending

    def _finish_layer(self) -> None:
        """Only the latest convolution waits, since each holds on to its input."""
        if (layer := self._layer()) and layer.value is None:
            for each in self._waiting():
                for node in each.node.graph():
                    if find_layer(node):
                        compute_as_deferred(node, each.is_for_inference, may_turn=True)
                        break

    @staticmethod
    def _replace(pending: Pending, node: Node) -> Tensor | None:
        """A value may have been handed out by now, and must then be written for real."""
        old = pending.node
        if node is not old and (old.value is not None or old.is_shared or node.form != old.form):
            return None
        pending.hold(node)
        return pending

    @staticmethod
    def _is_current(stream: torch.cuda.Stream) -> bool:
        return bool(internals._cuda_getCurrentStream(stream.device_index)[0] == stream.stream_id)

    def _change_stream(self, device: torch.device) -> None:
        """What is pending runs where it was called. The program took it to be queued long ago, and
        may have made other streams wait for it in vain, so they wait again."""
        old, self._stream, self.gpu = self._stream, torch.cuda.current_stream(device), device
        if old and (late := [each for each in self._waiting() if not each.node.is_ready()]):
            with torch.cuda.stream(old):
                for each in late:
                    each.value()
            self._late[old] = old.record_event()
        for stream, event in self._late.items():
            if stream != self._stream:
                self._stream.wait_event(event)

    def _waiting(self) -> list[Pending]:
        return [tensor for each in self._pending if type(tensor := each()) is Pending]

    def before_write(self, values: Iterable[object]) -> None:
        """Computes whatever is still to read those tensors."""
        with internals.DisableTorchFunction():
            written = {_storage_of(each) for each in values if isinstance(each, Tensor)}
            for each in self._waiting():
                node = each.node
                if node.value is None and not written.isdisjoint(map(_storage_of, node.tensors())):
                    each.value()

    def settle(self, error: BaseException | None = None) -> None:
        """Makes every tensor ordinary. After an error, its frames may hold many that nothing will
        read; one that is left computes itself if it is."""
        if isinstance(error, torch.OutOfMemoryError | KeyboardInterrupt):
            return
        with suppress(*[Exception] * (error is not None)):
            if self._stream and not self._is_current(self._stream):
                self._change_stream(self._stream.device)
            for each in self._waiting():
                each.settle()
            self._pending.clear()
