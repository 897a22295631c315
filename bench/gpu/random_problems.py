"""Seeded random problems of every kind. Run alone, it prints them."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence

# Less work than this is over long before it could be judged.
LEAST_OPERATIONS, MOST_OPERATIONS = 1e8, 5e10
MOST_ELEMENTS = 1 << 26
TYPES = ("fp16", "bf16", "fp16", "bf16", "fp32", "fp32,tf32")


def _pick(source: random.Random, count: int) -> int:
    """Only random() gives the same sequence in every version of Python."""
    return int(source.random() * count)


def _log_uniform(source: random.Random, most: int) -> int:
    return int((most + 1) ** source.random())


def _channels(source: random.Random) -> tuple[int, int, int]:
    """Groups, and the inputs and outputs of one. A sixth are depthwise and a sixth grouped."""
    kind = _pick(source, 6)
    if kind == 0:
        return _log_uniform(source, 2048), 1, 1
    groups = 1 + _log_uniform(source, 63) if kind == 1 else 1
    return groups, _log_uniform(source, 2048 // groups), _log_uniform(source, 2048 // groups)


def _geometry(source: random.Random) -> str | None:
    """Half keep their size by padding, and half are not padded. None if it is out of bounds."""
    rank, batch, padded = 1 + _pick(source, 3), _log_uniform(source, 32), _pick(source, 2)
    groups, inputs, outputs = _channels(source)
    size = [_log_uniform(source, 512) for _ in range(rank)]
    taps, stride, dilation = ([1 + _pick(source, most) for _ in size] for most in (11, 4, 4))
    pad = [padded * (f // 2) * d for f, d in zip(taps, dilation, strict=True)]
    axes = zip(size, pad, taps, dilation, stride, strict=True)
    out = [max((i + 2 * p - (f - 1) * d - 1) // s + 1, 0) for i, p, f, d, s in axes]
    weights = groups * inputs * outputs * math.prod(taps)
    activations = batch * groups * max(inputs * math.prod(size), outputs * math.prod(out))
    operations = 2 * weights * batch * math.prod(out)
    if max(weights, activations) > MOST_ELEMENTS:
        return None
    if not LEAST_OPERATIONS <= operations <= MOST_OPERATIONS:
        return None
    i, f, s, d, p = ("x".join(map(str, values)) for values in (size, taps, stride, dilation, pad))
    return f"n{batch},c{groups * inputs},{i},k{groups * outputs},f{f},s{s},d{d},p{p},g{groups}"


def draw(seed: int, types: Sequence[str] = TYPES) -> str:
    source = random.Random(seed)
    while not (geometry := _geometry(source)):
        continue
    choices = (("fwd", "bwd-data", "bwd-weights"), ("nchw", "nhwc"), types)
    return ",".join([geometry, *(words[_pick(source, len(words))] for words in choices)])


if __name__ == "__main__":
    print("\n".join(map(draw, range(200))))
