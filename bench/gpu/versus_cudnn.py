"""Cliffless beside cuDNN, through PyTorch. docs/performance-gpu.md gives the method."""

from __future__ import annotations

import argparse
import math
import os
import statistics
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from cliffless import _native
from layers import Call, Layer, Variant, read_workload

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

    def graphs(self, calls: Sequence[Call], passes: int) -> list[Graph]:
        graphs = []
        for benchmark, thread in self.threads.items():
            torch.backends.cudnn.benchmark = benchmark
            graphs.append(thread.submit(Graph, calls, passes).result())
        return graphs

    def result(self, call: Call) -> torch.Tensor:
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


def measure(
    name: str, layers: list[Layer], device: _native.Device, peer: Peer, options: argparse.Namespace
) -> tuple[float, bool]:
    """Returns the first variant's ratio, and whether every result was right."""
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
        agrees = all(error <= 2 * layer.error_bound for error in errors)
        right &= agrees
        if not agrees:
            print(f"WRONG: {layer.text} differs from cuDNN by {errors}")
        if not options.summary:
            small = layer.x.numel() + layer.y.numel() < 1 << 26
            passes = math.ceil(FEWEST_CALLS_IN_A_GRAPH / layer.count) if small else 1
            theirs_ms, ours_ms = race(peer, layer.peer_calls(), ours, passes, options.rounds)
            ratios.append(min(theirs_ms / ours_ms[0], 4))
            report(f"  {layer.count:2} {layer.text}", theirs_ms, ours_ms, own_plans[0].solver())
    theirs = [call for layer in layers for call in layer.peer_calls()]
    theirs_ms, ours_ms = race(peer, theirs, whole, 1, options.rounds)
    note = f"workspace {max(own[0].workspace_bytes for own in plans) / 2**20:.0f} MiB"
    if ratios:
        note += f", mean of ratios capped at 4: {statistics.geometric_mean(ratios):.2f}x"
    report(name, theirs_ms, ours_ms, note)
    return theirs_ms / ours_ms[0], right


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", help="workload files or problem strings")
    parser.add_argument("--program", type=Path, default=Path("build/cliffless"))
    parser.add_argument("--layout", choices=("nchw", "nhwc"), help="default: both")
    parser.add_argument("--math", choices=("tf32", "default", "strict"), default="tf32")
    parser.add_argument("--direction", choices=("fwd", "bwd-data", "bwd-weights", "all"))
    parser.add_argument("--variants", default=",".join(VARIANTS), help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--summary", action="store_true", help="leave out single problems")
    return parser.parse_args()


def main(options: argparse.Namespace) -> int:
    if not torch.cuda.is_available():
        print("skipped: PyTorch finds no CUDA GPU")
        return 0
    torch.backends.cudnn.allow_tf32 = options.math == "tf32"
    device, peer = _native.Device("cuda"), Peer()
    print(f"{torch.cuda.get_device_name()}, cuDNN {torch.backends.cudnn.version()}, milliseconds")
    print(f"{'':64}{'cuDNN':>9}" + "".join(f"{word:>16}" for word in options.variants.split(",")))
    all_right = True
    for layout in [options.layout] if options.layout else ["nchw", "nhwc"]:
        overrides = ["--layout", layout, "--math", options.math]
        overrides += ["--direction", options.direction] if options.direction else []
        ratios = []
        for path in options.workloads:
            layers = [Layer(*row) for row in read_workload(options.program, path, overrides)]
            ratio, right = measure(f"{Path(path).stem} {layout}", layers, device, peer, options)
            ratios.append(ratio)
            all_right &= right
            del layers
            torch.cuda.empty_cache()
        print(f"geometric mean, {layout}: {statistics.geometric_mean(ratios):.2f}x")
    return 0 if all_right else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as database:
        os.environ["CLIFFLESS_DB"] = database
        sys.exit(main(read_options()))
