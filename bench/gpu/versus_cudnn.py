"""Cliffless beside cuDNN, through PyTorch. docs/benchmarks.md gives the method."""

from __future__ import annotations

import argparse
import math
import os
import statistics
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import result_file
import torch
from cliffless import _native
from layers import DTYPES, Call, Layer, Variant
from problems import error_bound, read_problems
from result_file import Cell, Row

VARIANTS = {
    "tuned": Variant("tuned", _native.Find.MEASURE),
    "untuned": Variant("untuned", _native.Find.REPRODUCIBLE),
    "packed": Variant("packed", _native.Find.MEASURE, packed=True),
    "bias": Variant("bias", _native.Find.MEASURE, bias=True),
}
FEWEST_CALLS_IN_A_GRAPH = 8
CHECKED_ELEMENTS = 1 << 28


class Graph:
    """Calls captured once and replayed; `passes` says how often the list is repeated."""

    def __init__(self, calls: Sequence[Call], passes: int = 1) -> None:
        self.passes = passes
        self.graph = torch.cuda.CUDAGraph()
        self.milliseconds: list[float] = []
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for call in calls:
                call()
            self.graph.capture_begin()
            for call in list(calls) * passes:
                call()
            self.graph.capture_end()
        torch.cuda.synchronize()

    def time(self) -> None:
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.graph.replay()
        start.record()
        self.graph.replay()
        stop.record()
        stop.synchronize()
        self.milliseconds.append(start.elapsed_time(stop) / self.passes)


class Peer:
    """PyTorch keeps cuDNN's choices for each thread, so each of its two modes gets its own."""

    def __init__(self) -> None:
        self.threads = {benchmark: ThreadPoolExecutor(1) for benchmark in (False, True)}

    def graph(self, calls: Sequence[Call], passes: int, benchmark: bool) -> Graph:
        torch.backends.cudnn.benchmark = benchmark
        return self.threads[benchmark].submit(Graph, calls, passes).result()

    def graphs(self, calls: Sequence[Call], passes: int) -> list[Graph]:
        return [self.graph(calls, passes, benchmark) for benchmark in self.threads]

    def result(self, call: Call) -> torch.Tensor:
        torch.backends.cudnn.benchmark = False
        return self.threads[False].submit(call).result()


def race(
    peer: Peer, theirs: Sequence[Call], ours: Sequence[Sequence[Call]], passes: int, rounds: int
) -> tuple[float, list[float]]:
    """Median milliseconds of cuDNN's faster mode and of each variant, taking turns."""
    graphs = peer.graphs(theirs, passes) + [Graph(calls, passes) for calls in ours]
    for _ in range(rounds):
        for graph in graphs:
            graph.time()
    medians = [statistics.median(graph.milliseconds) for graph in graphs]
    return min(medians[:2]), medians[2:]


def distance(ours: torch.Tensor, theirs: torch.Tensor) -> float:
    pieces = math.ceil(ours.numel() / CHECKED_ELEMENTS)
    axis = max(range(ours.dim()), key=ours.size)
    difference = expected = 0.0
    for a, b in zip(ours.chunk(pieces, axis), theirs.chunk(pieces, axis), strict=True):
        difference += float((a.float() - b.float()).norm()) ** 2
        expected += float(b.float().norm()) ** 2
    return math.sqrt(difference / expected)


def report(name: str, theirs: float, ours: Sequence[float], note: str = "") -> None:
    columns = "".join(f"{ms:9.4f} {theirs / ms:5.2f}x" for ms in ours)
    print(f"{name:64}{theirs:9.4f}{columns}  {note}", flush=True)


def save_rows(path: Path | None, title: str, rows: Sequence[Row], ratios: Sequence[str]) -> None:
    if path:
        versions = {"PyTorch": torch.__version__, "cuDNN": torch.backends.cudnn.version()}
        card = torch.cuda.get_device_name()
        result_file.save(
            path, title=title, rows=rows, ratios=ratios, versions=versions, hardware=card
        )


@dataclass(frozen=True)
class Outcome:
    theirs: float  # milliseconds
    ratios: list[float]  # by variant
    singles: list[float]  # the first variant's ratios on single problems, if they were timed
    workspace_bytes: int
    right: bool


def measure(
    name: str, layers: list[Layer], device: _native.Device, peer: Peer, options: argparse.Namespace
) -> Outcome:
    variants = [VARIANTS[word] for word in options.variants.split(",")]
    plans = [[layer.plan(device, variant) for variant in variants] for layer in layers]
    whole: list[list[Call]] = [[] for _ in variants]
    right = True
    ratios = []
    for layer, own_plans in zip(layers, plans, strict=True):
        ours = [layer.own_calls(plan) for plan in own_plans]
        for everything, calls in zip(whole, ours, strict=True):
            everything += calls
        expected = peer.result(layer.peer_calls()[0])
        errors = [distance(calls[0](), expected) for calls in ours]
        # Both sides may use up the bound, in opposite directions.
        bound = error_bound(options.program, layer.problem.dtype, layer.problem.math)
        agrees = all(error <= 2 * bound for error in errors)
        right &= agrees
        if not agrees:
            print(f"WRONG: {layer.problem.text} differs from cuDNN by {errors}")
        if not options.summary:
            small = layer.x.numel() + layer.y.numel() < 1 << 26
            passes = math.ceil(FEWEST_CALLS_IN_A_GRAPH / layer.count) if small else 1
            theirs_ms, ours_ms = race(peer, layer.peer_calls(), ours, passes, options.rounds)
            ratios.append(min(theirs_ms / ours_ms[0], 4))
            report(
                f"  {layer.count:2} {layer.problem.text}", theirs_ms, ours_ms, own_plans[0].solver()
            )
    theirs = [call for layer in layers for call in layer.peer_calls()]
    theirs_ms, ours_ms = race(peer, theirs, whole, 1, options.rounds)
    workspace = max(own[0].workspace_bytes for own in plans)
    note = f"workspace {workspace / 2**20:.0f} MiB"
    if ratios:
        note += f", mean of ratios capped at 4: {statistics.geometric_mean(ratios):.2f}x"
    report(name, theirs_ms, ours_ms, note)
    speeds = [theirs_ms / ms for ms in ours_ms]
    return Outcome(theirs_ms, speeds, ratios, workspace, right)


def tabulate(name: str, by_layout: dict[str, Outcome], options: argparse.Namespace) -> Row:
    variants = options.variants.split(",")
    row: dict[str, Cell] = {"Workload": name}
    for layout, outcome in by_layout.items():
        row[f"cuDNN {layout}, ms"] = outcome.theirs
        headings = [layout, *(f"{layout} {variant}" for variant in variants[1:])]
        row |= dict(zip(headings, outcome.ratios, strict=True))
        if options.means:
            row[f"{layout}, mean of layers"] = statistics.geometric_mean(outcome.singles)
    outcomes = by_layout.values()
    row["Worst layer"] = min((ratio for each in outcomes for ratio in each.singles), default=None)
    row["Most workspace, MiB"] = max(each.workspace_bytes for each in outcomes) / 2**20
    return row


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", help="workload files or problem strings")
    parser.add_argument("--program", type=Path, default=Path("build/cliffless"))
    parser.add_argument("--layout", choices=("nchw", "nhwc"), help="default: both")
    parser.add_argument("--math", choices=("tf32", "default", "strict"), default="tf32")
    parser.add_argument("--dtype", choices=DTYPES, help="default: each line's own")
    parser.add_argument("--direction", choices=("fwd", "bwd-data", "bwd-weights", "all"))
    parser.add_argument("--variants", default=",".join(VARIANTS), help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=7)
    singles = parser.add_mutually_exclusive_group()
    singles.add_argument("--summary", action="store_true", help="leave out single problems")
    singles.add_argument("--means", action="store_true", help="save their geometric means")
    parser.add_argument("--save", type=Path, help="a result file to write")
    parser.add_argument("--title", default="Convolutions against cuDNN", help="of its table")
    parser.add_argument("--label", default="", help="follows each workload's name in it")
    return parser.parse_args()


def main(options: argparse.Namespace) -> int:
    if not torch.cuda.is_available():
        print("skipped: PyTorch finds no CUDA GPU")
        return 0
    torch.backends.cudnn.allow_tf32 = options.math == "tf32"
    device, peer = _native.Device("cuda"), Peer()
    print(f"{torch.cuda.get_device_name()}, cuDNN {torch.backends.cudnn.version()}, milliseconds")
    print(f"{'':64}{'cuDNN':>9}" + "".join(f"{word:>16}" for word in options.variants.split(",")))
    overrides = ["--math", options.math]
    overrides += ["--direction", options.direction] if options.direction else []
    overrides += ["--dtype", options.dtype] if options.dtype else []
    rows = []
    for path in options.workloads:
        name, outcomes = Path(path).stem, {}
        for layout in [options.layout] if options.layout else ["nchw", "nhwc"]:
            problems = read_problems(options.program, path, "--layout", layout, *overrides)
            layers = [Layer(problem, problem.count) for problem in problems]
            outcomes[layout.upper()] = measure(f"{name} {layout}", layers, device, peer, options)
            del layers
            torch.cuda.empty_cache()
        if not all(outcome.right for outcome in outcomes.values()):
            return 1
        rows.append(tabulate(f"{name} {options.label}".strip(), outcomes, options))
        # Saved as it grows, so that a run which is cut short keeps what it has.
        ratios = [key for key in rows[0] if key.startswith(("NCHW", "NHWC", "Worst"))]
        save_rows(options.save, options.title, rows, ratios)
    return 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as database:
        os.environ["CLIFFLESS_DB"] = database
        sys.exit(main(read_options()))
