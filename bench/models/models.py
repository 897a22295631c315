"""Whole models under cliffless.enable() and optimize(), against stock PyTorch at its best.

PYTHONPATH=build/python:bench python bench/models/models.py [--device cuda] [--save FILE] [WORK...]
"""

import argparse
import multiprocessing
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter
from typing import Any

import result_file
import torch
from contest import Contest
from works import USUAL, WORKS

METHOD = (
    "Random weights, untuned plans and the default layout; medians of {rounds} rounds, taken in "
    "turns. The best is the fastest of {peers}. Every result is checked against float32. Peaks are "
    "those of PyTorch's allocator, beyond the model and its inputs. A first call is its process's "
    "first, and includes loading PyTorch's own kernels."
)

_contests: list[Contest] = []  # a worker's own


def in_worker(step: str, *arguments: Any) -> Any:
    if step == "build":
        torch.set_grad_enabled(False)
        return _contests.append(Contest(*arguments))
    return getattr(_contests[0], step)(*arguments)


def measure(names: list[str], options: argparse.Namespace) -> Iterator[list[result_file.Row]]:
    """The models are built and compiled side by side, and timed one at a time."""
    start = perf_counter()
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        workers = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in names}
        for step, is_alone, arguments in (
            ("build", False, None),
            ("start", True, ()),
            ("prepare", False, (options.compile, options.patience)),
            ("check", True, ()),
        ):
            futures = {}
            for name, worker in workers.items():
                given = (name, options.device) if arguments is None else arguments
                futures[name] = worker.submit(in_worker, step, *given)
                if is_alone:
                    futures[name].exception()
            for name, future in futures.items():
                if error := future.exception():
                    print(f"{name} FAILED: {error.__cause__ or error}", file=sys.stderr, flush=True)
                    del workers[name]
            print(f"{step}: done after {perf_counter() - start:.0f} s", file=sys.stderr, flush=True)
        for worker in workers.values():
            rows = [*filter(None, worker.submit(in_worker, "measure", options.rounds).result())]
            print(rows[0]["Work"])
            for row in rows:
                cells = (f"{k} {v:.4g}" for k, v in row.items() if isinstance(v, float))
                print(f"    {'; '.join(cells)}", flush=True)
            if options.profile:
                print(worker.submit(in_worker, "profile").result(), flush=True)
            yield rows


def save(options: argparse.Namespace, path: Path, way: str, rows: list[result_file.Row]) -> None:
    compiled = ", channels last and torch.compile with" if options.compile else " and"
    if rows:
        result_file.save(
            path,
            title=f"Whole models under {way}()",
            rows=rows,
            ratios=[column for column in rows[0] if column.startswith("Speed")],
            versions={"PyTorch": torch.__version__},
            hardware=torch.cuda.get_device_name() if options.device == "cuda" else None,
            method=METHOD.format(rounds=options.rounds, peers=f"eager{compiled} channels last"),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    usual_device = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", choices=USUAL, default=usual_device)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--no-compile", dest="compile", action="store_false", help="leave out torch.compile"
    )
    parser.add_argument(
        "--patience", type=int, default=0, metavar="SECONDS", help="give up on a longer compilation"
    )
    parser.add_argument(
        "--together",
        type=int,
        metavar="N",
        help="models in memory at once (default: all on a GPU, else 1)",
    )
    parser.add_argument("--profile", action="store_true", help="also print where the time goes")
    parser.add_argument(
        "--save", type=Path, metavar="FILE", help="write it, and one for optimize()"
    )
    parser.add_argument("names", nargs="*", metavar="WORK", help=", ".join(WORKS))
    options = parser.parse_args()
    names = options.names or USUAL[options.device]
    if unknown := set(names) - set(WORKS):
        parser.error(f"there is no work called {unknown.pop()}")
    together = options.together or (len(names) if options.device == "cuda" else 1)
    rows = []
    for at in range(0, len(names), together):
        for pair in measure(names[at : at + together], options):
            rows.append(pair)
            if options.save:  # as it grows, so that a run which is cut short keeps what it has
                save(options, options.save, "enable", [each[0] for each in rows])
                path = options.save.with_stem(f"{options.save.stem}-optimize")
                save(options, path, "optimize", [row for each in rows for row in each[1:]])
    if len(rows) < len(names):
        sys.exit("some models failed")


if __name__ == "__main__":
    main()
