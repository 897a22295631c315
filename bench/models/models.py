"""Whole models in eager mode, with and without Cliffless, in turns, on random weights.

PYTHONPATH=build/python python bench/models/models.py [--device cuda] [--rounds N] [WORK...]
"""

import argparse
import resource
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from statistics import median
from time import perf_counter
from typing import Any

import cliffless
import torch
from torch import Tensor, nn


@dataclass
class Work:
    run: Callable[[], Tensor]
    repeats: int = 1
    matmul: bool = False


def on_gpu() -> bool:
    return bool(torch.cuda.is_initialized())


def seconds(run: Callable[[], object], repeats: int = 1) -> float:
    wait = torch.cuda.synchronize if on_gpu() else torch.cpu.synchronize
    wait()
    start = perf_counter()
    for _ in range(repeats):
        run()
    wait()
    return (perf_counter() - start) / repeats


def stable_diffusion_vae() -> Any:
    return import_module("diffusers").AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=[128, 256, 512, 512],
        layers_per_block=2,
    )


def vae() -> Work:
    model = stable_diffusion_vae()
    latents = torch.randn((1, 4, 104, 128) if on_gpu() else (1, 4, 64, 64))
    return Work(lambda: model.decode(latents).sample)


def unet() -> Work:
    dtype, batch = (torch.float16, 2) if on_gpu() else (torch.float32, 1)
    model = import_module("diffusers").UNet2DConditionModel(cross_attention_dim=768)
    nn.Module.to(model, dtype)
    latents, text = (torch.randn(batch, *size, dtype=dtype) for size in ((4, 64, 64), (77, 768)))
    return Work(lambda: model(latents, 500, text).sample, 3 if on_gpu() else 1)


def resnet_50() -> tuple[Any, Tensor]:
    transformers = import_module("transformers")
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000))
    for name, parameter in model.named_parameters():
        if name.endswith("layer.2.normalization.weight"):  # else rounding errors grow without end
            nn.init.constant_(parameter, 0.1)
    dtype, batch = (torch.bfloat16, 64) if on_gpu() else (torch.float32, 1)
    return model.to(dtype), torch.randn(batch, 3, 224, 224, dtype=dtype)


def resnet() -> Work:
    """Frozen on the CPU."""
    model, images = resnet_50()
    model.eval()
    if not on_gpu():
        cliffless.freeze(model)
    return Work(lambda: model(images).logits, 5)


def training() -> Work:
    model, images = resnet_50()
    labels = torch.randint(1000, images.shape[:1])

    def step() -> Tensor:
        model.zero_grad()
        with torch.enable_grad():
            model(images, labels=labels).loss.backward()
        gradient: Tensor = model.classifier[1].weight.grad
        return gradient

    return Work(step, 2)


def tiny() -> Work:
    x, w, bias = torch.randn(1, 8, 8, 8), torch.randn(8, 8, 3, 3), torch.randn(8)
    return Work(lambda: torch.conv2d(x, w, bias), 1000)


def matmul() -> Work:
    a, b = torch.randn(1, 256, 256), torch.randn(1, 256, 2)
    return Work(lambda: torch.matmul(a, b), 20_000, matmul=True)


def peak_megabytes(work: Work) -> float:
    torch.cuda.reset_peak_memory_stats()
    work.run()
    return torch.cuda.max_memory_allocated() / 2**20


def compare(name: str, work: Work, rounds: int, report: bool) -> None:
    expected = work.run().double()
    with cliffless.enable(matmul=work.matmul):
        error = (work.run().double() - expected).norm() / expected.norm()
    cliffless.reset_stats()
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    stock, ours = [], []
    for _ in range(rounds):
        stock.append(seconds(work.run, work.repeats))
        with cliffless.enable(matmul=work.matmul):
            ours.append(seconds(work.run, work.repeats))
    memory = f"grew {(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - resident) / 1024:.0f} MB"
    if on_gpu():
        with cliffless.enable():
            peak = peak_megabytes(work)
        memory = f"peak {peak:.0f} MB against {peak_megabytes(work):.0f}"
    print(
        f"{name:9} stock {1e3 * median(stock):10.4f} ms  cliffless {1e3 * median(ours):10.4f} ms  "
        f"{median(stock) / median(ours):.2f}x  difference {error:.0e}  {memory}  "
        f"{cliffless.stats()['fallbacks']} fallbacks",
        flush=True,
    )
    if report:
        cliffless.report()


def new_resolutions(device: torch.device) -> None:
    """An untimed decode at the same size first warms PyTorch's allocator and other operators."""
    model = stable_diffusion_vae().to(device)
    stock = ours = planning = 0.0
    for step in range(-1, 10):
        latents = torch.randn(1, 4, 66 + 4 * step, 122 - 4 * step, device=device)
        decode = partial(model.decode, latents)
        with torch.backends.cudnn.flags(enabled=False), cliffless.enable():
            decode()
        cliffless.reset_stats()
        with cliffless.enable():
            first = seconds(decode)
        theirs = seconds(decode)
        if step >= 0:
            stock, ours = stock + theirs, ours + first
            planning += cliffless.stats()["planning_seconds"]
    print(
        f"ten first decodes: stock {1e3 * stock:.0f} ms, cliffless {1e3 * ours:.0f} ms, "
        f"{stock / ours:.2f}x; of which planning is {planning / ours:.1%}"
    )


def main() -> None:
    works = {make.__name__: make for make in (tiny, matmul, resnet, training, vae, unet)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--report", action="store_true", help="also print time by layer")
    parser.add_argument("names", nargs="*", metavar="WORK", help=f"{', '.join(works)} or sizes")
    options = parser.parse_args()
    device = torch.zeros(1, device=options.device).device
    gpu = torch.cuda.get_device_name() if on_gpu() else f"{torch.get_num_threads()} CPU threads"
    print(f"PyTorch {torch.__version__}, {gpu}")
    usual = (
        ["resnet", "training", "vae", "unet", "sizes"]
        if on_gpu()
        else ["resnet", "vae", "unet", "matmul"]
    )
    for name in options.names or ["tiny", *usual]:
        if name not in (*works, "sizes"):
            parser.error(f"there is no work called {name}")
        torch.manual_seed(0)
        with torch.no_grad():
            if name == "sizes":
                new_resolutions(device)
                continue
            with device:  # only while building: it slows every call
                work = works[name]()
            compare(name, work, options.rounds, options.report)


if __name__ == "__main__":
    main()
