"""What pip installs works outside the checkout."""

import subprocess
from pathlib import Path

import pytest
from helpers import python


@pytest.mark.slow
def test_the_installed_package_and_command(tmp_path, monkeypatch):
    checkout = Path(__file__).parents[2]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CMAKE_ARGS", "-DCLIFFLESS_CUDA=OFF")
    python("-m", "pip", "install", "--no-deps", "--ignore-installed", "--prefix=prefix", checkout)
    (package,) = tmp_path.glob("prefix/**/*-packages/cliffless")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    program = (
        "import cliffless, torch; cliffless.enable(); ones = torch.ones(1, 1, 3);"
        "print(torch.conv1d(ones, ones).item(), cliffless.stats()['routed'], cliffless.__file__)"
    )
    assert python("-c", program).stdout == f"3.0 1 {package}/__init__.py\n"
    (command,) = tmp_path.glob("prefix/**/bin/cliffless")
    assert "ok       drop-in:" in subprocess.check_output(
        [command, "doctor", "--device", "cpu"], text=True
    )
