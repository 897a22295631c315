"""What the pytest suites share: the built program, run with a cache of the test's own."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
WINE = ROOT / "scripts/wine.sh"


class Program:
    """Runs build/cliffless and insists on the exit status."""

    def __init__(self, path, folder):
        self.path = path
        self.folder = folder
        kept = {k: v for k, v in os.environ.items() if not k.startswith("CLIFFLESS_")}
        self.environment = kept | {"XDG_CACHE_HOME": str(folder / "cache")}
        self.on_windows = path.suffix == ".exe"
        if self.on_windows:  # Wine sets LOCALAPPDATA itself
            self.environment["CLIFFLESS_DB"] = str(folder / "cache/db")

    def __call__(self, *arguments, status=0, stdin=b"", **environment):
        done = subprocess.run(
            [*([WINE] if self.on_windows else []), self.path, *map(str, arguments)],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            cwd=self.folder,
            env=self.environment | {k: str(v) for k, v in environment.items()},
            timeout=300,
        )
        # Strict decoding: whatever went in, only UTF-8 may come out.
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        allowed = status if isinstance(status, tuple) else (status,)
        assert done.returncode in allowed, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return [
            json.loads(row) for row in self(*arguments, "--json", **options).stdout.splitlines()
        ]


@pytest.fixture(scope="session")
def build_folder():
    return (ROOT / os.environ.get("CLIFFLESS_BUILD", "build")).resolve()


@pytest.fixture
def cli(build_folder, tmp_path):
    windows = build_folder / "cliffless.exe"
    return Program(windows if windows.exists() else build_folder / "cliffless", tmp_path)
