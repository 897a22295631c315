"""Packed weights, for models that promise not to change theirs."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .passes import Pass

MOST_SHAPES = 4  # for each weight; further input shapes read it raw


Place = tuple[int, int]


def place_of(weight: Tensor) -> Place:
    """Not its address, which a storage gives up in share_memory_() and resize_()."""
    return id(weight.untyped_storage()), int(weight.storage_offset())


class FrozenWeight:
    def __init__(self, weight: Tensor) -> None:
        self.version = -1
        self.copies: dict[Pass, Tensor] = {}
        # The id may be given to another storage once this one has gone.
        self.forget = weakref.finalize(
            weight.untyped_storage(), weights.pop, place_of(weight), None
        )

    def packed_for(self, step: Pass, weight: Tensor, dense: Callable[[], Tensor]) -> Tensor | None:
        """`dense` gives the weight in the layout that `step` was planned for."""
        version = 0 if weight.is_inference() else weight._version
        if version != self.version:
            self.version, self.copies = version, {}
        packed = self.copies.get(step)
        if packed is None and len(self.copies) < MOST_SHAPES:
            packed = step.new_bytes(step.plan.packed_bytes)
            if packed is not None:
                source = dense()
                step.plan.pack(source.data_ptr(), packed.data_ptr(), step.stream())
                step.device.synchronize(step.stream())  # other streams will read it
                self.copies[step] = packed
        return packed

    def packed_bytes(self) -> int:
        return sum(packed.numel() for packed in self.copies.values())


weights: dict[Place, FrozenWeight] = {}


def packed_bytes() -> int:
    return sum(weight.packed_bytes() for weight in list(weights.values()))


@dataclass
class Frozen:
    """Weights are packed at their first use, so `packed_bytes` grows when the model has run."""

    places: set[Place]

    @property
    def packed_bytes(self) -> int:
        return sum(weights[each].packed_bytes() for each in self.places if each in weights)

    def __repr__(self) -> str:
        return f"<{len(self.places)} frozen weights, {self.packed_bytes / 2**20:.1f} MiB packed>"


def _filters(model: nn.Module) -> Iterator[Tensor]:
    return (each for each in model.parameters() if each.dim() >= 3 and each.data_ptr())


def _rehearse(model: nn.Module, inputs: tuple[object, ...]) -> None:
    """Training would move batch norm's statistics. Some modules merge weights in eval()."""
    training = [each for each in model.modules() if each.training]
    try:
        for each in training:
            each.training = False
        with torch.no_grad():
            model(*inputs)
    finally:
        for each in training:
            each.training = True


def freeze(model: nn.Module, *example_inputs: object) -> Frozen:
    """Promises that the model's weights will not change, so that they are packed only once.

    Call it after moving or converting the model. With example inputs it runs the model once, as
    for inference, so that after `enable()` the result's `packed_bytes` is known at once.
    """
    unfreeze(model)
    for weight in _filters(model):
        if place_of(weight) not in weights:
            weights[place_of(weight)] = FrozenWeight(weight)
    if example_inputs:
        _rehearse(model, example_inputs)
    return Frozen({place_of(weight) for weight in _filters(model)})


def unfreeze(model: nn.Module) -> None:
    """Frees the packed weights. The model's own are read afresh at each call again."""
    for weight in _filters(model):
        if entry := weights.get(place_of(weight)):
            entry.forget()
