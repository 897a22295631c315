"""A route tells the C kernel what to do with calls that have one key. Planners build them here."""

from __future__ import annotations

import ctypes
import os
import struct
import threading
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._native import Find, Owner, Plan, Problem, function
from . import binding, devices, ledger, system

MOST_ROUTES = 4096

_missed_key = function("clf_torch_missed_key", c_size_t, c_void_p)
_missed_address = function("clf_torch_missed_address", c_size_t, c_int)
_create = function(
    "clf_torch_route_create", c_void_p, c_char_p, c_size_t, c_void_p, c_int, c_void_p
)
_destroy = function("clf_torch_route_destroy", None, c_void_p)
_add_slot = function(
    "clf_torch_route_add_slot", c_int, c_void_p, *[c_int] * 3, c_int64, c_void_p, c_void_p
)
_add_step = function("clf_torch_route_add_step", c_int, *[c_void_p] * 5)
_bind = function("clf_torch_route_bind", c_int, c_void_p, c_char_p, c_int)
_add_result = function("clf_torch_route_add_result", c_int, c_void_p, c_int)
_insert = function("clf_torch_route_insert", None, c_void_p)
_remove = function("clf_torch_route_remove", None, c_void_p)
_is_in_use = function("clf_torch_route_is_in_use", c_int, c_void_p)

_HEAD = struct.Struct("6Q")  # call.h lists these words


class Declined(Exception):
    """The call is left to PyTorch. The message is the reason that stats() gives."""


class Flags(NamedTuple):
    benchmark: bool
    deterministic: bool
    cudnn_enabled: bool
    allow_tf32: bool


class Settings(NamedTuple):
    strict: bool = False
    race: bool = False
    matmul: bool = False
    is_on: bool = True
    is_wary: bool = False  # of devices that the library has not been run on

    def word(self) -> int:
        return sum(each << bit for bit, each in enumerate(self))

    @staticmethod
    def of(key: bytes) -> Settings:
        word = _HEAD.unpack_from(key)[1]
        return Settings(*(bool(word >> bit & 1) for bit in range(len(Settings._fields))))


OFF = Settings(is_on=False)


def missed_key() -> bytes:
    words = c_void_p()
    size = _missed_key(byref(words))
    return ctypes.string_at(words, size)


class Call:
    """The call that the C kernel found no route for. Its key has the last word on settings."""

    def __init__(self, key: bytes, arguments: Sequence[Any], knows_flags: bool) -> None:
        self.key, self.arguments = key, arguments
        _, _, flags, threads, self.frozen_address, self.digest = _HEAD.unpack_from(key)
        self.settings = Settings.of(key)
        self.flags = Flags(*(bool(flags >> bit & 1) for bit in range(4)))
        self.place: torch.device = arguments[0].device
        self.on_gpu = self.place.type == "cuda"
        device = devices.gpu(self.place.index) if self.on_gpu else devices.cpu(threads)
        if not device:
            raise Declined("the device could not be opened")
        if any(isinstance(each, Tensor) and each.device != self.place for each in arguments):
            raise Declined("the tensors differ in type or device")
        self.device, self.find = device, self._find_mode(knows_flags)

    def is_guarded(self) -> bool:
        """Whether the library must prove itself, though the user asked for no race."""
        return self.settings.is_wary and not devices.is_proven(self.place)

    def _find_mode(self, knows_flags: bool) -> Find:
        deterministic = (
            self.flags.deterministic
            if knows_flags
            else torch.are_deterministic_algorithms_enabled()
        )
        if is_reproducible(deterministic):
            return Find.REPRODUCIBLE
        if devices.is_capturing(self.place):
            return Find.ESTIMATE
        return Find.MEASURE if self.flags.benchmark and self.on_gpu else Find.DEFAULT

    def plan(self, text: str, packed: bool = False) -> Plan:
        return Plan(self.device, Problem(text), self.find, packed)

    def is_aligned(self, index: int, alignment: int = 0) -> bool:
        """By default to its elements. Those mapped from a file can start at any byte."""
        return not _missed_address(index) % (alignment or self.arguments[index].element_size())


def is_reproducible(is_deterministic: bool) -> bool:
    """Whether no timing may decide how a result is computed."""
    return is_deterministic or os.environ.get("CLIFFLESS_FIND") == "reproducible"


def without_digest(key: bytes) -> bytes:
    """The key of the calls whose frozen weight is read raw, whatever it holds."""
    return key and key[: _HEAD.size - 8] + bytes(8) + key[_HEAD.size :]


class _Use(IntEnum):
    READ = 0
    UPDATED = 1
    COPIED = 2
    NEW = 3


Slot = int | None  # a tensor of a route, or none


def _added(index: int) -> int:
    if index < 0:
        raise Declined("a tensor has too many dimensions")
    return index


class Route(Owner):
    def __init__(self, call: Call, calls: c_int64, is_packed: bool = False) -> None:
        self.key = call.key if is_packed else without_digest(call.key)
        self.plans: list[Plan] = []
        self.counters, self.updated, self.copied = [calls], set[int](), set[Slot]()
        self._call, self._kept = call, list[object]()
        frugal = call.find if call.find == Find.REPRODUCIBLE else Find.ESTIMATE
        self._handle = _create(self.key, len(self.key), call.device.handle, frugal, byref(calls))
        if not self._handle:
            raise MemoryError
        self.destroy = partial(_destroy, self._handle)

    def _slot(
        self,
        use: _Use,
        argument: int,
        dtype: torch.dtype,
        shape: Sequence[int] = (),
        strides: Sequence[int] = (),
    ) -> int:
        array, code = c_int64 * len(shape), binding.dtype_code(dtype)
        layout = (len(shape), array(*shape), array(*strides))
        return _added(_add_slot(self._handle, use, argument, code, *layout))

    def read(self, index: int, strides: Sequence[int] | None = (1,), alignment: int = 0) -> Slot:
        """An argument, which is copied unless it has those strides and is aligned."""
        tensor = self._call.arguments[index]
        if tensor is None:
            return None
        strides = tensor.stride() if strides is None else strides
        if has_strides(tensor, strides) and self._call.is_aligned(index, alignment):
            return self._slot(_Use.READ, index, tensor.dtype)
        slot = self._slot(_Use.COPIED, index, tensor.dtype, tensor.shape, strides)
        self.copied.add(slot)
        return slot

    def update(self, index: int) -> Slot:
        tensor = self._call.arguments[index]
        if not (tensor.is_contiguous() and self._call.is_aligned(index)):
            raise Declined("running statistics are not dense")
        self.updated.add(index)
        return self._slot(_Use.UPDATED, index, tensor.dtype)

    def new(self, dtype: torch.dtype, shape: Sequence[int], strides: Sequence[int] = (1,)) -> Slot:
        return self._slot(_Use.NEW, 0, dtype, shape, strides)

    def step(self, plan: Plan | str, packed: Tensor | None = None, **roles: Slot) -> None:
        """The roles are the fields of clf_run_args."""
        plan = self._call.plan(plan) if isinstance(plan, str) else plan
        calls = ledger.line_for(self._call.place, plan).counter
        address = None if packed is None else packed.data_ptr()
        _added(_add_step(self._handle, plan.handle, plan.problem.text, address, byref(calls)))
        for role, slot in roles.items():
            if slot is not None:
                _added(_bind(self._handle, role.encode(), slot))
        self.plans.append(plan)
        self.counters.append(calls)
        self._kept.append(packed)

    def giving(self, *results: Slot) -> Route:
        """Completes the route, which lets go of the call's tensors."""
        for slot in results:
            _added(_add_result(self._handle, -1 if slot is None else slot))
        del self._call
        return self


def has_strides(tensor: Tensor, strides: Sequence[int]) -> bool:
    own = zip(tensor.shape, tensor.stride(), strides, strict=True)
    return all(size == 1 or step == wanted for size, step, wanted in own)


# A string is a reason to decline. C has the routes too.
known: dict[bytes, Route | str] = {}
_retired: list[Route] = []
_lock = threading.RLock()
binding.keep_forever((known, _retired))
system.hold_over_forks(_lock)


def forget(keys: Sequence[bytes]) -> None:
    with _lock:
        for key in keys:
            if isinstance(route := known.get(key), Route):
                _retired.append(route)
                _remove(route._handle)
            known.pop(key, None)
        _retired[:] = [route for route in _retired if _is_in_use(route._handle)]


def remember(key: bytes, route: Route | str) -> None:
    with _lock:
        forget([key] if len(known) < MOST_ROUTES else list(known))
        known[key] = route
        if isinstance(route, Route):
            _insert(route._handle)
