import os

import cliffless
import pytest
import torch
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def own_database(tmp_path_factory):
    os.environ["CLIFFLESS_DB"] = str(tmp_path_factory.mktemp("database"))


@pytest.fixture(autouse=True)
def clean_start():
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    cliffless.disable()
    cliffless.reset_stats()


@pytest.fixture
def fusing_all_sizes(monkeypatch):
    for name in ("FEWEST_CPU_ELEMENTS", "SHORTEST_GPU_READ"):
        monkeypatch.setattr(f"cliffless._torch.fusion.defer.admit.{name}", 0)
    monkeypatch.setattr("cliffless._torch.fusion.payoff.repays", lambda *_: True)
