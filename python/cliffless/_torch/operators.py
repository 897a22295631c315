"""The kernels that stand in for PyTorch's. Each looks up a route by its arguments, and takes it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from time import perf_counter
from typing import Any, Protocol

import torch
from torch import Tensor

from .._native import ClifflessError
from . import ledger
from .layer import Backward, Flags, Forward, Geometry
from .passes import Declined, Pass
from .product import Product
from .race import library_wins

MOST_ROUTES = 4096

_internals: Any = torch._C
_threads = torch.get_num_threads
_is_deterministic = _internals._get_deterministic_algorithms
# Autograd hands kernels the subclasses that it saved, whose overrides PyTorch's own never call.
_as_plain_tensors = _internals.DisableTorchFunction


class Route(Protocol):
    passes: Sequence[Pass]

    def __call__(self, *tensors: Any) -> Any: ...


class Operator:
    """One operator on one kind of device. A route that is a string is a reason to decline."""

    name: str

    def __init__(self, dispatch_key: str, race: bool) -> None:
        self.original: Any = torch.library.get_kernel(f"aten::{self.name}", dispatch_key)
        self.race = race
        self.routes: dict[tuple[object, ...], Route | str] = {}

    def kernel(self, keyset: object, *arguments: Any) -> Any:
        raise NotImplementedError

    def prepare(self, *arguments: Any) -> Any:
        raise NotImplementedError

    def new_route(self, keyset: object, arguments: Sequence[Any], tensors: int) -> Route | str:
        try:
            route: Route = self.prepare(*arguments)
        except (Declined, ClifflessError) as error:
            return str(error)
        except ValueError:
            return "the arguments are invalid"
        ours = partial(route, *arguments[:tensors])
        theirs = partial(self.original.call_boxed, keyset, *arguments)
        if self.race and not library_wins(route.passes, ours, theirs):
            return "PyTorch's kernel is faster"
        return route

    def dispatch(
        self, key: tuple[object, ...], keyset: object, arguments: Sequence[Any], tensors: int
    ) -> Any:
        """A route takes the first `tensors` arguments."""
        route = self.routes.get(key)
        if route is None:
            if len(self.routes) >= MOST_ROUTES:
                self.routes.clear()
            start = perf_counter()
            route = self.routes[key] = self.new_route(keyset, arguments, tensors)
            ledger.planning_seconds += perf_counter() - start
        if isinstance(route, str):
            ledger.fallbacks[route] += 1
            return self.original.call_boxed(keyset, *arguments)
        ledger.routed[self.name] += 1
        return route(*arguments[:tensors])


def _layer_key(x: Tensor, w: Tensor, extra: Tensor | None) -> tuple[object, ...]:
    return (
        (
            x.shape,
            x.stride(),
            x.dtype,
            x.get_device(),
            w.shape,
            w.stride(),
            w.dtype,
            w.get_device(),
        ),
        extra is not None and (extra.shape, extra.stride(), extra.dtype, extra.get_device()),
        _threads(),
    )


def _geometry_key(geometry: Sequence[Any]) -> tuple[object, ...]:
    stride, padding, dilation, transposed, output_padding, groups = geometry
    return (*stride, None, *padding, None, *dilation, None, *output_padding, transposed, groups)


class Convolution(Operator):
    """Every forward convolution ends here, traced ones too, with PyTorch's flags as arguments."""

    name = "_convolution"

    def kernel(self, keyset: object, *arguments: Any) -> Any:
        with _as_plain_tensors():
            key = (_layer_key(*arguments[:3]), _geometry_key(arguments[3:9]), arguments[9:])
            return self.dispatch(key, keyset, arguments, 3)

    def prepare(self, *arguments: Any) -> Forward:
        x, w, bias = arguments[:3]
        return Forward(x, w, bias, Geometry(*arguments[3:9]), Flags(*arguments[9:]))


def _current_flags() -> tuple[bool, bool, bool, bool]:
    return (
        _internals._get_cudnn_benchmark(),
        _internals._get_cudnn_deterministic() or _is_deterministic(),
        _internals._get_cudnn_enabled(),
        _internals._get_fp32_precision_getter("cuda", "conv") == "tf32",
    )


class ConvolutionBackward(Operator):
    name = "convolution_backward"

    def kernel(self, keyset: object, *arguments: Any) -> Any:
        with _as_plain_tensors():
            dy, x, w = arguments[:3]
            key = (
                _layer_key(x, w, dy),
                _geometry_key(arguments[4:10]),
                *arguments[10],
                _current_flags(),
            )
            return self.dispatch(key, keyset, arguments, 3)

    def prepare(self, *arguments: Any) -> Backward:
        dy, x, w = arguments[:3]
        flags = Flags(*_current_flags())
        return Backward(dy, x, w, Geometry(*arguments[4:10]), flags, arguments[10])


class MatrixProduct(Operator):
    name = "mm"
    dimensions = 2

    def kernel(self, keyset: object, *arguments: Any) -> Any:
        with _as_plain_tensors():
            a, b = arguments
            at_a, at_b = a.data_ptr(), b.data_ptr()
            modes = (_threads(), (at_a | at_b) & 3, _is_deterministic())
            key = (a.shape, a.stride(), a.dtype, b.shape, b.stride(), b.dtype, modes)
            # Products are so short that dispatch() would add a tenth to a known one.
            route = self.routes.get(key)
            if not isinstance(route, Product):
                return self.dispatch(key, keyset, arguments, 2)
            ledger.routed[self.name] += 1
            return route.multiply(at_a, at_b)

    def prepare(self, *arguments: Any) -> Product:
        a, b = arguments
        return Product(a, b, self.dimensions)


class BatchedProduct(MatrixProduct):
    name = "bmm"
    dimensions = 3
