"""One call of each distinct problem in a fresh process that has a context and its tensors."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from cliffless import _native
from layers import Layer, Variant, read_workload

OURS = {"estimate": _native.Find.ESTIMATE, "measure": _native.Find.MEASURE}
SIDES = ("cudnn-default", "cudnn-benchmark", *OURS)


def first_pass(layers: list[Layer], side: str) -> None:
    if side in OURS:
        device = _native.Device("cuda")
        for layer in layers:
            layer.own_calls(layer.plan(device, Variant(side, OURS[side])))[0]()
    else:
        torch.backends.cudnn.benchmark = side == "cudnn-benchmark"
        for layer in layers:
            layer.peer_calls()[0]()
    torch.cuda.synchronize()


def time_side(options: argparse.Namespace) -> None:
    """Waits for a line of input, so that the processes start together and are timed in turn."""
    rows = read_workload(options.program, options.workload, ["--layout", "nchw", "--math", "tf32"])
    layers = [Layer(text, 1) for text, _ in rows]
    # Neither side pays for the allocator's first requests.
    torch.empty(2 * max(layer.y.nbytes for layer in layers), dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    print("ready", flush=True)
    input()
    start = time.perf_counter()
    first_pass(layers, options.side)
    print(f"{options.side:16}{1e3 * (time.perf_counter() - start):9.1f} ms")


def compare_sides(database: Path) -> None:
    processes = [
        subprocess.Popen(
            [sys.executable, *sys.argv, "--side", side],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"CLIFFLESS_DB": str(database / side)},
        )
        for side in SIDES
    ]
    if not all(process.stdout and process.stdout.readline() for process in processes):
        sys.exit("a process failed to start")
    for process in processes:
        print(process.communicate("\n")[0], end="", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload")
    parser.add_argument("--program", type=Path, default=Path("build/cliffless"))
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        time_side(options)
    elif not torch.cuda.is_available():
        print("skipped: PyTorch finds no CUDA GPU")
    else:
        with tempfile.TemporaryDirectory() as database:
            compare_sides(Path(database))


if __name__ == "__main__":
    main()
