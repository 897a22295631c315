"""A workload's distinct convolutions, as the library reads them."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any


def ask(program: Path, *arguments: str, lines: str = "") -> list[Any]:
    answer = subprocess.check_output(
        [program.absolute(), *arguments, "--json"], input=lines, text=True
    )
    return list(map(json.loads, answer.splitlines()))


def card_of(program: Path) -> str:
    devices = ask(program, "info")[0]["devices"]
    return str(next(each["model"] for each in devices if each["name"].startswith("cuda")))


@dataclass(frozen=True)
class Problem:
    text: str
    count: int
    batch: int
    in_channels: int
    out_channels: int
    groups: int
    input: list[int]
    output: list[int]
    filter: list[int]
    stride: list[int]
    dilation: list[int]
    pad_before: list[int]
    pad_after: list[int]
    output_padding: list[int]
    transposed: bool
    direction: str
    dtype: str
    math: str
    layout: str

    @property
    def x_shape(self) -> tuple[int, ...]:
        return (self.batch, self.in_channels, *self.input)

    @property
    def y_shape(self) -> tuple[int, ...]:
        return (self.batch, self.out_channels, *self.output)

    @property
    def w_shape(self) -> tuple[int, ...]:
        outer, inner = (self.out_channels, self.in_channels)[:: -1 if self.transposed else 1]
        return (outer, inner // self.groups, *self.filter)

    @property
    def geometry(self) -> tuple[list[int], list[int], list[int], bool, list[int], int]:
        """The last arguments of torch.convolution."""
        if self.pad_before != self.pad_after:
            raise ValueError(f"PyTorch cannot pad unevenly, as {self.text} does")
        sizes = (self.stride, self.pad_before, self.dilation)
        return (*sizes, self.transposed, self.output_padding, self.groups)

    @property
    def gradients(self) -> list[bool]:
        """The mask of PyTorch's convolution_backward."""
        return [self.direction == "bwd-data", self.direction == "bwd-weights", False]


def read_problems(program: Path, *arguments: str, lines: Sequence[str] = ()) -> list[Problem]:
    """The arguments are those of `cliffless list`, and `lines` its standard input."""
    rows = ask(program, "list", *arguments, lines="\n".join(lines))
    return [Problem(row["problem"], row["count"], **row["convolution"]) for row in rows]


@cache
def error_bound(program: Path, dtype: str, math: str) -> float:
    small = ("c2,4,k2,f1", "--device", "cpu", "--time", "1e-6")
    return float(ask(program, "run", *small, "--dtype", dtype, "--math", math)[0]["error_bound"])
