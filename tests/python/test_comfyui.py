"""The custom node, against a stand-in for ComfyUI."""

import importlib.util
import sys
from pathlib import Path

import cliffless
import pytest
import torch
from cliffless._torch.fusion.entry import is_optimized
from comfyui_stand_in import VAE, CastingConv, Upscaler
from helpers import error_of

NODE = Path(__file__).parents[2] / "integrations/comfyui"


def load(monkeypatch):
    """By its path, as ComfyUI does."""
    spec = importlib.util.spec_from_file_location("custom_node", NODE / "__init__.py")
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, spec.name, module)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def through(monkeypatch, fusing_all_sizes):
    """Passes a value through the node that takes its type."""
    classes = load(monkeypatch).NODE_CLASS_MAPPINGS.values()

    def run(kind, value):
        (node,) = (each for each in classes if list(each.RETURN_TYPES) == [kind])
        ((name, (taken,)),) = node.INPUT_TYPES()["required"].items()
        assert taken == kind
        return getattr(node(), node.FUNCTION)(**{name: value})[0]

    with torch.inference_mode():
        yield run


def assert_fused_and_right(ours, theirs, x, bound=1e-5):
    with cliffless.disable():
        expected = theirs(x)
    assert cliffless.stats()["fused"] == {}
    assert error_of(ours(x), expected) < bound
    assert cliffless.stats()["fused"]
    cliffless.reset_stats()


def convolutions(vae):
    return [each for each in vae.first_stage_model.modules() if isinstance(each, CastingConv)]


def test_loading_enables(monkeypatch):
    node = load(monkeypatch)
    assert cliffless.is_enabled()
    assert node.NODE_DISPLAY_NAME_MAPPINGS.keys() == node.NODE_CLASS_MAPPINGS.keys()


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "cliffless", None)
    with pytest.raises(ImportError, match="Python that runs ComfyUI"):
        load(monkeypatch)


@pytest.mark.parametrize("with_cudnn", [True, False])
def test_the_copy_is_fused_and_the_original_is_not(through, monkeypatch, with_cudnn):
    monkeypatch.setattr(torch.backends.cudnn, "enabled", with_cudnn)
    vae, upscaler = VAE(), Upscaler()
    ours = through("VAE", vae)
    for method, channels in ("decode", 4), ("decode_tiled", 4), ("encode", 3):
        x = torch.randn(2, channels, 16, 12)
        assert_fused_and_right(getattr(ours, method), getattr(vae, method), x)
    assert_fused_and_right(through("UPSCALE_MODEL", upscaler), upscaler, x)
    assert isinstance(ours, VAE) and through("VAE", ours) is ours
    assert not any(map(is_optimized, vae.first_stage_model.modules()))
    assert "decode" not in vars(vae.first_stage_model)


@pytest.mark.parametrize("stored", [torch.float32, torch.float16])
def test_offloaded_weights_are_read_before_their_memory_is_reused(through, stored):
    vae = VAE()
    ours = through("VAE", vae)
    for layer in convolutions(vae):
        layer.to(stored).comfy_cast_weights = True
    assert_fused_and_right(ours.decode, vae.decode, torch.randn(1, 4, 16, 16))
    assert not any(layer.weight_function or layer.bias_function for layer in convolutions(vae))


def test_loras_and_casts_take_effect_at_once(through):
    vae, z = VAE(), torch.randn(1, 4, 16, 16)
    ours, last = through("VAE", vae), convolutions(vae)[-1]
    plain = ours.decode(z)
    cliffless.reset_stats()
    last.weight.mul_(2)  # merged into the weights
    assert_fused_and_right(ours.decode, vae.decode, z)
    last.comfy_cast_weights, last.weight_function = (
        True,
        [lambda weight: weight / 2],
    )  # at each call
    assert error_of(ours.decode(z), plain) < 1e-5
    cliffless.reset_stats()
    vae.vae_dtype = ours.vae_dtype = torch.bfloat16
    vae.first_stage_model.to(torch.bfloat16)
    assert_fused_and_right(ours.decode, vae.decode, z, bound=2e-2)


def test_running_out_of_memory_ends_in_tiles(through):
    vae, z = VAE(), torch.randn(1, 4, 16, 16)
    ours = through("VAE", vae)
    ours.decode(z)
    learned = ours.memory_used_decode(z.shape, z.dtype)
    cliffless.reset_stats()
    vae.first_stage_model.decoder[1].most_pixels = 8 * 16
    assert_fused_and_right(ours.decode, vae.decode_tiled, z)
    assert ours.memory_used_decode(z.shape, z.dtype) != learned


def test_a_whole_image_is_rescaled_where_it_was_decoded(through):
    vae, z = VAE(), torch.randn(2, 4, 16, 16)
    vae.output_device = elsewhere = torch.device("meta")
    vae.first_stage_model.decoder.insert(3, torch.nn.AvgPool2d(2))
    ours = through("VAE", vae)

    def places(latents=z):
        vae.rescaled_on.clear()
        assert ours.decode(latents).device == ours.output_device == elsewhere
        return vae.rescaled_on

    assert places() == ["cpu"]
    ours.images_at_once = 1
    assert places() == ["meta", "meta"]
    block = vae.first_stage_model.decoder[1]
    block.most_pixels = 8 * 16
    assert places(z[:1]) == ["meta", "meta"]
    block.most_pixels = None
    vae.first_stage_model.decoder.append(torch.nn.Upsample(scale_factor=16))  # most of its need
    assert places(z[:1]) == ["meta"]


def test_the_estimate_follows_what_was_measured(through):
    vae, z = VAE(), torch.randn(1, 4, 32, 32)
    ours = through("VAE", vae)
    ours.decode(z)
    with cliffless.peak_memory("cpu") as peak:
        ours.decode(z)
    need = 1.25 * peak.bytes
    assert vae.asked_for == [10**5 * 32 * 32, pytest.approx(need, rel=0.01)]

    def estimate(*shape, dtype=torch.float32):
        return ours.memory_used_decode(shape, dtype)

    assert estimate(9, 4, 32, 32) == estimate(1, 4, 16, 32) == vae.asked_for[1]
    assert estimate(1, 4, 64, 96) == 6 * vae.asked_for[1]
    assert estimate(1, 4, 32, 32, dtype=torch.float16) == 10**5 * 32 * 32
    assert vae.memory_used_decode(z.shape, z.dtype) == 10**5 * 32 * 32
    assert ours.memory_used_encode((1, 3, 32, 32), z.dtype) == 10**4 * 32 * 32


def test_one_frame_says_nothing_of_several(through):
    ours = through("VAE", VAE())
    ours.decode(torch.randn(1, 4, 1, 64))
    assert ours.memory_used_decode((1, 4, 2, 64), torch.float32) == 10**5 * 2 * 64


def test_what_holds_no_model_is_refused(through):
    vae = VAE()
    vae.first_stage_model = None
    for kind in "VAE", "UPSCALE_MODEL":
        with pytest.raises(ValueError, match="holds no"):
            through(kind, vae)
