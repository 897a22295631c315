"""A workload's layers as tensors on the GPU, each runnable by cuDNN and by Cliffless."""

from __future__ import annotations

import json
import math
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from cliffless import _native

Call = Callable[[], torch.Tensor]

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
ERROR_BOUNDS = {"fp16": 1e-3, "bf16": 5e-3, "tf32": 1e-3, "fp32": 1e-5}  # the first that applies


@dataclass(frozen=True)
class Variant:
    """How Cliffless is called."""

    name: str
    find: _native.Find
    packed: bool = False
    bias: bool = False


def read_workload(program: Path, path: str, overrides: list[str]) -> list[tuple[str, int]]:
    listed = subprocess.check_output(
        [program.resolve(), "list", "--json", *overrides, path], text=True
    )
    return [(row["problem"], row["count"]) for row in map(json.loads, listed.splitlines())]


class Layer:
    """One distinct problem. Each of its `count` lines has weights of its own."""

    def __init__(self, text: str, count: int) -> None:
        self.text, self.count = text, count
        self.words = text.split(",")
        size = [int(part) for part in self.words[2].split("x")]
        self.rank = len(size)
        batch, channels, outputs, groups = (self._numbers(key, 1)[0] for key in "nckg")
        self.dtype = next(DTYPES[word] for word in self.words if word in DTYPES)
        self.error_bound = next(bound for key, bound in ERROR_BOUNDS.items() if key in self.words)
        transposed = "transposed" in self.words
        self.geometry = (
            self._numbers("s", 1),
            self._numbers("p", 0),
            self._numbers("d", 1),
            transposed,
            self._numbers("op", 0),
            groups,
        )
        leading = (channels, outputs // groups) if transposed else (outputs, channels // groups)
        w_shape = (*leading, *self._numbers("f", 1))
        y_shape = (batch, outputs, *_native.Problem(text).output_size())
        self.x = self._random((batch, channels, *size), 1)
        self.y = self._random(y_shape, (math.prod(y_shape) / outputs) ** -0.25)
        self.weights = [self._random(w_shape, math.prod(w_shape[1:]) ** -0.5) for _ in range(count)]
        self.bias = torch.zeros(outputs, dtype=self.dtype, device="cuda")

    def _numbers(self, key: str, default: int) -> list[int]:
        found = (re.fullmatch(rf"{key}([\dx]+)", word) for word in self.words)
        values = next((list(map(int, m[1].split("x"))) for m in found if m), [default])
        return values * self.rank if len(values) == 1 else values

    def _random(self, shape: tuple[int, ...], scale: float) -> torch.Tensor:
        last = "nhwc" in self.words
        stored = (shape[0], *shape[2:], shape[1]) if last else shape
        tensor = torch.empty(stored, dtype=self.dtype, device="cuda").normal_(std=scale)
        return tensor.movedim(-1, 1) if last else tensor

    def _peer(self, w: torch.Tensor) -> torch.Tensor:
        mask = ["bwd-data" in self.words, "bwd-weights" in self.words, False]
        if not any(mask):
            return torch.convolution(self.x, w, None, *self.geometry)
        gradients = torch.ops.aten.convolution_backward(
            self.y, self.x, w, None, *self.geometry, mask
        )
        gradient: torch.Tensor = gradients[mask.index(True)]
        return gradient

    def peer_calls(self) -> list[Call]:
        return [partial(self._peer, w) for w in self.weights]

    def plan(self, device: _native.Device, variant: Variant) -> _native.Plan:
        fused = variant.bias and not any(word.startswith("bwd") for word in self.words)
        problem = _native.Problem(self.text + ",bias" * fused)
        return _native.Plan(device, problem, variant.find, variant.packed)

    def _own(self, plan: _native.Plan, w: torch.Tensor) -> torch.Tensor:
        like = self.x if "bwd-data" in self.words else w if "bwd-weights" in self.words else self.y
        out = torch.empty_like(like)
        workspace = torch.empty(plan.workspace_bytes, dtype=torch.uint8, device="cuda")
        addresses = (t.data_ptr() for t in (self.x, w, self.y, self.bias, out, workspace))
        stream = torch.cuda.current_stream().cuda_stream
        _native.check(_native.run_plan(plan.handle, *addresses, stream))
        return out

    def own_calls(self, plan: _native.Plan) -> list[Call]:
        weights = self.weights
        if plan.packed_bytes:
            weights = [self.x.new_empty(plan.packed_bytes, dtype=torch.uint8) for _ in weights]
            for raw, packed in zip(self.weights, weights, strict=True):
                plan.pack(raw.data_ptr(), packed.data_ptr(), None)
        return [partial(self._own, plan, w) for w in weights]
