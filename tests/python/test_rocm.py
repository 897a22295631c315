"""What changes in PyTorch for ROCm, which is played here by its version number."""

import os

import cliffless
import pytest
import torch
from cliffless._torch import devices


@pytest.fixture(autouse=True)
def rocm(monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "6.4")
    monkeypatch.setattr(os, "environ", {})
    # A PyTorch without GPUs has no kernels of theirs to stand in for.
    monkeypatch.setattr(devices, "can_use_gpus", lambda: False)
    # Its cache may hold what it learned of a real card.
    monkeypatch.setattr(devices, "is_proven", devices.is_proven.__wrapped__)


def test_it_races_by_default_without_miopens_search():
    with cliffless.enable():
        assert not devices.is_proven(torch.device("cuda", 0))
        assert os.environ["MIOPEN_FIND_MODE"] == "FAST"
    assert "MIOPEN_FIND_MODE" not in os.environ


def test_the_users_choices_stand():
    with cliffless.enable(race=False):
        assert "MIOPEN_FIND_MODE" not in os.environ
    os.environ["MIOPEN_FIND_MODE"] = "NORMAL"
    with cliffless.enable():
        assert os.environ["MIOPEN_FIND_MODE"] == "NORMAL"
    assert os.environ["MIOPEN_FIND_MODE"] == "NORMAL"


def test_gpus_are_opened_through_hip(monkeypatch):
    monkeypatch.setattr(devices, "Device", str)
    assert devices.gpu.__wrapped__(1) == "hip:1"
