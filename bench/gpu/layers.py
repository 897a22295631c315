"""A workload's layers as tensors on the GPU, each runnable by cuDNN and by Cliffless."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from cliffless import _native
from problems import Problem

Call = Callable[[], torch.Tensor]

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


@dataclass(frozen=True)
class Variant:
    """How Cliffless is called."""

    name: str
    find: _native.Find
    packed: bool = False
    bias: bool = False


class Layer:
    """One distinct problem. Each of its `count` lines has weights of its own."""

    def __init__(self, problem: Problem, count: int) -> None:
        self.problem, self.count = problem, count
        self.dtype = DTYPES[problem.dtype]
        w_shape, y_shape = problem.w_shape, problem.y_shape
        self.x = self._random(problem.x_shape, 1)
        self.y = self._random(y_shape, (math.prod(y_shape) / problem.out_channels) ** -0.25)
        self.weights = [self._random(w_shape, math.prod(w_shape[1:]) ** -0.5) for _ in range(count)]
        self.bias = torch.zeros(problem.out_channels, dtype=self.dtype, device="cuda")

    def _random(self, shape: tuple[int, ...], scale: float) -> torch.Tensor:
        last = self.problem.layout == "nhwc"
        stored = (shape[0], *shape[2:], shape[1]) if last else shape
        tensor = torch.empty(stored, dtype=self.dtype, device="cuda").normal_(std=scale)
        return tensor.movedim(-1, 1) if last else tensor

    def _peer(self, x: torch.Tensor, y: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        mask, geometry = self.problem.gradients, self.problem.geometry
        if not any(mask):
            return torch.convolution(x, w, None, *geometry)
        gradients = torch.ops.aten.convolution_backward(y, x, w, None, *geometry, mask)
        gradient: torch.Tensor = gradients[mask.index(True)]
        return gradient

    def peer_calls(self) -> list[Call]:
        return [partial(self._peer, self.x, self.y, w) for w in self.weights]

    def exact(self) -> torch.Tensor:
        """What the first call should give, in float64."""
        return self._peer(*(each.double() for each in (self.x, self.y, self.weights[0])))

    def plan(self, device: _native.Device, variant: Variant) -> _native.Plan:
        fused = variant.bias and self.problem.direction == "fwd"
        problem = _native.Problem(self.problem.text + ",bias" * fused)
        return _native.Plan(device, problem, variant.find, variant.packed)

    def _own(self, plan: _native.Plan, w: torch.Tensor) -> torch.Tensor:
        like = {"bwd-data": self.x, "bwd-weights": w}.get(self.problem.direction, self.y)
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
