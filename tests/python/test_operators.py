"""Norms, upsampling, pooling and padding: exact values, with PyTorch's layouts and errors."""

import copy
from functools import partial
from pathlib import Path

import cliffless
import pytest
import torch
import torch.nn.functional as F
from cliffless._torch import catalogue
from helpers import assert_same, error_of, needs_gpu, on_each_device, python, routed
from torch import nn

BOUNDS = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}
aten = torch.ops.aten


@pytest.fixture(autouse=True)
def route_everything(monkeypatch):
    """So that what only GPUs route is tested without one."""
    monkeypatch.setattr(catalogue, "is_slower_on_cpus", lambda _: False)


def batch_norm(rank, **options):
    return getattr(nn, f"BatchNorm{rank}d")(12, **options)


def named(kind, rank, *arguments, **options):
    return getattr(nn, f"{kind}{rank}d")(*arguments, **options)


# Each makes a layer of that rank, and names an operator that must be routed.
LAYERS = {
    "group": (lambda _: nn.GroupNorm(3, 12), "group_norm"),
    "plain group": (lambda _: nn.GroupNorm(1, 12, 1e-3, affine=False), "group_norm"),
    "batch": (batch_norm, "batch_norm"),
    "batch, averaging": (partial(batch_norm, momentum=None), "batch_norm"),
    "plain batch": (partial(batch_norm, affine=False, track_running_stats=False), "batch_norm"),
    "batch, inference": (lambda rank: batch_norm(rank).eval(), "batch_norm"),
    "instance": (lambda r: named("InstanceNorm", r, 12, 1e-5, 0.3, True, True), "batch_norm"),
    "plain instance": (lambda rank: named("InstanceNorm", rank, 12), "batch_norm"),
    "nearest": (lambda _: nn.Upsample(scale_factor=2), "nearest"),
    "exact": (lambda _: nn.Upsample(scale_factor=3, mode="nearest-exact"), "nearest_exact"),
    "pool": (lambda rank: named("MaxPool", rank, 3, 2, 1, ceil_mode=True), "max_pool"),
    "dilated pool": (lambda rank: named("MaxPool", rank, 2, dilation=2), "max_pool"),
    "constant": (lambda r: named("ConstantPad", r, (2, 1, 0, 3, 2, 0)[: 2 * r], -1.5), "pad"),
    "reflect": (lambda rank: named("ReflectionPad", rank, (2, 1, 0, 3, 1, 1)[: 2 * rank]), "pad"),
    "replicate": (
        lambda rank: named("ReplicationPad", rank, (2, 1, 0, 3, 2, 0)[: 2 * rank]),
        "pad",
    ),
}


def with_channels_last(tensor):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def two_steps(layer, x, dy):
    """The result, every gradient and the running statistics."""
    layer, x = copy.deepcopy(layer), x.detach().requires_grad_()
    layer(x * 2)
    y = layer(x)
    dy = torch.empty_like(y).copy_(dy[: y.numel()].view(y.shape))
    return y, *torch.autograd.grad(y, [x, *layer.parameters()], dy), *layer.buffers()


@on_each_device
@pytest.mark.parametrize("dtype", BOUNDS)
@pytest.mark.parametrize("name", LAYERS)
def test_layers_match_pytorch(device, dtype, name):
    make, operator = LAYERS[name]
    for size, arrange in [
        ((37,), torch.clone),
        ((9, 14), torch.clone),
        ((9, 14), with_channels_last),
        ((5, 6, 7), torch.clone),
        ((5, 6, 7), with_channels_last),
    ]:
        layer = make(len(size))
        for each in (*layer.parameters(), *layer.buffers()):
            if each.is_floating_point():
                each.data.uniform_(0.5, 2)
        x, dy = arrange(torch.randn(3, 12, *size) + 0.5), torch.randn(2**18).to(dtype)
        given = (layer.to(device, dtype), x.to(device, dtype), dy.to(device))
        exact = two_steps(*(copy.deepcopy(each).to("cpu", torch.float64) for each in given))
        stock = two_steps(*given)
        cliffless.reset_stats()
        with cliffless.enable():
            ours = two_steps(*given)
        is_turned = stock[0].is_contiguous() != x.is_contiguous()  # as by padding on a GPU
        assert is_turned or any(operator in each for each in cliffless.stats()["operators"]), size
        for actual, expected, like in zip(ours, exact, stock, strict=True):
            assert (actual.dtype, actual.stride()) == (like.dtype, like.stride()), size
            assert error_of(actual, expected) <= BOUNDS[dtype], size


@on_each_device
@pytest.mark.parametrize("parameter_type", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(4, 6), (4, 6, 1, 1), (1, 6, 5, 1), (4, 1, 3, 3), (2, 6, 3, 3)])
def test_saved_statistics_and_ambiguous_strides_are_pytorchs(device, parameter_type, shape):
    channels = shape[1]
    parameters = [torch.rand(channels, device=device).to(parameter_type) + 1 for _ in range(4)]
    for arrange in (torch.clone, with_channels_last):
        x = arrange(torch.randn(shape, device=device).bfloat16())
        calls = [partial(aten.native_batch_norm, x, *parameters, t, 0, 1e-5) for t in (True, False)]
        if device == "cpu" or (parameter_type == x.dtype and x.is_contiguous()):
            sizes = (shape[0], channels, x[0, 0].numel(), 1)
            calls.append(partial(aten.native_group_norm, x, *parameters[:2], *sizes, 1e-5))
        for call in calls:
            ours, theirs = assert_same(call, 1e-2)
            assert [each.stride() for each in ours] == [each.stride() for each in theirs]


@on_each_device
def test_pytorchs_own_samples(device):
    pytest.importorskip("expecttest", reason="PyTorch's samples need it")
    program = Path(__file__).with_name("opinfo_samples.py")
    operators = python(program, device, "float32", "bfloat16", "float16").stdout
    for kind in ("convolution", "group_norm", "batch_norm", "pool3d_with_indices"):
        assert f"{kind}_backward" in operators
    assert all(kind in operators for kind in ("reflection_pad2d", "constant_pad"))


def small_net(device):
    return nn.Sequential(
        *(nn.ReflectionPad2d(1), nn.Conv2d(3, 8, 3, bias=False), nn.BatchNorm2d(8), nn.Tanh()),
        *(nn.MaxPool2d(2), nn.GroupNorm(2, 8), nn.Tanh(), nn.Upsample(scale_factor=2)),
        *(nn.InstanceNorm2d(8, affine=True), nn.Conv2d(8, 2, 3)),
    ).to(device)


@on_each_device
def test_second_derivatives(device):
    net, x = small_net(device), torch.randn(2, 3, 12, 12, device=device, requires_grad=True)

    def run():
        (dx,) = torch.autograd.grad(net(x).square().sum(), x, create_graph=True)
        return dx, *torch.autograd.grad(dx.square().sum(), list(net.parameters()))

    assert_same(run, 2e-4)


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast(device, dtype):
    net, x = small_net(device), torch.randn(4, 3, 16, 16, device=device)

    def run():
        with torch.autocast(device, dtype):
            y = net(x)
        return y, *torch.autograd.grad(y.square().sum(), list(net[5:].parameters()))

    assert_same(run, 3 * BOUNDS[dtype])


@on_each_device
@pytest.mark.parametrize("first", [cliffless.enable, cliffless.disable])
def test_either_may_take_over_between_forward_and_backward(device, first):
    net, x = small_net(device), torch.randn(2, 3, 12, 12, device=device, requires_grad=True)
    (expected,) = torch.autograd.grad(net(x).square().sum(), x)
    with first():
        loss = net(x).square().sum()
    with cliffless.disable() if first is cliffless.enable else cliffless.enable():
        assert error_of(torch.autograd.grad(loss, x)[0], expected) < 1e-4


@on_each_device
@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compiled(device, backend):
    net, x = small_net(device), torch.randn(2, 3, 12, 12, device=device, requires_grad=True)
    expected = copy.deepcopy(net)(x)
    with routed():
        y = torch.compile(net, backend=backend, fullgraph=True)(x)
        (dx,) = torch.autograd.grad(y.square().sum(), x)
    assert error_of(y, expected) < 1e-4
    assert error_of(dx, torch.autograd.grad(expected.square().sum(), x)[0]) < 1e-4


@needs_gpu
def test_a_cuda_graph_of_a_training_step():
    net, x = small_net("cuda"), torch.randn(2, 3, 14, 18, device="cuda")
    twin, graph = copy.deepcopy(net), torch.cuda.CUDAGraph()
    with routed(), torch.cuda.graph(graph):
        net(x).square().sum().backward()
    for _ in range(2):
        x.normal_()
        graph.replay()
        twin.zero_grad()
        twin(x).square().sum().backward()
    assert error_of(net[1].weight.grad, twin[1].weight.grad) < 1e-4
    assert error_of(net[2].running_var, twin[2].running_var) < 1e-5


@on_each_device
def test_a_race_updates_running_statistics_once(device, monkeypatch, tmp_path):
    monkeypatch.setenv("CLIFFLESS_DB", str(tmp_path))
    norm, x = nn.BatchNorm1d(5).to(device), torch.randn(3, 5, 11, device=device)
    with cliffless.enable(race=True):
        norm(x)
    assert len(list(tmp_path.glob("races/*"))) == 1
    assert error_of(norm.running_mean, x.mean((0, 2)) / 10) < 1e-5


@on_each_device
@pytest.mark.parametrize(
    "call",
    [
        lambda x: torch.group_norm(x, 3),
        lambda x: aten.native_group_norm(x, None, None, 2, 4, 25, 3, 1e-5),
        lambda x: torch.group_norm(x, 2, x.new_ones(5)),
        lambda x: torch.group_norm(x, 2, x.new_ones(4).half()),
        lambda x: torch.batch_norm(x, None, None, None, None, False, 0.1, 1e-5, True),
        lambda x: F.batch_norm(x.cpu(), *torch.ones(2, 4).double()),  # a GPU takes these
        lambda x: F.max_pool2d(x, 6),
        lambda x: F.max_pool2d(x, 2, padding=2),
        lambda x: F.max_pool2d(x, 2, stride=0),
        lambda x: F.max_pool2d(x, 2, padding=-1),
        lambda x: F.max_pool2d(x, 2, dilation=0),
        lambda x: F.max_pool2d(x, (2, 2, 2)),
        lambda x: F.interpolate(x, size=0),
        lambda x: F.pad(x, (5, 0, 0, 0), "reflect"),
        lambda x: F.pad(x, (-6, 0, -6, 0), "replicate"),
    ],
)
def test_invalid_arguments_raise_pytorchs_own_errors(device, call):
    x = torch.ones(2, 4, 5, 5, device=device)
    with pytest.raises((RuntimeError, ValueError)) as stock:
        call(x)
    with cliffless.enable(), pytest.raises(stock.type) as ours:
        call(x)
    assert str(ours.value) == str(stock.value)
