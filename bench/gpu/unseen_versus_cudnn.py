"""Untuned plans beside cuDNN on the layers of unseen models. docs/benchmarks.md has the method."""

from __future__ import annotations

import argparse
import math
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

import torch
from cliffless import _native
from layers import Layer
from problems import Problem, error_bound, read_problems
from result_file import Row
from versus_cudnn import VARIANTS, Graph, Peer, distance, report, save_rows

LAYERS = Path(__file__).parents[1] / "unseen/layers.txt"
SHORTEST_JUDGED_MILLISECONDS = 0.02
LOWEST_RATIO = 0.75
PASSES, ROUNDS = 4, 3


@dataclass(frozen=True)
class Outcome:
    problem: Problem
    solver: str
    theirs: float  # milliseconds; NaN unless the pass is judged
    ours: float
    right: bool

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def is_judged(self) -> bool:
        return self.ours > SHORTEST_JUDGED_MILLISECONDS

    @property
    def is_cliff(self) -> bool:
        return self.is_judged and self.ratio < LOWEST_RATIO

    def show(self) -> None:
        note = self.solver if self.right else f"{self.solver} WRONG"
        report(f"  {self.problem.text:78}", self.theirs, [self.ours], note)


def read_models(path: Path) -> dict[str, list[str]]:
    """Each paragraph after the first is a model's name, as a comment, and its layers."""
    paragraphs = [text.splitlines() for text in path.read_text().split("\n\n")[1:]]
    return {name.removeprefix("# "): layers for name, *layers in paragraphs}


def milliseconds(graph: Graph) -> float:
    for _ in range(ROUNDS):
        graph.time()
    return statistics.median(graph.milliseconds)


def measure(
    problem: Problem, device: _native.Device, peer: Peer, options: argparse.Namespace
) -> Outcome:
    torch.backends.cudnn.allow_tf32 = problem.math == "tf32"
    # Dead graphs keep their memory, and it cannot be freed while another is being captured.
    if torch.cuda.memory_reserved() > torch.cuda.get_device_properties(0).total_memory / 4:
        torch.cuda.empty_cache()
    layer = Layer(problem, 1)
    plan = layer.plan(device, VARIANTS["untuned"])
    own_calls, peer_calls = layer.own_calls(plan), layer.peer_calls()
    ours = milliseconds(Graph(own_calls, PASSES))
    bound = error_bound(options.program, problem.dtype, problem.math)
    theirs, agrees = math.nan, False
    # cuDNN is slow to plan, so it is spared the passes that are not judged.
    if ours > SHORTEST_JUDGED_MILLISECONDS:
        # Both sides may use up the bound, in opposite directions.
        agrees = distance(own_calls[0](), peer.result(peer_calls[0])) <= 2 * bound
        theirs = milliseconds(peer.graph(peer_calls, PASSES, benchmark=False))
    if theirs / ours < options.search_below:
        theirs = min(theirs, milliseconds(peer.graph(peer_calls, PASSES, benchmark=True)))
        torch.backends.cudnn.benchmark = False
    # The peer's long sums can pass the bound.
    right = agrees or distance(own_calls[0](), layer.exact()) <= bound
    return Outcome(problem, plan.solver(), theirs, ours, right)


def summarise(name: str, outcomes: list[Outcome]) -> Row:
    ratios = [outcome.ratio for outcome in outcomes if outcome.is_judged]
    return {
        "Model": name,
        "Passes": len(outcomes),
        "Above 20 µs": len(ratios),
        "Geometric mean": statistics.geometric_mean(ratios) if ratios else None,
        "Worst": min(ratios, default=None),
        f"Under {LOWEST_RATIO}x": sum(outcome.is_cliff for outcome in outcomes),
    }


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="parts of models' names; default: all")
    parser.add_argument("--program", type=Path, default=Path("build/cliffless"))
    parser.add_argument("--layout", choices=("nchw", "nhwc"), help="default: each model's own")
    parser.add_argument(
        "--search-below",
        type=float,
        default=1,
        metavar="RATIO",
        help="cuDNN's benchmark mode is also timed under this; default: %(default)s",
    )
    parser.add_argument("--all", action="store_true", help="list every pass that is judged")
    parser.add_argument("--save", type=Path, help="a result file to write")
    return parser.parse_args()


def main(options: argparse.Namespace) -> int:
    models = read_models(LAYERS)
    names = [name for name in models if any(part in name for part in options.models or [""])]
    if not names:
        sys.exit(f"none of these is named so: {', '.join(models)}")
    if not torch.cuda.is_available():
        print("skipped: PyTorch finds no CUDA GPU")
        return 0
    device, peer = _native.Device("cuda"), Peer()
    print(f"{torch.cuda.get_device_name()}, cuDNN {torch.backends.cudnn.version()}, milliseconds")
    print(f"{f'Above 20 µs and under {LOWEST_RATIO}x':80}{'cuDNN':>9}{'untuned':>16}")
    listing = ["-", "--direction", "all", *(["--layout", options.layout] if options.layout else [])]
    rows, everything = [], []
    for name in names:
        print(name, flush=True)
        problems = read_problems(options.program, *listing, lines=models[name])
        outcomes = [measure(problem, device, peer, options) for problem in problems]
        for outcome in outcomes:
            if outcome.is_cliff or not outcome.right or (options.all and outcome.is_judged):
                outcome.show()
        everything += outcomes
        if not all(outcome.right for outcome in everything):
            continue
        rows.append(summarise(name, outcomes))
        # Saved as it grows, so that a run which is cut short keeps what it has.
        table = [*rows, summarise("All", everything)]
        save_rows(options.save, "Unseen models against cuDNN", table, ["Geometric mean", "Worst"])
    print(summarise("All", everything))
    return 0 if all(outcome.right for outcome in everything) else 1


if __name__ == "__main__":
    sys.exit(main(read_options()))
