"""One model, run in every way that is compared. It lives in a process of its own."""

import copy
import signal
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from statistics import median
from time import perf_counter
from typing import Any

import cliffless
import torch
from result_file import Row
from torch import Tensor, nn
from works import WORKS

OPTIMIZED = "Cliffless with optimize"
TF32_ROUNDING = 2**-11
LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}


@dataclass
class Way:
    model: Callable[..., Tensor]
    inputs: tuple[Tensor, ...]
    switch: Callable[[], AbstractContextManager[object]] = cliffless.disable
    first_seconds: float = 0


def with_channels_last(tensor: Tensor) -> Tensor:
    return tensor.to(memory_format=LAYOUTS[tensor.dim()]) if tensor.dim() in LAYOUTS else tensor


class Contest:
    def __init__(self, name: str, device: str) -> None:
        self.device, self.on_gpu = device, device == "cuda"
        torch.manual_seed(0)
        with torch.device(device), torch.no_grad():  # only while building: it slows every call
            work = self.work = WORKS[name](self.on_gpu)
        work.model.train(work.trains)
        self.ways = {
            "Cliffless": Way(work.model, work.inputs, lambda: cliffless.enable(matmul=work.matmul)),
            "Eager": Way(work.model, work.inputs),
        }
        if not work.trains and not work.is_one_call:
            fused = cliffless.optimize(copy.deepcopy(work.model))
            self.ways[OPTIMIZED] = Way(fused, work.inputs, cliffless.enable)

    def run(self, way: Way, autocasts: bool = True) -> Tensor:
        """The result, or in training the gradient of the first layer, which depends on all."""
        model: Any = way.model
        if not self.work.trains:
            return way.model(*way.inputs)
        dtype = self.work.autocast if autocasts else None
        with torch.enable_grad():
            with torch.autocast(self.device, dtype, enabled=bool(dtype)):
                y = model(*way.inputs)
            loss = torch.log_softmax(y.float(), 1)[:, 0].mean() * -1024  # scaled for float16
            return torch.autograd.grad(loss, list(model.parameters()))[0]

    def seconds(self, way: Way, repeats: int = 1) -> float:
        wait = torch.cuda.synchronize if self.on_gpu else torch.cpu.synchronize
        call = (
            way.model.forward
            if self.work.is_one_call and isinstance(way.model, nn.Module)
            else None
        )
        with way.switch():
            wait()
            start = perf_counter()
            for _ in range(repeats):
                call(*way.inputs) if call else self.run(way)
            wait()
            return (perf_counter() - start) / repeats

    def peak_megabytes(self, way: Way) -> float:
        """What one call takes from PyTorch's allocator, which also gives Cliffless its workspace.
        Resident size would vary by a third with where malloc puts the same tensors."""
        with cliffless.peak_memory(self.device) as peak:
            self.seconds(way)
        assert peak.bytes is not None
        return peak.bytes / 2**20

    def start(self) -> None:
        """The process's first call, which also pays for loading PyTorch's other kernels."""
        way = self.ways.get(OPTIMIZED, self.ways["Cliffless"])
        way.first_seconds = self.seconds(way)
        torch.cuda.empty_cache()

    def new_size_seconds(self) -> float:
        """What the first call with a narrower input takes beyond the next ones."""
        first, *rest = self.work.inputs
        axis = 1 if first.dim() == 3 else -1
        narrower = first.narrow(axis, 0, first.shape[axis] - 8).contiguous()
        way = replace(self.ways[OPTIMIZED], inputs=(narrower, *rest))
        self.seconds(self.ways[OPTIMIZED])  # so that PyTorch holds enough memory
        return self.seconds(way) - min(self.seconds(way) for _ in range(2))

    def compile(self, way: Way, patience: int) -> None:
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(patience)
        with suppress(KeyboardInterrupt):
            way.first_seconds = self.seconds(way)
            self.ways["Compiled"] = way
            self.ways["Compiled with Cliffless"] = replace(way, switch=cliffless.enable)
        signal.alarm(0)

    def prepare(self, compiles: bool, patience: int) -> None:
        """Makes the other peers. On a GPU their first runs can go side by side."""
        work = self.work
        if not work.is_one_call:
            turned = copy.deepcopy(work.model)._apply(with_channels_last)
            inputs = tuple(map(with_channels_last, work.inputs))
            self.ways["Channels last"] = Way(turned, inputs)
            if compiles:
                self.compile(Way(torch.compile(turned), inputs), patience)
        for way in self.ways.values() if self.on_gpu else ():
            self.seconds(way)
            torch.cuda.empty_cache()

    def check(self) -> None:
        """Every result, against eager PyTorch in float32."""
        work = self.work
        wide = tuple(each.float() if each.is_floating_point() else each for each in work.inputs)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False), cliffless.disable():
            exact = self.run(Way(copy.deepcopy(work.model).float(), wide), autocasts=False)
        self.errors = {}
        for name, way in self.ways.items():
            with way.switch():
                self.errors[name] = float((self.run(way).double() - exact).norm() / exact.norm())
        # Rounding alone moves a first layer's gradient this far, by changing which ReLUs are on.
        bound = 3 * self.errors["Eager"] + (2e-2 if work.trains else 1e-4)
        if self.on_gpu and torch.backends.cudnn.allow_tf32:  # which cuDNN does not always use
            bound = max(bound, TF32_ROUNDING)
        if wrong := {name: error for name, error in self.errors.items() if not error <= bound}:
            raise ArithmeticError(f"{work.title}: errors {wrong} are over {bound:.1e}")
        torch.cuda.empty_cache()

    def measure(self, rounds: int) -> tuple[Row, Row | None]:
        """A row for enable(), and one for optimize()."""
        peaks = {name: self.peak_megabytes(way) for name, way in self.ways.items()}
        times: dict[str, list[float]] = {name: [] for name in self.ways}
        for _ in range(rounds):
            for name, way in self.ways.items():
                times[name].append(1e3 * self.seconds(way, self.work.repeats))
        ms = {name: median(each) for name, each in times.items()}
        best = min((name for name in ms if "Cliffless" not in name), key=ms.__getitem__)
        order = ("Eager", "Channels last", "Compiled", "Cliffless", "Compiled with Cliffless")
        compiled = self.ways.get("Compiled")
        enabled: Row = {
            "Work": self.work.title,
            **{f"{name}, ms": ms.get(name) for name in order},
            "Speed against the best": ms[best] / ms["Cliffless"],
            "Speed against eager": ms["Eager"] / ms["Cliffless"],
            "PyTorch's best": best.lower(),
            **{f"{name}'s peak, MB": peaks[name] for name in ("Eager", "Cliffless")},
            "Cliffless's first call, s": self.ways["Cliffless"].first_seconds or None,
            "Compiled first call, s": compiled.first_seconds if compiled else None,
        }
        fused: Row | None = None
        if OPTIMIZED in self.ways:
            fused = {
                "Work": self.work.title,
                "Time, ms": ms[OPTIMIZED],
                "Speed against the best": ms[best] / ms[OPTIMIZED],
                "Speed against eager": ms["Eager"] / ms[OPTIMIZED],
                "Speed against enable()": ms["Cliffless"] / ms[OPTIMIZED],
                "Peak over eager's": peaks[OPTIMIZED] / peaks["Eager"],
                "Error over eager's": self.errors[OPTIMIZED] / self.errors["Eager"]
                if self.errors["Eager"] > 1e-5
                else None,
                "First call's extra, s": self.ways[OPTIMIZED].first_seconds - ms[OPTIMIZED] / 1e3,
                "New size's extra, ms": 1e3 * self.new_size_seconds(),
            }
        torch.cuda.empty_cache()
        return enabled, fused

    def profile(self) -> str:
        """Where the time goes with Cliffless."""
        names = [name for name in ("Cliffless", OPTIMIZED) if name in self.ways]
        return "\n".join([*map(self.profile_of, names), f"errors: {self.errors}"])

    def profile_of(self, name: str) -> str:
        cliffless.reset_stats()
        with torch.profiler.profile() as profiler:
            self.seconds(self.ways[name])
        events = profiler.key_averages()
        if self.on_gpu:
            rows = [(e.self_device_time_total, e) for e in events if e.device_type.name == "CUDA"]
        else:
            rows = [(e.self_cpu_time_total, e) for e in events]
        rows.sort(key=lambda row: -row[0])
        lines = [f"{us / 1e3:9.2f} ms {e.count:5} calls  {e.key[:150]}" for us, e in rows[:12]]
        lines.append(f"{sum(us for us, _ in rows) / 1e3:9.2f} ms in all under {name}")
        stats = cliffless.stats()
        lines += [f"{key}: {stats[key]}" for key in ("reasons", "fused", "unfused") if stats[key]]
        return "\n".join(lines)
