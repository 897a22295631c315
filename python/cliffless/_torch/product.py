"""A small or skinny float32 matrix product on the CPU."""

import torch
from torch import Tensor

from .._native import Problem
from .._text import product_text
from .passes import Declined, Pass, find_mode

SKINNY = 16  # rows or columns
SMALL = 128**3  # multiply-adds


class Product:
    def __init__(self, a: Tensor, b: Tensor, dimensions: int) -> None:
        if not a.dim() == b.dim() == dimensions or b.shape[:-1] != (*a.shape[:-2], a.shape[-1]):
            raise ValueError("the shapes do not match")
        if not a.dtype == b.dtype == torch.float32 or a.numel() == 0 or b.numel() == 0:
            raise Declined("the product is empty or not float32")
        if (a.data_ptr() | b.data_ptr()) & 3:
            raise Declined("a matrix is not aligned to its elements")
        batch, rows, depth, columns = sizes = (1, *a.shape, b.shape[-1])[-4:]
        if min(rows, columns) > SKINNY and rows * depth * columns > SMALL:
            raise Declined("the product is neither small nor skinny")
        strides = (rows * columns, columns, 1)
        described = product_text(sizes, (0, *a.stride())[-3:], (0, *b.stride())[-3:], strides)
        if not described:
            raise Declined("the product's strides fit no convolution")
        text, self.a_is_weights = described
        self.shape, self.strides = (batch, rows, columns)[-dimensions:], strides[-dimensions:]
        find = find_mode(a.device, False, torch.are_deterministic_algorithms_enabled())
        self.passes = [Pass(Problem(text), a, find)]

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        return self.multiply(a.data_ptr(), b.data_ptr())

    def multiply(self, a: int, b: int) -> Tensor:
        """Takes addresses."""
        step = self.passes[0]
        x, w = (b, a) if self.a_is_weights else (a, b)
        c = step.new_tensor(self.shape, self.strides)
        step.run(x, w, 0, 0, c.data_ptr())
        return c
