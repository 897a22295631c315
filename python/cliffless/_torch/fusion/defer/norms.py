"""Group, instance and batch norms, and normalize() over channels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

from torch import Tensor
from torch.nn import functional

from ..graph import Form, Kind, Node, Norm, Unfusable
from . import admit


def _norm(
    kind: Kind, name: str, x: Node, form: Form, norm: Norm, replay: Callable[..., Tensor]
) -> Node:
    if type(norm.epsilon) is not float or not 1e-15 < norm.epsilon < 1e15:
        raise Unfusable("epsilon is out of range")
    return Node(kind, name, form, [x], replay, norm, (norm.weight, norm.bias, *norm.running))


def _group_norm(
    input: Any, num_groups: Any, weight: Any = None, bias: Any = None, eps: Any = 1e-5
) -> Node:
    x = admit.source(input)
    if (
        type(num_groups) is not int
        or num_groups < 1
        or x.form.shape[1] % num_groups
        or prod(x.form.shape[2:]) == 1
    ):
        raise Unfusable
    form = admit.laid_out(
        x.form, x.form.shape, x.form.device.type == "cpu" and admit.suggested_layout(x.form)
    )
    norm = Norm(eps, num_groups, *admit.parameters(x.form, weight, bias))
    replay = partial(
        functional.group_norm, num_groups=num_groups, weight=weight, bias=bias, eps=eps
    )
    return _norm(Kind.GROUP_NORM, "group_norm", x, form, norm, replay)


def _instance_norm(
    input: Any,
    running_mean: Any = None,
    running_var: Any = None,
    weight: Any = None,
    bias: Any = None,
    use_input_stats: Any = True,
    momentum: Any = 0.1,
    eps: Any = 1e-5,
) -> Node:
    x = admit.source(input)
    if running_mean is not None or running_var is not None or not use_input_stats:
        raise Unfusable("it has running statistics")
    if prod(x.form.shape[2:]) == 1:
        raise Unfusable
    norm = Norm(eps, x.form.shape[1], *admit.parameters(x.form, weight, bias))
    replay = partial(functional.instance_norm, weight=weight, bias=bias, eps=eps)
    return _norm(
        Kind.GROUP_NORM,
        "instance_norm",
        x,
        admit.laid_out(x.form, x.form.shape, False),
        norm,
        replay,
    )


def _batch_norm(
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: Any = False,
    momentum: Any = 0.1,
    eps: Any = 1e-5,
) -> Node:
    x = admit.source(input)
    if training or running_mean is None or running_var is None:
        raise Unfusable("it is in training mode")
    admit.parameters(x.form, running_mean, running_var, weight, bias)
    norm = Norm(eps, 1, weight, bias, (running_mean, running_var))
    form = admit.laid_out(x.form, x.form.shape, admit.layout(x))
    return _norm(
        Kind.BATCH_NORM,
        "batch_norm",
        x,
        form,
        norm,
        lambda value: functional.batch_norm(
            value, running_mean, running_var, weight, bias, eps=eps
        ),
    )


def _normalize(input: Any, p: Any = 2.0, dim: Any = 1, eps: Any = 1e-12, out: Any = None) -> Node:
    x = admit.dense(input)
    if p != 2 or dim not in (1, 1 - len(x.form.shape)) or out is not None:
        raise Unfusable
    return _norm(
        Kind.UNIT_NORM, "normalize", x, x.form, Norm(eps), partial(functional.normalize, eps=eps)
    )


HANDLERS: admit.Handlers = {
    functional.group_norm: _group_norm,
    functional.instance_norm: _instance_norm,
    functional.batch_norm: _batch_norm,
    functional.normalize: _normalize,
}
