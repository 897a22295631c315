"""The C library, through ctypes. Problems travel as problem strings, buffers as addresses."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Mapping
from ctypes import byref, c_char_p, c_double, c_int, c_size_t, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import Any

_library = ctypes.CDLL(str(Path(__file__).with_name("libcliffless_python.so")))
for _name in ("clf_version", "clf_last_error"):
    getattr(_library, _name).restype = c_char_p
for _name in ("clf_plan_workspace_size", "clf_plan_packed_size"):
    getattr(_library, _name).restype = c_size_t
_library.clf_plan_pack.argtypes = [c_void_p, c_void_p, c_size_t, c_void_p, c_void_p]

# Takes plan, x, w, dy, bias, out, workspace and stream, and gives a status for check().
run_plan: Callable[..., int] = _library.clf_python_run
_library.clf_python_run.argtypes = [c_void_p] * 8

_INVALID_ARGUMENT, _OUT_OF_MEMORY = 1, 3
_PACKED_WEIGHTS = 1
_CONV_BYTES = 1024  # the library accepts a description with spare zeros at its end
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
        kinds = {_INVALID_ARGUMENT: ValueError, _OUT_OF_MEMORY: MemoryError}
        raise kinds.get(status, ClifflessError)(_library.clf_last_error().decode(errors="replace"))


def _struct(**fields: Any) -> Callable[..., Any]:
    """Declares the first fields of a struct that starts with its own size."""
    kind = type("Struct", (ctypes.Structure,), {"_fields_": [("size", c_size_t), *fields.items()]})
    return lambda **values: kind(size=ctypes.sizeof(kind), **values)


_Allocate = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_size_t, c_void_p)
_allocator = _struct(allocate=_Allocate)
_device_desc = _struct(name=c_char_p, threads=c_int, parallel_for=c_void_p, data=c_void_p)
_device_info = _struct(name=c_char_p, model=c_char_p, architecture=c_char_p)
_plan_options = _struct(flags=c_int, max_workspace=c_size_t, find=c_int)
_plan_info = _struct(solver=c_char_p)
_trial = _struct(time_budget=c_double, first_seconds=c_double, seconds=c_double)
_run_args = _struct(
    **dict.fromkeys(("x", "w", "packed_w", "dy", "bias", "residual", "out", "workspace"), c_void_p),
    workspace_bytes=c_size_t,
    stream=c_void_p,
)


def version() -> str:
    return str(_library.clf_version().decode())


def has_cuda() -> bool:
    return bool(_library.clf_python_has_cuda())


def database_path() -> str:
    path = ctypes.create_string_buffer(_TEXT_BYTES)
    check(_library.clf_database_path(0, path, c_size_t(_TEXT_BYTES)))
    return os.fsdecode(path.value)


class Device:
    """Stays open until the process ends."""

    def __init__(self, name: str, threads: int = 0, torch_parallel_for: int | None = None) -> None:
        desc = _device_desc(name=name.encode(), threads=threads)
        if torch_parallel_for:
            desc.parallel_for = ctypes.cast(_library.clf_python_parallel_for, c_void_p)
            desc.data = torch_parallel_for
        self.handle = c_void_p()
        check(_library.clf_device_open(byref(desc), byref(self.handle)))
        info = _device_info()
        check(_library.clf_device_get_info(self.handle, byref(info)))
        self.description = f"{info.model.decode()}/{info.architecture.decode()}/{threads}"

    def synchronize(self, stream: int | None = None) -> None:
        check(_library.clf_device_synchronize(self.handle, c_void_p(stream)))


class Problem:
    def __init__(self, text: str) -> None:
        self.given_text = text
        self.conv = (c_size_t * (_CONV_BYTES // ctypes.sizeof(c_size_t)))(_CONV_BYTES)
        check(_library.clf_conv_parse(text.encode(), self.conv))

    def __str__(self) -> str:
        text = ctypes.create_string_buffer(_TEXT_BYTES)
        check(_library.clf_conv_format(self.conv, text, c_size_t(_TEXT_BYTES)))
        return text.value.decode()

    def output_size(self) -> tuple[int, ...]:
        sizes = (ctypes.c_int64 * 3)()
        check(_library.clf_conv_output_size(self.conv, sizes))
        return tuple(size for size in sizes if size)

    def run(
        self,
        device: Device,
        addresses: Mapping[str, int | None],
        find: Find = Find.DEFAULT,
        lend: Callable[[int], int | None] | None = None,
    ) -> None:
        """Plans and runs. `lend` gives workspace that outlasts the call, or None if it cannot."""
        allocator = None
        if lend:
            allocator = byref(_allocator(allocate=_Allocate(lambda _, size, __: lend(size))))
        options, args = _plan_options(find=find), _run_args(**addresses)
        check(
            _library.clf_conv_run(device.handle, self.conv, byref(options), byref(args), allocator)
        )


class Plan:
    _destroy = _library.clf_plan_destroy  # the module's names may be gone at exit

    def __init__(self, device: Device, problem: Problem, find: Find, packed: bool = False) -> None:
        self.handle = c_void_p()
        options = _plan_options(flags=_PACKED_WEIGHTS if packed else 0, find=find)
        check(
            _library.clf_plan_create(
                device.handle, problem.conv, byref(options), byref(self.handle)
            )
        )
        self.workspace_bytes: int = _library.clf_plan_workspace_size(self.handle)
        self.packed_bytes: int = _library.clf_plan_packed_size(self.handle)

    def __del__(self) -> None:
        self._destroy(self.handle)

    def pack(self, weights: int, packed: int, stream: int | None) -> None:
        check(_library.clf_plan_pack(self.handle, weights, 0, packed, stream))

    def solver(self) -> str:
        info = _plan_info()
        check(_library.clf_plan_get_info(self.handle, byref(info)))
        return str(info.solver.decode())

    def seconds(self) -> float:
        """Times the plan on buffers of its own."""
        trial = _trial(time_budget=0.01)
        check(_library.clf_plan_try(self.handle, byref(trial)))
        return float(trial.seconds)
