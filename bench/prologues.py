"""Fused layers in a kernel of their own, against a pass before or after a plainer layer."""

from __future__ import annotations

import argparse
from pathlib import Path

import result_file
from problems import ask, card_of

ROUNDS = 3
NORMED = "f3,p1,scale,shift,pre-silu"
LAYERS = [
    f"c128,512x512,k128,{NORMED},nhwc",
    f"c128,512x512,k128,{NORMED},nchw",
    f"c256,256x256,k256,{NORMED},nhwc",
    f"c512,128x128,k512,{NORMED},nhwc",
    "c128,55296,k128,f3,p1,pre-leaky=0.1",
    "c32,221184,k32,f11,p5,pre-leaky=0.1",
]
GPU_LAYERS = [
    f"c128,9x160x256,k128,{NORMED},replicate,nhwc",
    "c192,256x256,k64,f3,p1,parts=64:32:32:32:32",
    "c192,6x120x208,k192,f3,p0x1x1,frames=2:4",
    "c128,262144,k128,f7,d3,p9,pre-snake",
]
SUMMED_LAYERS = [f"{each},stats=32" for each in LAYERS if "nhwc" in each]
# The fused solvers, and the layers that they are timed on.
KERNELS = {
    "cpu": ("winograd-fused", [f"{each},fp32" for each in LAYERS + SUMMED_LAYERS]),
    "cuda": (
        "wgmma-fused,wgmma-halved-fused",
        [
            f"n4,{each},{math}"
            for math in ("bf16", "tf32")
            for each in LAYERS + GPU_LAYERS + SUMMED_LAYERS
        ],
    ),
}
METHOD = (
    f"Untuned plans, raw weights and a bias; the best of {ROUNDS} rounds, taken in turns. With "
    "`stats`, only the statistics are a pass of their own. The last column names the solver that "
    "the estimates choose."
)


def measure(program: Path, device: str) -> list[result_file.Row]:
    """The program fails on a wrong result."""
    solver, layers = KERNELS[device]
    common = ("--device", device, "--find", "estimate", "--raw-weights", "--bias", *layers)
    times: dict[str, list[list[float]]] = {"composed": [], solver: []}
    for _ in range(ROUNDS):
        for name, rounds in times.items():
            rows = ask(program, "run", "--solvers", name, "--time", "0.02", *common)
            rounds.append([row["ms"] for row in rows])
    staged, fused = (map(min, *rounds) for rounds in times.values())
    choices = ask(program, "explain", *common)
    return [
        {"Layer": text, "Composed, ms": a, "Fused": a / b, "Chosen": choice["solver"]}
        for text, a, b, choice in zip(layers, staged, fused, choices, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/cliffless"))
    parser.add_argument("--device", choices=KERNELS, default="cpu")
    parser.add_argument("--save", type=Path, help="a result file to write")
    options = parser.parse_args()
    rows = measure(options.program, options.device)
    print(*rows, sep="\n")
    if options.save:
        result_file.save(
            options.save,
            title="A prologue or statistics inside the kernel, against a pass of their own",
            rows=rows,
            ratios=["Fused"],
            versions={},
            hardware=card_of(options.program) if options.device == "cuda" else None,
            method=METHOD,
        )


if __name__ == "__main__":
    main()
