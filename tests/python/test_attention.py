"""Attention with one wide head, under optimize()."""

import cliffless
import pytest
import torch
from cliffless._torch.fusion import attention
from helpers import error_of, on_each_device
from torch import nn
from torch.nn import functional


class Attention(nn.Module):
    def forward(self, *tensors, **options):
        return functional.scaled_dot_product_attention(*tensors, **options)


@pytest.fixture(autouse=True)
def at_any_length(fusing_all_sizes, monkeypatch):
    monkeypatch.setattr(attention, "FEWEST_SCORES", {"cpu": 0, "cuda": 0})
    monkeypatch.setattr(attention, "MOST_SCORE_BYTES", 16 * 50 * 4)
    with torch.no_grad():
        yield


def tensors(device="cpu", dtype=torch.float32, heads=1, width=264):
    """Keys far from 0 give large scores that differ little, as a trained model's do."""
    query = torch.randn(2, 37, heads, width).transpose(1, 2) * 3
    key, value = torch.randn(2, heads, 50, 2 * width).chunk(2, -1)
    return [each.to(device, dtype) for each in (query, key + 4, value)]


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("scale", [None, 0.02])
def test_it_is_as_close_to_float64_as_stock(device, dtype, scale):
    given = tensors(device, dtype)
    exact = Attention()(*(each.double() for each in given), scale=scale)
    stock = Attention()(*given, scale=scale)
    ours = cliffless.optimize(Attention())(*given, scale=scale)
    assert cliffless.stats()["fused"] == {"scaled_dot_product_attention": 1}
    assert (ours.dtype, ours.stride()) == (stock.dtype, stock.stride())
    assert error_of(ours, exact) <= 1.1 * error_of(stock, exact) + 1e-5


@on_each_device
def test_a_nan_spoils_what_it_does_in_stock(device):
    query, key, value = tensors(device)
    query[0, 0, 20, 3] = value[1, 0, 7, 5] = torch.nan
    ours = cliffless.optimize(Attention())(query, key, value)
    assert torch.equal(ours.isnan(), Attention()(query, key, value).isnan())


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ({"heads": 2}, {}),
        ({"width": 256}, {}),
        ({"dtype": torch.float64}, {}),
        ({"dtype": torch.float16}, {}),
        ({}, {"is_causal": True}),
        ({}, {"attn_mask": torch.ones(37, 50, dtype=torch.bool).tril()}),
        ({}, {"dropout_p": 1.0}),
        ({}, {"scale": 0.0}),
    ],
)
def test_other_attention_is_left_to_pytorch(sizes, options):
    given = tensors(**sizes)
    ours = cliffless.optimize(Attention())(*given, **options)
    assert cliffless.stats()["fused"] == {}
    assert torch.equal(ours, Attention()(*given, **options))


def test_a_lack_of_memory_leaves_it_to_pytorch(monkeypatch):
    def fail(*_, **__):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(attention, "launch", fail)
    given = tensors()
    assert torch.equal(cliffless.optimize(Attention())(*given), Attention()(*given))
