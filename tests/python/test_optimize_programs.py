"""Random programs give under optimize() what they give in stock PyTorch."""

import random
from contextlib import suppress

import cliffless
import pytest
import torch
from cliffless._torch.fusion import epilogue, prologue, tables
from helpers import on_each_device
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

pytestmark = pytest.mark.usefixtures("fusing_all_sizes")


class Stop(Exception):
    pass


class Program(nn.Module):
    """Each step takes the latest value, and seldom keeps it: only what is let go can be fused."""

    def __init__(self, steps, seed):
        super().__init__()
        self.steps, self.seed = steps, seed

    def forward(self, x, kept):
        self.random, self.kept = random.Random(self.seed), kept
        self.generator, self.weights = torch.Generator().manual_seed(self.seed), []
        for step, keeps in self.steps:
            if keeps:
                kept.append(x)
            x = step(self, x)
        return x

    def draw(self, x, *shape, scale=1.0, mean=0.0):
        self.weights.append((torch.randn(shape, generator=self.generator) * scale + mean).to(x))
        return self.weights[-1]

    def pick(self, *choices):
        return self.random.choice(choices)

    def like(self, x):
        return self.pick(*[each for each in self.kept if each.shape == x.shape] or [x])

    def by_channel(self, x, images=1, **spread):
        return self.draw(x, images, x.shape[1], *[1] * (x.dim() - 2), **spread)


def convolve(p, x, padding=None):
    rank, taps = x.dim() - 2, p.pick(1, 3, 3)
    w = p.draw(x, 8, x.shape[1], *[taps] * rank, scale=(x.shape[1] * taps**rank) ** -0.5)
    bias = p.pick(None, p.draw(x, 8))
    padding = taps // 2 if padding is None else padding
    return getattr(functional, f"conv{rank}d")(x, w, bias, padding=padding)


def convolve_transposed(p, x):
    rank = x.dim() - 2
    w = p.draw(x, x.shape[1], 8, *[3] * rank, scale=(x.shape[1] * 3**rank) ** -0.5)
    return getattr(functional, f"conv_transpose{rank}d")(x, w, p.draw(x, 8), padding=1)


def pad(p, x):
    amounts = p.pick([1, 1], [2, 0], [0, 1]) * (x.dim() - 2)
    return convolve(p, functional.pad(x, amounts, p.pick("constant", "replicate", "reflect")), 0)


def upsample(p, x):
    if x.numel() > 4000:
        return x
    return functional.interpolate(x, scale_factor=2, mode=p.pick("nearest", "nearest-exact"))


def join(p, x):
    return x if x.numel() > 4000 else torch.cat([p.like(x), x], p.pick(1, 2))


def group_norm(p, x):
    channels = x.shape[1]
    weight, bias = p.pick((None, None), (p.draw(x, channels), p.draw(x, channels)))
    return functional.group_norm(x, p.pick(1, 2), weight, bias)


def batch_norm(p, x):
    mean, variance, weight, bias = (p.draw(x, x.shape[1], scale=0.1, mean=1) for _ in range(4))
    return functional.batch_norm(x, mean, variance.abs(), weight, bias, p.pick(False, False, True))


def snake(p, x):
    alpha = p.by_channel(x, scale=0.1, mean=1)
    return x + alpha.reciprocal() * torch.sin(alpha * x).pow(2)


def rms_norm(p, x):
    axis = p.pick(1, -1, 2)
    spread = (x**2).mean(axis, keepdim=True) + 1e-3
    return p.pick(
        lambda: x * spread.rsqrt(), lambda: x / spread.sqrt(), lambda: x * spread.sqrt()
    )()


def activate(p, x):
    function = p.pick(functional.silu, functional.relu, functional.leaky_relu, functional.relu6)
    return function(x, inplace=p.pick(False, True))


def view(p, x):
    return p.pick(
        lambda: x.reshape(*x.shape[:-1], -1),
        lambda: x.transpose(-1, 2),
        lambda: x[:, :, 1:] if x.shape[2] > 5 else x[:],
        lambda: x.flatten(2).mT.contiguous().mT.reshape(x.shape) + x,  # as attention leaves it
        x.contiguous,
        x.detach,
    )()


def overwrite(p, x):
    """Something that x may still be waiting to read."""
    target = p.pick(*p.kept, *p.weights[-3:], x)
    p.pick(
        lambda: target.mul_(0.5),
        lambda: target[0].add_(1),
        lambda: target.__setitem__((..., 0), 0.25),
        lambda: torch.neg(target, out=target),
        lambda: target.data.mul_(-1),
        lambda: torch._foreach_mul_([target], 1.5),
        lambda: torch.ops.aten.mul_(target, -1),
        lambda: functional.relu(target, inplace=True),
    )()
    return x


def add_in_place(p, x):
    other = p.like(x)
    x += other.clone() if other.is_set_to(x) or p.pick(0, 1) else other * 1.5
    return x


def survive_error(p, x):
    with suppress(RuntimeError):
        return p.pick(
            lambda: functional.group_norm(x, 7),
            lambda: x + p.draw(x, 97),
            lambda: torch.conv2d(x, p.draw(x, 8, 3, 3, 3)),
            lambda: functional.pad(x, [99, 99] * (x.dim() - 2), "reflect"),
        )()
    return x


def fail(p, x):
    if p.pick(*range(4)):
        return x
    p.kept.append(x)
    raise Stop


def on_side_stream(p, x):
    if not x.is_cuda:
        return x
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    p.kept.append(x)  # else its memory could be used again too soon
    side.wait_stream(main)
    with torch.cuda.stream(side):
        torch.cuda._sleep(100_000)
        y = functional.silu(convolve(p, x))
    main.wait_stream(side)
    p.kept += [y, *p.weights[-2:]]
    return y


STEPS = [
    *[convolve, activate, lambda p, x: x + p.like(x)] * 3,
    *(convolve_transposed, pad, upsample, join, group_norm, batch_norm, snake, view, overwrite),
    *[lambda p, x: convolve(p, upsample(p, x))] * 2,
    *(rms_norm, overwrite, add_in_place, survive_error, fail, on_side_stream),
    lambda p, x: functional.instance_norm(x),
    lambda p, x: functional.normalize(x, dim=1) * 3,
    lambda p, x: x * p.by_channel(x, p.pick(1, len(x))),
    lambda p, x: x + p.by_channel(x, p.pick(1, len(x))),
    lambda p, x: x * p.draw(x, len(x), 1, *x.shape[2:]),
    lambda p, x: x / p.pick(1, 2.0, -0.5),
    lambda p, x: p.pick(0, 0.5) + x,
    lambda p, x: x * torch.sigmoid(x),
    lambda p, x: functional.gelu(x),
    lambda p, x: functional.dropout(x, training=False),
    lambda p, x: x - x.mean(),
    lambda p, x: p.like(x),
]


def outcome(program, x):
    kept = [x := x.clone()]
    with suppress(Stop):
        kept.append(program(x, kept))
    return kept


def sharing(tensors):
    places = [each.untyped_storage().data_ptr() for each in tensors]
    return [places.index(each) for each in places]


@on_each_device
@settings(max_examples=400)
@given(
    steps=st.lists(
        st.tuples(st.sampled_from(STEPS), st.sampled_from([False, False, True])),
        min_size=4,
        max_size=14,
    ),
    seed=st.integers(0, 1000),
    shape=st.sampled_from([(2, 8, 20), (1, 8, 9, 10), (2, 8, 6, 8), (1, 8, 6, 6, 7)]),
    turned=st.booleans(),
    mode=st.sampled_from([torch.no_grad, torch.inference_mode]),
)
def test_program(device, steps, seed, shape, turned, mode):
    program = Program(steps, seed)
    x = torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(device)
    if turned and len(shape) > 3:
        x = x.movedim(1, -1).contiguous().movedim(-1, 1)
    with mode(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(prologue, "LARGE_NORM_BYTES", seed % 2 << 30)
        patch.setitem(tables.SUMMED_NORM_BYTES, x.device.type, seed // 2 % 2 << 30)
        patch.setattr(epilogue, "TURNS_FOR_NORMS", {x.device.type} if seed // 4 % 2 else set())
        expected, exact = outcome(program, x), outcome(program, x.double())
        actual = outcome(cliffless.optimize(program), x)
    assert len(actual) == len(expected)
    for ours, theirs, true in zip(actual, expected, exact, strict=True):
        assert type(ours) is torch.Tensor
        assert (ours.stride(), ours.is_inference()) == (theirs.stride(), theirs.is_inference())
        # Some sums cancel, and a norm of equal values magnifies PyTorch's own rounding.
        assert min((ours - each).norm() for each in (theirs, true)) <= 2e-4 * theirs.norm() + 1e-3
    assert sharing(actual) == sharing(expected)
