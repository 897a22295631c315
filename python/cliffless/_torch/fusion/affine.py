"""Products and sums that do not vary over pixels, gathered into one scale and one shift."""

from __future__ import annotations

from collections.abc import Sequence
from math import isclose, prod

import torch
from torch import Tensor

from .graph import Kind, Node

Term = Tensor | float
STEPS = (Kind.MULTIPLY, Kind.SHIFT)


def is_idle(node: Node) -> bool:
    """As multiplying by 1 and adding 0 are."""
    neutral = 1 if node.kind == Kind.MULTIPLY else 0
    return node.kind == Kind.VIEW or (node.kind in STEPS and _is(node.detail, neutral))


def as_table(term: Term) -> Term:
    """A tensor becomes float32, with a row for each image or one for all."""
    return term.flatten(1).float() if isinstance(term, Tensor) else term


def _is(term: Term, number: int) -> bool:
    return not isinstance(term, Tensor) and term == number


def gather(steps: Sequence[Node], scale: Term = 1, shift: Term = 0) -> tuple[Term, Term]:
    """`steps` are listed from the last to be applied."""
    for step in reversed(steps):
        term = as_table(step.detail)
        if step.kind == Kind.SHIFT:
            shift = term if _is(shift, 0) else shift + term
        else:
            scale = term if _is(scale, 1) else scale * term
            shift = 0 if _is(shift, 0) else shift * term
    return scale, shift


def as_weight(steps: Sequence[Node], number: float) -> Tensor | None:
    """The one tensor that the steps multiply by, if their numbers cancel with this one."""
    tensors = [step.detail for step in steps if isinstance(step.detail, Tensor)]
    number *= prod(step.detail for step in steps if not isinstance(step.detail, Tensor))
    is_plain = all(step.kind is Kind.MULTIPLY for step in steps) and isclose(number, 1)
    return tensors[0] if is_plain and len(tensors) == 1 and tensors[0].is_contiguous() else None


def filled(term: Term, neutral: int, shape: Sequence[int], device: torch.device) -> Tensor | None:
    """Dense, or None if the term does nothing."""
    if isinstance(term, Tensor):
        return (term if term.shape == shape else term.expand(shape)).contiguous()
    return None if term == neutral else torch.full(shape, term, dtype=torch.float32, device=device)


def snake_table(node: Node) -> Tensor:
    channels = node.form.shape[1]
    return torch.cat([each.flatten(1).expand(1, channels) for each in node.detail]).float()
