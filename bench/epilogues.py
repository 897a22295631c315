"""What a fused activation or residual adds to a 3x3 layer's time."""

from __future__ import annotations

import argparse
from itertools import product
from pathlib import Path

import result_file
from problems import ask, card_of

ROUNDS = 5
# The type, and the inputs.
TENSORS = {
    "cpu": ("fp32", ["c128,512x512", "c512,128x128", "n8,c64,56x56", "n2,c256,63x63"]),
    "cuda": ("bf16", ["c128,1024x1024", "c512,256x256", "n64,c64,56x56", "n16,c256,63x63"]),
}
EPILOGUES = {"ReLU": "relu", "LeakyReLU": "leaky", "SiLU": "silu", "Residual": "residual"}
METHOD = (
    "With a bias and as many filters as channels; untuned plans, the best of "
    f"{ROUNDS} rounds. From the residual's cost, half the time of copying it is taken off."
)


def problems_of(tensor: str, dtype: str, layout: str) -> list[str]:
    """A copy, the layer, and that with each epilogue."""
    channels = tensor.rpartition("c")[2].partition(",")[0]
    layer = f"{tensor},k{channels},f3,p1,{dtype},{layout},bias"
    copy = f"nearest,{tensor},scale=1,{dtype},{layout}"
    return [copy, layer, *(f"{layer},{word}" for word in EPILOGUES.values())]


def best_times(program: Path, device: str, problems: list[str]) -> dict[str, float]:
    """The program fails on a wrong result."""
    run = ("run", "--device", device, "--find", "estimate", "--time", "0.005", *problems)
    rounds = [[row["ms"] for row in ask(program, *run)] for _ in range(ROUNDS)]
    return dict(zip(problems, map(min, *rounds), strict=True))


def row_of(name: str, copy: float, plain: float, *fused: float) -> result_file.Row:
    times = dict(zip(EPILOGUES, fused, strict=True))
    times["Residual"] -= copy / 2
    costs = {f"{each}, %": 100 * (ms / plain - 1) for each, ms in times.items()}
    return {"Input": name, "Layer, ms": plain, **costs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/cliffless"))
    parser.add_argument("--device", choices=TENSORS, default="cpu")
    parser.add_argument("--save", type=Path, help="a result file to write")
    options = parser.parse_args()
    dtype, tensors = TENSORS[options.device]
    inputs = {
        ",".join(each): problems_of(*each) for each in product(tensors, [dtype], ("nchw", "nhwc"))
    }
    ms = best_times(
        options.program, options.device, [text for each in inputs.values() for text in each]
    )
    rows = [row_of(name, *(ms[text] for text in each)) for name, each in inputs.items()]
    print(*rows, sep="\n")
    if options.save:
        result_file.save(
            options.save,
            title="What an epilogue adds to a 3x3 layer",
            rows=rows,
            ratios=[],
            versions={},
            hardware=card_of(options.program) if options.device == "cuda" else None,
            method=METHOD,
        )


if __name__ == "__main__":
    main()
