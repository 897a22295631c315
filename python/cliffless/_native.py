"""The C library, through ctypes. Problems travel as problem strings, buffers as addresses."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable
from ctypes import byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from enum import IntEnum
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

_NAME = "cliffless_python.dll" if sys.platform == "win32" else "libcliffless_python.so"
_library = ctypes.CDLL(str(Path(__file__).with_name(_NAME)))


def function(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    found = getattr(_library, name)
    found.restype, found.argtypes = result, arguments
    return found  # type: ignore[no-any-return]


_version = function("clf_version", c_char_p)
_last_error = function("clf_last_error", c_char_p)
_database_path = function("clf_database_path", c_int, c_int, c_char_p, c_size_t)
_has_cuda = function("clf_python_has_cuda", c_int)
_open = function("clf_python_open", c_int, c_char_p, c_int, c_void_p, c_void_p)
_model = function("clf_python_model", c_char_p, c_void_p)
_architecture = function("clf_python_architecture", c_char_p, c_void_p)
_bytes_per_second = function("clf_python_bytes_per_second", c_double, c_void_p)
_synchronize = function("clf_device_synchronize", c_int, c_void_p, c_void_p)
_format = function("clf_python_format", c_int, c_char_p, c_char_p, c_size_t)
_output_size = function("clf_python_output_size", c_int, c_char_p, c_void_p)
_run_once = function("clf_python_run_once", c_int, c_void_p, c_char_p, *[c_void_p] * 4)
_plan = function("clf_python_plan", c_int, c_void_p, c_char_p, c_int, c_int, c_void_p)
_destroy_plan = function("clf_plan_destroy", None, c_void_p)
_workspace_size = function("clf_plan_workspace_size", c_size_t, c_void_p)
_packed_size = function("clf_plan_packed_size", c_size_t, c_void_p)
_pack = function("clf_plan_pack", c_int, c_void_p, c_void_p, c_size_t, c_void_p, c_void_p)
_solver = function("clf_python_solver", c_char_p, c_void_p)
_estimate = function("clf_python_estimate", c_double, c_void_p)
_time = function("clf_python_time", c_int, c_void_p, c_void_p)

# Takes plan, x, w, dy, bias, out, workspace and stream, and gives a status for check().
run_plan: Callable[..., int] = function("clf_python_run", c_int, *[c_void_p] * 8)

INVALID_ARGUMENT, OUT_OF_MEMORY = 1, 3
_TEXT_BYTES = 4096


class Find(IntEnum):
    DEFAULT = 0
    ESTIMATE = 1
    MEASURE = 2
    REPRODUCIBLE = 4


class ClifflessError(RuntimeError):
    """A device is missing or failed, or nothing on it can serve a valid request."""


def check(status: int) -> None:
    if status:
        kinds = {INVALID_ARGUMENT: ValueError, OUT_OF_MEMORY: MemoryError}
        raise kinds.get(status, ClifflessError)(_last_error().decode(errors="replace"))


def version() -> str:
    return str(_version().decode())


def has_cuda() -> bool:
    return bool(_has_cuda())


def database_path() -> str:
    path = ctypes.create_string_buffer(_TEXT_BYTES)
    check(_database_path(0, path, _TEXT_BYTES))
    return os.fsdecode(path.value)


class Owner:
    """Calls `destroy` when it goes. No Python runs then, which Ctrl-C could interrupt."""

    destroy: Callable[[], object] = object
    __del__ = property(attrgetter("destroy"))


class Device:
    """Stays open until the process ends."""

    def __init__(self, name: str, threads: int = 0, torch_parallel_for: int | None = None) -> None:
        self.name, self.threads, self.handle = name, threads, c_void_p()
        check(_open(name.encode(), threads, torch_parallel_for, byref(self.handle)))
        self.model: str = _model(self.handle).decode()
        self.architecture: str = _architecture(self.handle).decode()
        self.bytes_per_second: float = _bytes_per_second(self.handle)
        self.description = f"{self.model}/{self.architecture}/{threads}"

    def synchronize(self, stream: int | None = None) -> None:
        check(_synchronize(self.handle, stream))


class Problem:
    def __init__(self, text: str) -> None:
        self.text = text.encode()

    def __str__(self) -> str:
        """As the library spells it."""
        text = ctypes.create_string_buffer(_TEXT_BYTES)
        check(_format(self.text, text, _TEXT_BYTES))
        return text.value.decode()

    def output_size(self) -> tuple[int, ...]:
        sizes = (c_int64 * 3)()
        check(_output_size(self.text, sizes))
        return tuple(size for size in sizes if size)

    def run(self, device: Device, *, x: int, w: int, out: int, bias: int | None = None) -> None:
        check(_run_once(device.handle, self.text, x, w, bias, out))


class Plan(Owner):
    def __init__(self, device: Device, problem: Problem, find: Find, packed: bool = False) -> None:
        self.device, self.problem, self.handle = device, problem, c_void_p()
        self.destroy = partial(_destroy_plan, self.handle)
        check(_plan(device.handle, problem.text, find, packed, byref(self.handle)))
        self.workspace_bytes: int = _workspace_size(self.handle)
        self.packed_bytes: int = _packed_size(self.handle)

    def pack(self, weights: int, packed: int, stream: int | None) -> None:
        check(_pack(self.handle, weights, 0, packed, stream))

    def solver(self) -> str:
        return str(_solver(self.handle).decode())

    def estimated_seconds(self) -> float:
        return float(_estimate(self.handle))

    def seconds(self) -> float:
        """Times the plan on buffers of its own."""
        seconds = c_double()
        check(_time(self.handle, byref(seconds)))
        return seconds.value
