"""What optimize() fuses, and what keeps working around it."""

import copy
import io
import itertools
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import cliffless
import pytest
import torch
from cliffless._torch import ledger
from cliffless._torch.fusion import epilogue, graph, launch, prologue, scope, tables
from cliffless._torch.fusion.defer import admit
from helpers import error_of, needs_gpu, needs_torchscript, on_each_device
from torch import nn
from torch.nn import functional


@pytest.fixture(autouse=True)
def inference(fusing_all_sizes, monkeypatch):
    monkeypatch.setattr(prologue, "LARGE_NORM_BYTES", 0)
    with torch.no_grad():
        yield


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.conv = nn.GroupNorm(4, 16), nn.Conv2d(16, 16, 3, padding=1)

    def forward(self, x):
        return x + self.conv(functional.silu(self.norm(x)))


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(Block(), nn.Upsample(scale_factor=2), nn.Conv2d(16, 3, 3))

    def decode(self, x):
        return self.layers(x)

    forward = decode


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


BLOCK = "group_norm, silu, conv2d, add"


def fusions():
    return cliffless.stats()["fused"]


def decoder_and_result(device="cpu"):
    model, x = Decoder().to(device), torch.randn(2, 16, 12, 12, device=device)
    return model, x, model(x)


def assert_fused(actual, expected):
    assert type(actual) is torch.Tensor
    assert error_of(actual, expected) < 1e-5
    assert BLOCK in fusions()


def causal(x, t):
    joined = torch.cat([x[:, :, :2].clone(), x], 2)
    return torch.conv3d(functional.pad(joined, (1, 1, 1, 1, 0, 0)), t.filter3)


def causal_by_frames(x, t):
    """As after a 2-D layer, which takes the frames as images."""
    x = x.transpose(1, 2).contiguous().transpose(1, 2)
    return torch.conv3d(torch.cat([x[:, :, -2:].clone(), x], 2), t.filter3)


def rms(x, t):
    return functional.silu(functional.normalize(x.float()).to(x.dtype) * 4 * t.by_channel3 + 0)


def turned_rms(x, t):
    x = x.movedim(1, -1)
    return (x * torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def snake(x, t):
    x = x.reshape(*x.shape[:2], -1)
    x = x + (t.alpha + 1e-9).reciprocal() * torch.sin(t.alpha * x).pow(2)
    return torch.conv1d(x.reshape(x.shape), t.filter1, t.bias, padding=1)


def bottleneck(x, t):
    y = functional.batch_norm(x, t.bias, t.bias.abs() + 1, t.bias, t.bias)
    y += x
    return y.relu_()


def after_attention(x, t):
    """Its result has channels last, and an odd stride for the one image."""
    turned = x.flatten(2).mT.contiguous().mT.reshape(x.shape)
    return (turned + torch.conv2d(x, t.filter2, None, 1, 1)) / 2


def widened_norm(x, t):
    y = functional.group_norm(x.float(), 4, t.bias.float(), t.bias.float())
    return torch.conv2d(y.to(x.dtype), t.filter2)


SEQUENCES = {
    "conv2d, add, div": (2, after_attention),
    "group_norm, conv2d": (2, widened_norm),
    "group_norm, silu, conv2d, add, div": (
        2,
        lambda x, t: (
            (
                x
                + torch.conv2d(
                    functional.silu(functional.group_norm(x, 4)), t.filter2, t.bias, 1, 1
                )
            )
            / 2
        ),
    ),
    "group_norm, silu, pad, conv3d": (
        3,
        lambda x, t: torch.conv3d(
            functional.pad(
                functional.silu(functional.group_norm(x, 2, t.bias, t.bias)),
                (1, 1, 1, 1, 2, 0),
                "replicate",
            ),
            t.filter3,
        ),
    ),
    "upsample, conv2d": (
        2,
        lambda x, t: torch.conv2d(functional.interpolate(x, scale_factor=2), t.filter2, None, 1, 1),
    ),
    "cat, conv2d, leaky": (
        2,
        lambda x, t: functional.leaky_relu(torch.conv2d(torch.cat(x.chunk(2, 1), 1), t.filter2)),
    ),
    "conv2d, add, silu": (2, lambda x, t: functional.silu(torch.conv2d(x, t.filter2) + t.time)),
    "leaky, conv_transpose1d": (
        1,
        lambda x, t: torch.conv_transpose1d(functional.leaky_relu(x, 0.1), t.filter1, t.bias, 2),
    ),
    "cat, pad, conv3d": (3, causal),
    "cat, conv3d": (3, causal_by_frames),
    "normalize, mul, mul, add, silu": (3, rms),
    "rms_norm": (3, turned_rms),
    "snake, view, conv1d": (1, snake),
    "batch_norm, add, relu": (2, bottleneck),
}


class Operands(nn.Module):
    def __init__(self):
        super().__init__()
        for rank in (1, 2, 3):
            self.register_buffer(f"filter{rank}", torch.randn(16, 16, *[3] * rank) / 10)
        self.register_buffer("bias", torch.randn(16))
        self.register_buffer("time", torch.randn(1, 16, 1, 1))
        self.register_buffer("by_channel3", torch.randn(16, 1, 1, 1))
        self.register_buffer("alpha", torch.rand(1, 16, 1) + 0.5)


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", SEQUENCES)
def test_sequence_is_one_call_and_as_close_to_float32_as_stock(device, dtype, name):
    rank, function = SEQUENCES[name]
    operands = Operands().to(device, dtype)
    x = (torch.randn(1, 16, *[10] * rank) * torch.logspace(-1, 1, 10) + 1).to(device, dtype)
    exact = function(x.float(), copy.deepcopy(operands).float())
    stock = function(x, operands)
    ours = cliffless.optimize(Function(function))(x, operands)
    assert [re.sub("cast, |, cast", "", each) for each in fusions()] == [name]
    assert (ours.dtype, ours.stride()) == (stock.dtype, stock.stride())
    bound = 1.5 if "upsample" in name else 1.1  # there, a folded filter is rounded too
    assert error_of(ours, exact) <= bound * error_of(stock, exact) + 2e-6


@on_each_device
def test_any_part_of_the_model_gains_until_it_is_restored(device):
    model, x, expected = decoder_and_result(device)
    names, attributes = list(model.state_dict()), dir(model)
    assert cliffless.optimize(model) is model
    assert list(model.state_dict()) == names
    assert_fused(model.decode(x), expected)
    cliffless.reset_stats()
    assert cliffless.restore(model) is model
    assert torch.equal(model(x), expected)
    assert (fusions(), cliffless.stats()["routed"], dir(model)) == ({}, 0, attributes)


def test_routing_ends_with_the_call():
    model, x, _ = decoder_and_result()
    cliffless.optimize(model)(x)
    cliffless.reset_stats()
    Decoder()(x)
    assert (cliffless.is_enabled(), cliffless.stats()["routed"]) == (False, 0)


def test_only_modules_are_taken():
    with pytest.raises(TypeError, match="not a builtin_function_or_method"):
        cliffless.optimize(torch.relu)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_is_optimized_and_has_its_own_weights(clone):
    model, x, expected = decoder_and_result()
    twin = clone(cliffless.optimize(model))
    model.layers[2].weight.zero_()
    del model
    assert_fused(twin(x), expected)


def test_weights_are_read_at_each_call():
    model, x, _ = decoder_and_result()
    twin = copy.deepcopy(model)
    cliffless.optimize(model)(x)
    for each in (model, twin):
        for parameter in each.parameters():
            parameter.data.mul_(1.5)  # as a LoRA merge does, without a new version
    assert_fused(model(x), twin(x))
    assert error_of(model.bfloat16()(x.bfloat16()), twin(x)) < 2e-2


def test_weights_may_be_freed_and_overwritten_straight_after_their_layer():
    def offloaded(x, stored):
        weight = stored.clone()
        y = torch.conv2d(functional.silu(x), weight)
        weight.untyped_storage().resize_(0)
        return y.relu()

    x, stored = torch.randn(1, 16, 9, 9), torch.randn(8, 16, 3, 3)
    assert error_of(cliffless.optimize(Function(offloaded))(x, stored), offloaded(x, stored)) < 1e-5


def test_weights_may_be_moved_straight_after_their_layer():
    class Offloaded(nn.Conv2d):
        def forward(self, x):
            self.weight.data = stored.clone()
            y = super().forward(functional.silu(x))
            self.weight.data = torch.empty(0)
            return y.relu()

    x, stored, model = torch.randn(1, 16, 9, 9), torch.randn(8, 16, 3, 3), Offloaded(16, 8, 3)
    expected = model(x)
    assert error_of(cliffless.optimize(model)(x), expected) < 1e-5


def test_hooks_get_ordinary_tensors_and_may_change_them():
    model, x, _ = decoder_and_result()
    seen = []

    def after(_, inputs, output):
        seen.extend((type(each), each.is_contiguous()) for each in (*inputs, output))
        return output * 2

    model.layers[0].conv.register_forward_hook(after)
    model.layers[2].register_forward_pre_hook(lambda _, inputs: after(_, inputs, inputs[0]))
    expected = model(x)
    assert error_of(cliffless.optimize(model)(x), expected) < 1e-5
    assert seen == [(torch.Tensor, True)] * 8


@on_each_device
def test_threads_share_a_model(device):
    model, x, _ = decoder_and_result(device)
    inputs = [x + i for i in range(24)]
    expected = list(map(model, inputs))
    with ThreadPoolExecutor(3) as pool:
        actual = list(pool.map(torch.no_grad()(cliffless.optimize(model)), inputs))
    for ours, theirs in zip(actual, expected, strict=True):
        assert_fused(ours, theirs)


def test_another_thread_may_read_what_is_pending():
    def hand_over(x):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(torch.sum, functional.silu(x), 1).result()

    x = torch.randn(1, 4, 5, 5)
    assert torch.equal(cliffless.optimize(Function(hand_over))(x), hand_over(x))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@needs_torchscript
def test_torchscript_inside_gets_values():
    @torch.jit.script
    def gate(x):
        x.mul_(2)
        return x.tanh()

    def program(x):
        y = functional.silu(x)
        z = functional.relu(y)
        return torch.stack([gate(y), y, z])

    x = torch.randn(1, 4, 5, 5)
    assert torch.equal(cliffless.optimize(Function(program))(x), program(x))


def test_gradients_are_right_and_unfused():
    model, x, _ = decoder_and_result()
    with torch.enable_grad():
        expected = torch.autograd.grad(model(x).square().sum(), model.parameters())
        actual = torch.autograd.grad(
            cliffless.optimize(model)(x).square().sum(), model.parameters()
        )
    assert max(map(error_of, actual, expected)) < 1e-4
    assert (fusions(), cliffless.stats()["unfused"]) == ({}, {"all calls: gradients are on": 1})
    assert cliffless.stats()["routed"] > 0


@on_each_device
def test_autocast_keeps_its_types(device):
    model, x, exact = decoder_and_result(device)
    with torch.autocast(device, torch.bfloat16):
        stock, ours = model(x), cliffless.optimize(model)(x)
    assert ours.dtype == stock.dtype
    assert error_of(ours, exact) < 1.3 * error_of(stock, exact)


def test_torch_compile_traces_an_optimized_model():
    model, x, expected = decoder_and_result()
    compiled = torch.compile(cliffless.optimize(model), backend="eager", fullgraph=True)
    assert error_of(compiled(x), expected) < 1e-5


def wrap_part(model, **options):
    model.layers[2] = torch.compile(model.layers[2], **options)


def compile_forward(model, **options):
    model.layers[2].forward = torch.compile(model.layers[2].forward, **options)


def compile_in_place(model, **options):
    model.layers[2].compile(**options)


@pytest.mark.parametrize("is_later", [False, True])
@pytest.mark.parametrize("compile_part", [wrap_part, compile_forward, compile_in_place])
def test_a_compiled_part_gets_ordinary_tensors(compile_part, is_later):
    def backend(graph, inputs):
        graphs.append(graph)
        return graph.forward

    torch._dynamo.reset()
    model, x, _ = decoder_and_result()
    model.layers[2], graphs = Function(lambda x: x.tanh() + 1), []
    expected = model(x)
    if is_later:
        cliffless.optimize(model)
    compile_part(model, backend=backend, fullgraph=True)
    if not is_later:
        cliffless.optimize(model)
    for _ in range(2):
        assert_fused(model(x), expected)
    assert len(graphs) == 1


@needs_gpu
def test_cuda_graph_replays_with_new_inputs():
    model, x, expected = decoder_and_result("cuda")
    static, graph = torch.zeros_like(x), torch.cuda.CUDAGraph()
    cliffless.optimize(model)(static)
    cliffless.reset_stats()
    with torch.cuda.graph(graph):
        y = model(static)
    static.copy_(x)
    graph.replay()
    assert_fused(y, expected)


@needs_gpu
@pytest.mark.parametrize("width", [16, 13])
def test_slices_are_cloned_bit_for_bit(width):
    bits = torch.randint(-(2**15), 2**15, (2, 3, 4, 5, width), dtype=torch.int16, device="cuda")
    for x in (bits[:, :, -2:], bits.transpose(1, 2)[:, 1:], bits[..., 8:], bits[..., ::2]):
        ours = cliffless.optimize(Function(lambda x: x.clone()))(x.view(torch.bfloat16))
        assert ours.stride() == x.clone().stride()
        assert torch.equal(ours.view(torch.int16), x)


def test_a_residual_is_overwritten_only_if_nothing_else_can_read_it():
    def program(x, w, kept):
        h = torch.conv2d(x, w).relu()
        if kept is not None:
            kept.append(h[0])
        return h + torch.conv2d(torch.conv2d(h, w), w)

    x, w, ours, theirs = torch.randn(1, 8, 9, 9), torch.randn(8, 8, 1, 1), [], []
    model, expected = cliffless.optimize(Function(program)), program(x, w, theirs)
    assert error_of(model(x, w, None), expected) < 1e-5
    assert error_of(model(x, w, ours), expected) < 1e-5
    assert error_of(ours[0], theirs[0]) < 1e-5


@on_each_device
def test_layers_after_upsampling_keep_channels_last_to_themselves(device):
    up = nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(16, 16, 3)).to(device)
    first, second = Block().to(device), Block().to(device)

    def decode(x):
        kept = up(x)
        y = second(first(kept))
        return y, kept.mul_(2)

    x = torch.randn(1, 16, 9, 9, device=device)
    results = decode(x), cliffless.optimize(Function(decode))(x)
    for expected, actual in zip(*results, strict=True):
        assert actual.stride() == expected.stride() and error_of(actual, expected) < 1e-5
    problems = [line.problem for line in ledger.lines.values() if line.calls]
    assert sum("y=4096:1:256:16" in each for each in problems) == 2


@on_each_device
@pytest.mark.parametrize(("least_bytes", "turned", "summed"), [(0, 2, 2), (1 << 20, 0, 0)])
def test_a_large_norm_has_its_input_made_with_channels_last_and_with_statistics(
    device, least_bytes, turned, summed, monkeypatch
):
    monkeypatch.setitem(tables.SUMMED_NORM_BYTES, device, least_bytes)
    monkeypatch.setattr(epilogue, "TURNS_FOR_NORMS", {device})
    encoder = nn.Sequential(nn.Conv2d(3, 16, 3), Block(), Block()).to(device)
    x = torch.randn(2, 3, 18, 18, device=device)
    expected, actual = encoder(x), cliffless.optimize(encoder)(x)
    assert actual.stride() == expected.stride()
    assert_fused(actual, expected)
    problems = [line.problem for line in ledger.lines.values() for _ in range(line.calls)]
    assert sum("y=nhwc" in each for each in problems) == turned
    assert sum("stats=" in each for each in problems) == summed
    assert sum("tables" in each for each in problems) == 2 - summed


@on_each_device
@pytest.mark.parametrize("given", [(), ("weight",), ("bias",), ("weight", "bias")])
@pytest.mark.parametrize("refuses", [False, True])
def test_a_norm_gets_the_statistics_of_its_own_input(device, given, refuses, monkeypatch):
    def program(x, w, **parameters):
        y = torch.conv2d(x, w, padding=1) + x
        return torch.conv2d(functional.group_norm(y, 2, eps=0.5, **parameters).relu(), w)

    def launch_without_residual(text, *tensors, **forms):
        if "residual" in text:
            raise graph.Unfusable
        return launch.launch(text, *tensors, **forms)

    monkeypatch.setitem(tables.SUMMED_NORM_BYTES, device, 0)
    if refuses:
        monkeypatch.setattr(epilogue, "launch", launch_without_residual)
    x, w = torch.randn(3, 8, 8, 8, device=device) + 3, torch.randn(8, 8, 3, 3, device=device) / 9
    parameters = {name: torch.randn(8, device=device) for name in given}
    model = Function(lambda *inputs: program(*inputs, **parameters))
    expected = model(x, w)
    assert error_of(cliffless.optimize(model)(x, w), expected) < 1e-5
    assert (
        sum(line.calls for line in ledger.lines.values() if "stats=2" in line.problem)
        == 1 - refuses
    )


def test_errors_are_pytorchs_own():
    model, x = Decoder(), torch.randn(1, 12, 9, 9)
    with pytest.raises(RuntimeError) as stock:
        model(x)
    with pytest.raises(RuntimeError) as ours:
        cliffless.optimize(model)(x)
    assert str(ours.value) == str(stock.value)


def test_report_says_what_was_fused_and_why_not():
    def program(x, w):
        y = torch.conv2d(functional.pad(x.relu(), [1] * 4, "circular"), w)
        return y.relu()

    cliffless.optimize(Function(program))(torch.randn(1, 4, 8, 8), torch.randn(4, 4, 3, 3))
    cliffless.report(text := io.StringIO())
    assert "1 times fused: conv2d, relu\n" in text.getvalue()
    assert "1 times not fused: pad: its padding is circular\n" in text.getvalue()


@on_each_device
@pytest.mark.parametrize(
    ("pace", "find", "stops"),
    [(1e-12, "estimate", False), (1.0, "estimate", True), (1e-12, "reproducible", True)],
)
def test_the_hosts_speed_decides_whether_watching_stops(device, pace, find, stops, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(admit, "is_large", lambda *_: True)
    monkeypatch.setenv("CLIFFLESS_FIND", find)
    monkeypatch.setattr(scope, "perf_counter", itertools.count(0, pace).__next__)
    model, x, expected = decoder_and_result(device)
    cliffless.optimize(model)
    for _ in range(3):
        assert error_of(model(x), expected) < 1e-5
    assert any("longer than fusing" in each for each in cliffless.stats()["unfused"]) == stops


def test_small_calls_stop_being_watched(monkeypatch):
    monkeypatch.undo()
    model, x, expected = decoder_and_result()
    cliffless.optimize(model)
    for _ in range(3):
        assert error_of(model(x), expected) < 1e-5
    assert any("longer than fusing saves" in each for each in cliffless.stats()["unfused"])
