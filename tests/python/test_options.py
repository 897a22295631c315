"""Frozen weights, racing, matrix products, reports, and the launcher."""

import gc
import json
import os
import subprocess
from pathlib import Path

import cliffless
import pytest
import torch
from cliffless._torch import race, routing
from helpers import assert_same, error_of, on_each_device, python, routed
from torch import nn


@on_each_device
def test_weights_are_read_afresh_unless_frozen(device):
    conv, x = nn.Conv2d(16, 16, 3).to(device), torch.randn(1, 16, 9, 9, device=device)
    first, _ = assert_same(lambda: conv(x))
    conv.weight.data.mul_(2)  # as a LoRA merge does, leaving no trace in the metadata
    second, _ = assert_same(lambda: conv(x))
    assert error_of(second, first) > 0.5

    with routed():
        frozen = cliffless.freeze(conv, x)
        assert frozen.packed_bytes == cliffless.stats()["packed_bytes"] >= conv.weight.nbytes
        conv.weight.data.mul_(2)
        assert error_of(conv(x), second) < 1e-5
    with torch.no_grad():
        conv.weight.mul_(2)  # this raises the version, so it is seen
    assert_same(lambda: conv(x))
    conv.weight.data.mul_(2)
    cliffless.unfreeze(conv)
    assert frozen.packed_bytes == 0
    assert_same(lambda: conv(x))


def test_only_new_shapes_count_as_planning():
    x, w = torch.randn(1, 3, 23, 19), torch.randn(7, 3, 5, 2)
    for is_new in (True, False):
        with routed():
            torch.conv2d(x, w)
        assert (cliffless.stats()["planning_seconds"] > 0) == is_new


def test_packed_weights_are_bounded_and_go_with_their_model():
    conv = nn.Conv2d(8, 8, 3)
    frozen, sizes = cliffless.freeze(conv), []
    for size in range(5, 13):
        assert_same(lambda size=size, conv=conv: conv(torch.ones(1, 8, size, size)))
        sizes.append(frozen.packed_bytes)
    assert 0 < sizes[0] < sizes[3] == sizes[-1]
    del conv
    gc.collect()
    assert cliffless.stats()["packed_bytes"] == 0


def test_a_frozen_weight_is_not_known_by_its_address():
    conv, x = nn.Conv2d(4, 4, 3), torch.randn(1, 4, 7, 7)
    with routed():
        frozen = cliffless.freeze(conv, x)
    conv.share_memory()  # frees the old address, for the next layer to take
    for other in [conv, *(nn.Conv2d(4, 4, 3) for _ in range(20))]:
        assert_same(lambda other=other: other(x))
    assert frozen.packed_bytes > 0
    cliffless.unfreeze(conv)
    assert frozen.packed_bytes == 0


def test_example_inputs_leave_the_model_as_it_was():
    model = nn.Sequential(nn.Conv2d(4, 4, 3).eval(), nn.BatchNorm2d(4))
    with routed():
        assert cliffless.freeze(model, torch.randn(2, 4, 7, 7)).packed_bytes > 0
    assert not model[1].running_mean.any()
    assert [each.training for each in model.modules()] == [True, False, True]


@pytest.fixture
def fresh_races(monkeypatch, tmp_path):
    def restart(library_is_faster):
        cliffless.disable()
        routing._made.clear()
        monkeypatch.setattr(race, "_is_faster", lambda *_: library_is_faster)

    monkeypatch.setenv("CLIFFLESS_DB", str(tmp_path))
    yield restart
    routing._made.clear()


@on_each_device
def test_a_real_race_runs_both_and_counts_one_call(device, fresh_races, tmp_path):
    conv, x = nn.Conv2d(4, 4, 3).to(device), torch.randn(1, 4, 9, 9, device=device)
    with cliffless.enable(race=True):
        y = conv(x)
    assert cliffless.stats()["routed"] + cliffless.stats()["fallbacks"] == 1
    assert error_of(y, conv(x)) < 1e-5
    assert len(list(tmp_path.glob("races/*"))) == 1


def test_a_race_is_remembered(fresh_races):
    conv = nn.Conv2d(4, 4, 3)
    fresh_races(library_is_faster=False)
    with cliffless.enable(race=True):
        conv(torch.ones(1, 4, 9, 9))
    fresh_races(library_is_faster=True)
    with cliffless.enable(race=True):
        conv(torch.ones(1, 4, 9, 9))
        conv(torch.ones(1, 4, 8, 8))
    assert cliffless.stats()["reasons"] == {"PyTorch's kernel is faster": 2}
    assert cliffless.stats()["routed"] == 1


@pytest.mark.parametrize(
    ("left", "right"),
    [((1, 256, 256), (1, 256, 2)), ((3, 40), (40, 500)), ((5, 9, 7), (5, 7, 11)), ((1, 1), (1, 1))],
)
def test_small_products_and_their_gradients(fresh_races, left, right):
    a, b = torch.randn(left, requires_grad=True), torch.randn(right, requires_grad=True)

    def run():
        c = a @ b
        return c, *torch.autograd.grad(c.square().sum(), (a, b))

    expected = run()
    fresh_races(library_is_faster=True)
    with cliffless.enable(matmul=True):
        assert max(map(error_of, run(), expected)) < 1e-5
    assert cliffless.stats()["routed"] > 0


def test_other_products_go_to_pytorch():
    with cliffless.enable(matmul=True):
        assert (torch.ones(200, 200) @ torch.ones(200, 200)).eq(200).all()
        with pytest.raises(RuntimeError, match="cannot be multiplied"):
            torch.ones(2, 3) @ torch.ones(4, 2)
    assert cliffless.stats()["fallbacks"] == 2


def test_report_and_record(tmp_path, capsys):
    twice, once = nn.Conv1d(4, 4, 3, padding=1), nn.Conv1d(4, 2, 1, bias=False)
    with routed():
        twice(torch.ones(1, 4, 77))
    with cliffless.record(tmp_path / "model.txt"):
        once(twice(twice(torch.ones(1, 4, 20))))
    repeated = "n1,c4,20,k4,f3,p1,fp32,nchw,bias"
    lines = (tmp_path / "model.txt").read_text().splitlines()[1:]
    assert lines == [repeated, repeated, "n1,c4,20,k2,f1,fp32,nchw"]
    cliffless.report()
    (row,) = (row for row in capsys.readouterr().out.splitlines() if repeated in row)
    assert row.split()[1] == "2"
    if program := os.environ.get("CLIFFLESS_PROGRAM"):
        subprocess.run([program, "tune", "--device", "cpu", tmp_path / "model.txt"], check=True)


def test_the_launcher_runs_an_unchanged_program(tmp_path):
    (tmp_path / "neighbour.py").write_text("SIZE = 3\n")
    (tmp_path / "program.py").write_text(
        "import sys, torch, neighbour, cliffless\n"
        "cliffless.record(__file__ + '.txt')\n"
        "ones = torch.ones(1, 1, neighbour.SIZE)\n"
        "print(__name__, sys.argv[1:], torch.conv1d(ones, ones).item())\n"
    )
    done = python("-m", "cliffless", "--report", tmp_path / "program.py", "--report", "x")
    assert done.stdout == "__main__ ['--report', 'x'] 3.0\n"
    assert "n1,c1,3,k1,f3,fp32,nchw on cpu" in done.stderr
    assert (tmp_path / "program.py.txt").read_text().endswith("n1,c1,3,k1,f3,fp32,nchw\n")


@pytest.mark.parametrize(
    ("command", "safe_path"),
    [
        ("-- app/__main__.py -- x", ""),
        ("app/__main__.py", "1"),
        ("app", ""),
        ("-m app -x", ""),
    ],
)
def test_the_launcher_starts_a_program_as_python_does(tmp_path, monkeypatch, command, safe_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "__main__.py").write_text(
        "import atexit, pickle, sys\n"
        "class Checkpoint: pass\n"
        "atexit.register(lambda: print(pickle.dumps(Checkpoint())))\n"
        "print(__file__, __package__, __builtins__.__name__, sys.argv, sys.path)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(Path(cliffless.__file__).parents[1]))
    monkeypatch.setenv("PYTHONSAFEPATH", safe_path)
    monkeypatch.chdir(tmp_path)
    assert python("-m", "cliffless", *command.split()).stdout == python(*command.split()).stdout


def test_two_ranks_share_one_database(tmp_path, monkeypatch):
    monkeypatch.setenv("CLIFFLESS_DB", str(tmp_path))
    monkeypatch.setenv("CLIFFLESS_FIND", "measure")
    monkeypatch.setenv("CLIFFLESS_LOG", str(tmp_path / "log"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    example = Path(__file__).parents[2] / "examples" / "torch_ddp.py"
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    assert "the ranks agree" in python(*launch, "--nproc-per-node=2", example).stdout
    assert ", measured," in (tmp_path / "log").read_text()
    if program := os.environ.get("CLIFFLESS_PROGRAM"):
        for line in set((tmp_path / "log").read_text().splitlines()):
            replay = [program, *line.partition("#")[0].split()[1:], "--threads", "1", "--json"]
            assert json.loads(subprocess.check_output(replay))["source"] == "database"
