"""What needs an NVIDIA GPU."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def needs_gpu(cli):
    if cli("info", "--device", "cuda", status=(0, 1)).returncode:
        pytest.skip("needs a CUDA GPU")


def counts(done):
    found = re.search(r"(\d+) forwarded, (\d+) refused; (\d+) convolutions", done.stderr)
    return tuple(map(int, found.groups()))


def test_a_c_client_gets_the_same_results(
    cli, compile_c, drop_in, nvidia_includes, nvidia_folder, cuda_runtime
):
    def results(folder):
        runtime = [cuda_runtime, "-lm", "-l:libstdc++.so.6"]
        options = [
            *nvidia_includes,
            folder / "libcudnn.so.9",
            f"-Wl,-rpath,{folder}:{nvidia_folder}",
        ]
        client = compile_c((HERE / "client.c").read_text(), *options, *runtime)
        environment = cli.environment | {
            "CLIFFLESS_CUDNN_STATS": "1",
            "LD_LIBRARY_PATH": str(folder),
        }
        if "LD_LIBRARY_PATH" in cli.environment:
            environment["LD_LIBRARY_PATH"] += ":" + cli.environment["LD_LIBRARY_PATH"]
        done = subprocess.run([client], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done, [line.split() for line in done.stdout.splitlines()]

    (stock, expected), (ours, actual) = results(nvidia_folder), results(drop_in.parent)
    assert "cliffless" not in stock.stderr and counts(ours) == (5, 0, 9)
    for (name, total, norm), (_, own_total, own_norm) in zip(expected, actual, strict=True):
        assert float(own_total) == pytest.approx(float(total), abs=2e-3 * float(norm)), name
        assert float(own_norm) == pytest.approx(float(norm), rel=1e-3), name


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
@pytest.mark.parametrize("forwarding", [1, 0])
@pytest.mark.parametrize("legacy", [0, 1])
def test_pytorch_layers(cli, legacy, forwarding):
    done = cli(
        *["exec", "--stats", "--", sys.executable, "-m", "pytest", "-q", "--tb=short"],
        *["-p", "no:cacheprovider", HERE / "torch_layers.py"],
        TORCH_CUDNN_V8_API_DISABLED=legacy,
        CLIFFLESS_CUDNN_FORWARD=forwarding,
        PYTEST_DISABLE_PLUGIN_AUTOLOAD=1,
    )
    forwarded, refused, convolutions = counts(done)
    assert convolutions >= 60 and (forwarded > 0, refused > 0) == (forwarding, not forwarding)


@pytest.mark.parametrize("forcing", ["CLIFFLESS_CUDA_PTX", "CUDA_FORCE_PTX_JIT"])
def test_plain_ptx_gives_right_results(cli, forcing):
    layers = ["n2,c320,64x64,k320,f3,p1,fp16,nhwc", "n8,c128,28x28,k128,f3,p1,s2,bf16"]
    rows = cli.json("run", *layers, "--device", "cuda", "--direction", "all", **{forcing: 1})
    assert len(rows) == 6 and all(row["ok"] for row in rows)
    if forcing == "CLIFFLESS_CUDA_PTX":
        assert not any("mma" in row["solver"] for row in rows)
