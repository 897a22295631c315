"""Random layers against PyTorch: float64 for the values, the same type for the layouts."""

from functools import partial

import torch
from helpers import error_of, on_each_device, routed
from hypothesis import assume, given, settings
from hypothesis import strategies as st

BOUNDS = {torch.float32: 1e-5, torch.float16: 1e-3, torch.bfloat16: 5e-3}
ARRANGEMENTS = {
    "dense": lambda t: t,
    "channels last": lambda t: t.movedim(1, -1).contiguous().movedim(-1, 1),
    "sliced": lambda t: t.repeat_interleave(2, -1)[..., ::2],
    "offset": lambda t: torch.cat([t.new_zeros(1), t.flatten()])[1:].view(t.shape),
    "broadcast": lambda t: t[:1].expand(t.shape),
}


@st.composite
def layers(draw):
    rank = draw(st.integers(1, 3))

    def each_axis(low, high):
        return draw(st.lists(st.integers(low, high), min_size=rank, max_size=rank))

    groups, transposed = draw(st.sampled_from([1, 1, 2, 5])), draw(st.booleans())
    inputs, outputs = (draw(st.sampled_from([1, 2, 3, 8, 16])) for _ in range(2))
    filters, stride, dilation = each_axis(1, 3), each_axis(1, 3), each_axis(1, 2)
    padding, size = each_axis(0, 2), each_axis(5, 12 if rank < 3 else 6)
    extra = [draw(st.integers(0, step - 1)) if transposed else 0 for step in stride]
    channels = (inputs * groups, outputs) if transposed else (outputs * groups, inputs)
    shapes = [(draw(st.integers(1, 3)), inputs * groups, *size), (*channels, *filters)]
    shapes += [(outputs * groups,)] * draw(st.booleans())
    return shapes, (stride, padding, dilation, transposed, extra, groups)


def passes(geometry, dy, x, w, bias=None):
    y = torch.convolution(x, w, bias, *geometry)
    mask = [True, True, bias is not None]
    gradients = torch.ops.aten.convolution_backward(dy, x, w, [y.shape[1]], *geometry, mask)
    return [y, *gradients[: sum(mask)]]


def telling_strides(tensor):
    return [step for size, step in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


@on_each_device
@settings(max_examples=200)
@given(
    layer=layers(),
    dtype=st.sampled_from(list(BOUNDS)),
    arrangements=st.tuples(*[st.sampled_from(list(ARRANGEMENTS))] * 3),
)
def test_every_pass_matches_pytorch(device, layer, dtype, arrangements):
    shapes, geometry = layer
    torch.manual_seed(0)
    # A positive mean keeps a result of a few elements from cancelling to nothing.
    tensors = [(torch.randn(shape) + 1).to(device, dtype) for shape in shapes]
    y = torch.convolution(*(t.double().cpu() for t in tensors[:2]), None, *geometry)
    assume(y.numel() > 0)
    tensors.insert(0, (torch.randn(y.shape) + 1).to(device, dtype))
    for i, name in enumerate(arrangements):
        tensors[i] = ARRANGEMENTS[name](tensors[i])
    run = partial(passes, geometry)
    exact = run(*(t.double().cpu().contiguous() for t in tensors))
    stock = run(*tensors)
    with routed():
        ours = run(*tensors)
    for actual, expected, like in zip(ours, exact, stock, strict=True):
        assert (actual.dtype, actual.device) == (like.dtype, like.device)
        assert telling_strides(actual) == telling_strides(like)
        assert error_of(actual, expected) <= BOUNDS[dtype]
