"""Puts itself between each module and its caller, where Module.compile() would."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.modules import module as modules

from .. import ledger, routing
from ..binding import internals
from . import payoff
from .scope import Scope

Model = TypeVar("Model", bound=nn.Module)

_TRIALS = 2
_MOST_SIGNATURES = 256
_REPAYS = -1


class _Thread(threading.local):
    scope: Scope | None = None
    is_inside = False


_thread = _Thread()


def _has_hooks(module: nn.Module) -> bool:
    """weight_norm's and its like do not look at the call's tensors."""
    return bool(module._forward_hooks) or any(
        not type(each).__module__.startswith("torch.nn.utils")
        for each in module._forward_pre_hooks.values()
    )


def _has_compiled_forward(module: nn.Module) -> bool:
    """As torch.compile's wrapper has."""
    own = module.__dict__
    return "forward" in own and hasattr(own["forward"], "_torchdynamo_orig_callable")


def _is_watched() -> bool:
    """By a tracer, or by hooks on all modules."""
    return bool(
        modules._has_any_global_hook()
        or internals._len_torch_dispatch_stack()
        or internals._get_tracing_state()
        or torch.autograd.forward_ad._current_level >= 0
    )


class Entry:
    """A module's call. Copying or pickling the module gives the copy an entry of its own."""

    def __init__(self, module: nn.Module) -> None:
        self.module = weakref.ref(module)
        self.compiled: Callable[..., Any] | None = module.__dict__.get("_compiled_call_impl")
        self.is_opaque = (
            isinstance(module, torch.jit.ScriptModule)
            or self.compiled is not None
            or type(module)._call_impl is not nn.Module._call_impl
        )
        self.own_call = self.call
        self.failures: dict[object, int] = {}  # to repay, by the inputs' sizes
        # A pickled module loses the first, and keeps the second.
        module.__dict__.update(_compiled_call_impl=self.own_call, _replicate_for_data_parallel=self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Entry, (self.module(),)

    def __call__(self) -> nn.Module:
        module: Any = self.module()
        replica: nn.Module = type(module)._replicate_for_data_parallel(module)
        del replica.__dict__["_compiled_call_impl"]
        Entry(replica)
        return replica

    def call(self, *args: Any, **kwargs: Any) -> Any:
        module: Any = self.module()
        if torch.compiler.is_compiling():
            return (self.compiled or module._call_impl)(*args, **kwargs)
        if not (
            self.is_opaque
            or module._forward_hooks
            or module._forward_pre_hooks
            or module._backward_hooks
            or module._backward_pre_hooks
            or not _thread.is_inside
        ):  # as _call_impl() would, which makes up for the time of this call
            return module.forward(*args, **kwargs)
        run = self.compiled or module._call_impl
        if not _thread.is_inside:
            return self._call_outermost(module, run, args, kwargs)
        if _thread.scope and (self.is_opaque or _has_hooks(module)):
            return self._call_apart(_thread.scope, run, args, kwargs)
        return run(*args, **kwargs)

    @staticmethod
    def _call_apart(scope: Scope, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Its parts are then outermost in their turn."""
        scope.settle()
        scope.is_suspended, _thread.scope, _thread.is_inside = True, None, False
        try:
            return run(*args, **kwargs)
        finally:
            scope.is_suspended, _thread.scope, _thread.is_inside = False, scope, True

    def _call_outermost(
        self, module: nn.Module, run: Callable[..., Any], args: Any, kwargs: Any
    ) -> Any:
        with routing.implied():
            self.is_opaque |= _has_compiled_forward(module)
            if self.is_opaque or _has_hooks(module) or _is_watched():
                return run(*args, **kwargs)
            if torch.is_grad_enabled():
                ledger.unfused["all calls: gradients are on"] += 1
                return self._call_unseen(run, args, kwargs)
            tensors = [each for each in (*args, *kwargs.values()) if isinstance(each, Tensor)]
            signature = tuple(
                (each.shape, each.dtype, each.device) for each in tensors if not each.is_nested
            )
            failures = self.failures.get(signature, 0)
            if failures >= _TRIALS and not torch.are_deterministic_algorithms_enabled():
                ledger.unfused[
                    "all calls: at this size, watching them takes longer than fusing saves"
                ] += 1
                return self._call_unseen(run, args, kwargs)
            _adopt_parts(module)
            outer, ledger.thread.tally = ledger.thread.tally, (tally := ledger.Tally())
            try:
                result, scope = self._call_in_scope(run, args, kwargs)
            finally:
                ledger.thread.tally = outer
            if len(self.failures) >= _MOST_SIGNATURES:
                self.failures.clear()
            repays = failures == _REPAYS or payoff.repays(scope, tally)
            self.failures[signature] = _REPAYS if repays else failures + 1
            return result

    @staticmethod
    def _call_unseen(run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        _thread.is_inside = True
        try:
            return run(*args, **kwargs)
        finally:
            _thread.is_inside = False

    @staticmethod
    def _call_in_scope(run: Callable[..., Any], args: Any, kwargs: Any) -> tuple[Any, Scope]:
        scope = _thread.scope = Scope()
        _thread.is_inside = True
        try:
            with scope:
                result = run(*args, **kwargs)
        except BaseException as error:
            scope.settle(error)
            raise
        finally:
            _thread.scope, _thread.is_inside = None, False
        scope.settle()
        return result, scope


def _entry_of(module: nn.Module) -> Entry | None:
    entry = module.__dict__.get("_replicate_for_data_parallel")
    is_in_place = type(entry) is Entry and module._compiled_call_impl is entry.own_call
    return entry if is_in_place else None


def is_optimized(module: nn.Module) -> bool:
    return _entry_of(module) is not None


def _adopt_parts(model: nn.Module) -> None:
    """Parts may have been added or compiled since the last call."""
    waiting, seen = [model], {id(model)}
    for module in waiting:
        entry = _entry_of(module) or Entry(module)
        entry.is_opaque |= _has_compiled_forward(module)
        for part in module._modules.values():
            if part is not None and id(part) not in seen:
                seen.add(id(part))
                waiting.append(part)


def optimize(model: Model) -> Model:
    """Fuses the operators around the model's convolutions when it runs without gradients.

    The model is changed in place, and returned. Inside it, operators are routed as by `enable()`.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"optimize() takes a torch.nn.Module, not a {type(model).__name__}")
    routing.check_version()
    _adopt_parts(model)
    return model


def restore(model: Model) -> Model:
    """Undoes `optimize`."""
    for module in model.modules():
        if entry := _entry_of(module):
            del module.__dict__["_compiled_call_impl"]
            if entry.compiled:
                module._compiled_call_impl = entry.compiled
        if type(module.__dict__.get("_replicate_for_data_parallel")) is Entry:
            del module.__dict__["_replicate_for_data_parallel"]
    return model
