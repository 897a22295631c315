"""compare() and peak_memory(). Times are printed, and never judged."""

import copy
import gc
import io
from concurrent.futures import ThreadPoolExecutor

import cliffless
import pytest
import torch
from cliffless._torch.comparison.page import difference
from cliffless._torch.fusion.entry import is_optimized
from helpers import on_each_device
from torch import nn

MIB = 2**20


@pytest.fixture(autouse=True)
def few_calls(monkeypatch):
    monkeypatch.setattr("cliffless._torch.comparison.trial.MOST_CALLS", 3)


def compared(*arguments, **keywords):
    """The table's cells by row and column, and the lines below it."""
    file = io.StringIO()
    cliffless.compare(*arguments, file=file, **keywords)
    table, facts = file.getvalue().split("\n\n")
    headings, _, *rows = (list(map(str.strip, row.split("|")))[1:-1] for row in table.splitlines())
    return {row[0]: dict(zip(headings, row, strict=True)) for row in rows}, facts


def block():
    return nn.Sequential(nn.GroupNorm(4, 16), nn.SiLU(), nn.Conv2d(16, 16, 3, padding=1)).eval()


class Probe(nn.Module):
    """Gives another result, or runs out of memory, depending on the way in which it is run."""

    def forward(self, x, scale=1.0, fits_in_stock=True):
        if not (fits_in_stock or cliffless.is_enabled()):
            raise torch.OutOfMemoryError
        return {"y": [x * scale ** (cliffless.is_enabled() + is_optimized(self))]}

    def decode(self, x):
        return self(x)


@on_each_device
def test_each_way_is_what_it_says(device, fusing_all_sizes):
    rows, facts = compared(block().to(device), torch.randn(1, 16, 128, 128, device=device))
    assert list(rows) == ["PyTorch", "enable()", "optimize()"]
    assert rows["PyTorch"]["Speed"] == "1.00x"
    assert 0 < float(rows["optimize()"]["Difference"]) < 1e-5
    assert float(rows["PyTorch"]["Peak memory"].removesuffix(" MiB")) >= 2
    assert "Sequential(1x16x128x128 float32)\n" in facts
    assert "enable(): 2 operators routed, 0 fused\n" in facts and ", 1 fused\n" in facts
    assert f"Cliffless {cliffless.__version__}; PyTorch {torch.__version__};" in facts


def test_differences_are_from_stock_pytorch():
    cliffless.enable()
    rows, _ = compared(cliffless.optimize(Probe()), torch.ones(5), scale=1.5)
    assert [row["Difference"] for row in rows.values()] == ["", "5.0e-01", "1.2e+00"]


def test_no_difference_is_hidden():
    ones, nan = torch.ones(1000), torch.tensor([1, torch.nan])
    assert difference([ones * 1e9, ones[:1] * 2], [ones * 1e9, ones[:1]]) == "1.0e+00"
    assert difference([nan], [ones[:2]]) == difference([ones[:2]], [nan]) == "OTHER NaN OR Inf"
    assert difference([nan], [nan]) == "0" and difference([nan * 3], [nan]) == "2.0e+00"
    assert difference([ones], [ones * 0]) == "inf"
    assert difference([ones[:1]], [ones]) == "OTHER SHAPES"


def test_running_out_of_memory_is_a_result():
    rows, _ = compared(Probe(), torch.ones(5), fits_in_stock=False)
    assert rows["PyTorch"]["Time"] == "out of memory"
    assert rows["enable()"]["Time"].endswith("s") and rows["enable()"]["Speed"] == ""


@pytest.mark.parametrize("was_enabled", [False, True])
def test_everything_is_left_as_it_was(was_enabled):
    layers = nn.LeakyReLU(inplace=True), nn.BatchNorm2d(16), nn.Dropout(), block()
    model, x = nn.Sequential(*layers), torch.randn(2, 16, 8, 8)
    cliffless.optimize(model[3])
    if was_enabled:
        cliffless.enable()
    before = copy.deepcopy((model.state_dict(), x, torch.get_rng_state()))
    rows, facts = compared(model, x)
    assert float(rows["enable()"]["Difference"]) < 1e-5 and "in training mode" in facts
    after = (model.state_dict(), x, torch.get_rng_state())
    torch.testing.assert_close(after, before, rtol=0, atol=0)
    assert list(filter(is_optimized, model.modules())) == list(model[3].modules())
    assert cliffless.is_enabled() == was_enabled


def test_a_method_and_calls_that_are_left_to_pytorch():
    assert "Probe.decode(5 float32)" in compared(Probe().decode, torch.ones(5))[1]
    facts = compared(nn.Conv1d(1, 1, 1).double(), torch.ones(1, 1, 5).double())[1]
    assert "enable(): 0 operators routed, 0 fused; 1 left to PyTorch: " in facts
    assert (
        "0 fused; not fused: all calls: at this size"
        in compared(block(), torch.ones(1, 16, 2, 2))[1]
    )


def test_bad_input():
    with pytest.raises(TypeError, match="Module or a method"):
        cliffless.compare(lambda x: x, torch.ones(1))
    with pytest.raises(ValueError, match="not on meta"):
        cliffless.compare(block(), torch.ones(1, device="meta"))
    with pytest.raises(ValueError, match="lazy"):
        cliffless.compare(nn.LazyConv1d(1, 1), torch.ones(1, 1, 1))
    model = block()
    with pytest.raises(RuntimeError, match="channels"):
        cliffless.compare(model, torch.ones(1, 8, 4, 4))
    assert not is_optimized(model) and not cliffless.is_enabled()


@on_each_device
def test_peak_memory_is_the_most_held_at_once(device):
    def tensor(mebibytes):
        return torch.empty(mebibytes * MIB, dtype=torch.uint8, device=device)

    held = [tensor(64)]
    with cliffless.peak_memory(device) as peak:
        held.append(tensor(2))
        tensor(12)
        tensor(4)
    assert peak.bytes == 14 * MIB


@on_each_device
def test_older_garbage_hides_no_part_of_a_peak(device):
    with cliffless.peak_memory(device):
        cycle = [torch.empty(8 * MIB, dtype=torch.uint8, device=device)]
    cycle.append(cycle)
    del cycle
    with cliffless.peak_memory(device) as peak:
        gc.collect()
        torch.empty(12 * MIB, dtype=torch.uint8, device=device)
    assert peak.bytes == 12 * MIB


def test_peak_memory_leaves_a_running_profiler_alone():
    with torch.profiler.profile() as profiler, cliffless.peak_memory("cpu") as peak:
        torch.ones(4)
    assert peak.bytes is None and "aten::ones" in {event.name for event in profiler.events()}


def test_peak_memory_is_silent_on_any_thread(capfd):
    def measure():
        with cliffless.peak_memory("cpu") as peak:
            torch.empty(MIB, dtype=torch.uint8)
        return peak.bytes

    with ThreadPoolExecutor() as pool:
        assert pool.submit(measure).result() == measure() == MIB
    assert capfd.readouterr() == ("", "")
