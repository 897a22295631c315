"""What has been called but not yet computed. Nodes never change, but for getting their value."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum, auto
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from ..layouts import dense_strides

Sizes = tuple[int, ...]


class Kind(IntEnum):
    VALUE = auto()
    CONVOLUTION = auto()  # its detail is an epilogue.Layer
    GROUP_NORM = auto()  # each norm's is a Norm
    BATCH_NORM = auto()
    UNIT_NORM = auto()  # over channels, to length 1
    RMS_NORM = auto()
    ACTIVATION = auto()  # its word in a problem string
    MULTIPLY = auto()  # these two by a number, or a tensor that does not vary over pixels
    SHIFT = auto()
    FACTOR = auto()  # a tensor that does not vary over channels
    ADD = auto()
    CAST = auto()
    VIEW = auto()  # of the same shape
    PAD = auto()  # the word, and the amounts before and after each axis
    JOIN = auto()  # the dimension
    UPSAMPLE = auto()  # each axis's factor
    SNAKE = auto()  # frequency and amplitude
    SINE = auto()  # the rest only lead to others
    SQUARE = auto()
    SIGMOID = auto()
    MEAN = auto()  # of squares, along that dimension
    ROOT = auto()  # whether it is inverted


class Norm(NamedTuple):
    epsilon: float
    groups: int = 1
    weight: Tensor | None = None
    bias: Tensor | None = None
    running: tuple[Tensor, ...] = ()
    axis: int = 1  # of the channels


class Form(NamedTuple):
    """What a tensor is, but for its values."""

    shape: Sizes
    strides: Sizes
    dtype: torch.dtype
    device: torch.device

    @staticmethod
    def of(tensor: Tensor) -> Form:
        return Form(tensor.shape, tensor.stride(), tensor.dtype, tensor.device)

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize


class Unfusable(Exception):
    """The call runs as it is. The message, if any, is the reason that report() gives."""


class Node:
    """`replay` takes the inputs' values. `operands` are the other tensors that it will read."""

    __slots__ = (
        "__weakref__",
        "detail",
        "form",
        "holder",
        "inputs",
        "is_shared",
        "is_turned",
        "kind",
        "name",
        "next_norm",
        "operands",
        "replay",
        "size",
        "statistics",
        "users",
        "value",
    )

    def __init__(
        self,
        kind: Kind,
        name: str,
        form: Form,
        inputs: Sequence[Node] = (),
        replay: Callable[..., Tensor] | None = None,
        detail: Any = None,
        operands: Sequence[object] = (),
    ) -> None:
        self.kind, self.name, self.form, self.inputs = kind, name, form, inputs
        self.replay, self.detail, self.operands = replay, detail, operands
        self.value: Tensor | None = None
        self.is_shared = kind in (Kind.VALUE, Kind.VIEW)  # its memory, with some other tensor
        self.is_turned = False  # the value has its channels last, though the form has not
        self.next_norm: Norm | None = None  # a large one, while it waits for the value
        self.statistics: Sequence[Tensor] = ()  # for that norm, if a layer has summed them
        self.users: list[weakref.ref[Node]] = []
        self.holder: Callable[[], Any] = type(None)  # gives the tensor that stands in for it
        self.size: int = 1  # at least len(self.graph())
        for each in inputs:
            self.size += each.size
            each.users.append(weakref.ref(self))
            each.is_shared |= kind is Kind.VIEW

    @staticmethod
    def of(value: Tensor) -> Node:
        node = Node(Kind.VALUE, "", Form.of(value))
        node.value = value
        return node

    def become(self, value: Tensor) -> Tensor:
        """Lets go of all that it was made from."""
        self.kind, self.value, self.size = Kind.VALUE, value, 1
        if (strides := value.stride()) != self.form.strides and not self.is_turned:
            self.form = self.form._replace(strides=strides)
        self.inputs, self.operands, self.replay, self.detail = (), (), None, None
        return value

    def is_ready(self) -> bool:
        """Whether the value can be handed out as it is."""
        return self.value is not None and not self.is_turned

    def has_one_reader(self) -> bool:
        """Whether one other node is all that can ever want it."""
        if self.holder() is not None:
            return False
        readers = 0
        for each in self.users:
            readers += (user := each()) is not None and user.value is None
        return readers == 1

    def is_private(self) -> bool:
        return self.value is None and self.has_one_reader()

    def is_same(self, other: Node) -> bool:
        return self is other or (self.value is not None and self.value is other.value)

    def graph(self) -> list[Node]:
        """Itself, and all that it waits on."""
        nodes = [self]
        for node in nodes:
            nodes += {each: None for each in node.inputs if each not in nodes}
        return nodes

    def tensors(self) -> Iterator[Tensor]:
        """All that computing it would read."""
        for node in self.graph():
            yield from (each for each in (node.value, *node.operands) if isinstance(each, Tensor))


class Compute(Protocol):
    """Gives a node's value. Only a convolution may take one that is turned."""

    def __call__(self, node: Node, may_turn: bool = False) -> Tensor: ...


@lru_cache(4096)
def is_dense(shape: Sizes, strides: Sizes) -> bool:
    """With its dimensions in any order."""
    reach = 1
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1 and stride != reach:
            return False
        reach *= size
    return True


@lru_cache(4096)
def is_stored_last(shape: Sizes, strides: Sizes) -> bool | None:
    """Whether channels are last in memory, whatever PyTorch suggests. None for other orders."""
    for channels_last in (False, True):
        steps = zip(shape, strides, dense_strides(shape, channels_last), strict=True)
        if all(size == 1 or own == wanted for size, own, wanted in steps):
            return channels_last
    return None
