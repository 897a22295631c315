"""Looks at any library's array through DLPack, without copying it."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from math import prod
from typing import Any, Protocol

_DEVICES = {1: "cpu", 2: "cuda", 3: "cpu"}  # 3 is pinned host memory
_TYPES = {(2, 32): "fp32", (2, 16): "fp16", (4, 16): "bf16"}
_LEGACY_DEFAULT_STREAM = 1
_READ_ONLY = 1


class SupportsDLPack(Protocol):
    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p * 2),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass
class View:
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    dtype: str
    device: str
    writable: bool
    capsule: object  # keeps the memory alive

    @property
    def element_bytes(self) -> int:
        return 4 if self.dtype == "fp32" else 2

    def extent(self) -> range:
        """The addresses from its first byte to its last."""
        if 0 in self.shape:
            return range(0)
        reaches = [(n - 1) * s for n, s in zip(self.shape, self.strides, strict=True)]
        low, high = sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches) + 1
        return range(*(self.address + end * self.element_bytes for end in (low, high)))

    def overlaps(self, other: View) -> bool:
        own, others = self.extent(), other.extent()
        return own.start < others.stop and others.start < own.stop


def _export(array: SupportsDLPack, device: str) -> object:
    stream = {"stream": _LEGACY_DEFAULT_STREAM} if device == "cuda" else {}
    try:
        return array.__dlpack__(max_version=(1, 0), **stream)
    except TypeError:  # the producer predates versions
        return array.__dlpack__(**stream)


def view(name: str, array: SupportsDLPack) -> View:
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"{name} must be an array that supports DLPack, not {type(array).__name__}")
    kind, index = array.__dlpack_device__()
    device = _DEVICES.get(int(kind))
    if not device:
        raise ValueError(f"{name} is neither in host memory nor on a CUDA device")
    capsule = _export(array, device)
    label = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, label)
    versioned = _Versioned.from_address(pointer) if label == b"dltensor_versioned" else None
    tensor = versioned.tensor if versioned else _Tensor.from_address(pointer)
    dtype = _TYPES.get((tensor.code, tensor.bits))
    if not dtype or tensor.lanes != 1:
        raise TypeError(f"{name} must be float32, float16 or bfloat16")
    shape = tuple(tensor.shape[: tensor.ndim])
    dense = tuple(prod(shape[i + 1 :]) for i in range(len(shape)))
    return View(
        address=tensor.data + tensor.byte_offset,
        shape=shape,
        strides=tuple(tensor.strides[: tensor.ndim]) if tensor.strides else dense,
        dtype=dtype,
        device=f"cuda:{index}" if device == "cuda" else device,
        writable=not (versioned and versioned.flags & _READ_ONLY),
        capsule=capsule,
    )
