"""Times the library against PyTorch's own kernel, and remembers the winner between runs."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from time import perf_counter

import torch

from .._native import Find, database_path, version
from .passes import Pass, is_capturing

SECONDS = 0.005
FEWEST_ROUNDS, MOST_ROUNDS = 3, 30


def _is_faster(ours: Callable[[], object], theirs: Callable[[], object], step: Pass) -> bool:
    def seconds(run: Callable[[], object]) -> float:
        start = perf_counter()
        run()
        step.device.synchronize(step.stream())
        return perf_counter() - start

    start = perf_counter()
    rounds: list[tuple[float, float]] = []
    while len(rounds) < (MOST_ROUNDS if perf_counter() - start < SECONDS else FEWEST_ROUNDS):
        rounds.append((seconds(ours), seconds(theirs)))
    return min(pair[0] for pair in rounds) <= min(pair[1] for pair in rounds)


def library_wins(
    passes: Sequence[Pass], ours: Callable[[], object], theirs: Callable[[], object]
) -> bool:
    """Each verdict is a small file of its own, so that processes need not take turns."""
    if not passes or passes[0].find == Find.REPRODUCIBLE:
        return True
    first = passes[0]
    facts = [version(), torch.__version__, first.device.description]
    facts += [f"{step.problem} {step.plan.solver()}" for step in passes]
    folder = database_path()
    file = Path(folder, "races", hashlib.sha256(str(facts).encode()).hexdigest()[:32])
    with suppress(OSError):
        if folder and (verdict := file.read_bytes()) in (b"cliffless\n", b"pytorch\n"):
            return verdict == b"cliffless\n"
    if is_capturing(first.place):
        return True
    calls = [step.line.calls for step in passes]
    won = _is_faster(ours, theirs, first)
    for step, count in zip(passes, calls, strict=True):
        step.line.calls = count
    if folder:
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(b"cliffless\n" if won else b"pytorch\n")
    return won
