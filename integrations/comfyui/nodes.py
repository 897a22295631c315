"""The nodes. ComfyUI keeps a node's input for other uses, so each gives a copy of it that shares
the weights, and the model is optimised only while that copy runs."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any

from torch import Tensor, nn

from .fusing import fusing
from .needs import Needs

_DIRECTIONS = ("decode", "encode")
# Bytes for each value of an image: ComfyUI rescales it in float32, through a few copies.
_RESCALING_BYTES = 20

Method = Callable[..., Any]


class _Copy:
    """Marks what has been through a node."""


def _copy_with(original: Any, **wrappers: Method) -> Any:
    """Each wrapper takes the copy, then the method of its name, then that one's arguments."""
    kind = type(original)

    def wrapped(name: str) -> Method:
        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            return wrappers[name](self, partial(getattr(kind, name), self), *args, **kwargs)

        return method

    made = copy.copy(original)
    made.__class__ = type(kind.__name__, (kind, _Copy), {name: wrapped(name) for name in wrappers})
    return made


@contextmanager
def _watched(model: nn.Module, name: str, watcher: Method) -> Iterator[None]:
    """Stands in for that method, which ComfyUI calls once it has placed the weights."""
    own, method = vars(model).get(name), getattr(model, name)

    def call(*args: Any, **kwargs: Any) -> Any:
        with fusing(model):
            return watcher(method, *args, **kwargs)

    vars(model)[name] = call
    try:
        yield
    finally:
        del vars(model)[name]
        if own:
            vars(model)[name] = own


def _running(
    name: str, needs: Needs, vae: Any, method: Method, /, *args: Any, **kwargs: Any
) -> Any:
    with _watched(vae.first_stage_model, name, needs.learn):
        return method(*args, **kwargs)


def _decoding_whole(needs: Needs, vae: Any, method: Method, /, *args: Any, **kwargs: Any) -> Any:
    """ComfyUI rescales an image on its output device, which on the CPU can take longer than the
    decode. So that device is the decoder's, if the memory that it has just freed is enough."""
    latents, destination, calls = (*args, *kwargs.values())[0], vae.output_device, count()

    def decode(own: Method, x: Tensor, /, *args: Any, **kwargs: Any) -> Any:
        is_whole = (
            not next(calls) and x.shape == latents.shape
        )  # and not a tile, or part of a batch
        image = needs.learn(own, x, *args, **kwargs)
        if is_whole and image.numel() * _RESCALING_BYTES <= needs.measured(x):
            vae.output_device = image.device
        return image

    try:
        with _watched(vae.first_stage_model, "decode", decode):
            return method(*args, **kwargs).to(destination)
    finally:
        vae.output_device = destination


def _upscaling(upscaler: Any, method: Method, /, *args: Any, **kwargs: Any) -> Any:
    with fusing(upscaler.model):
        return method(*args, **kwargs)


class OptimizeVAE:
    CATEGORY = "cliffless"
    DESCRIPTION = "Fuses the VAE's operators, and tells ComfyUI how much memory it then needs."
    FUNCTION = "optimize"
    RETURN_TYPES = ("VAE",)

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        return {"required": {"vae": ("VAE",)}}

    def optimize(self, vae: Any) -> tuple[Any]:
        if isinstance(vae, _Copy):
            return (vae,)
        model = getattr(vae, "first_stage_model", None)
        if not (isinstance(model, nn.Module) and all(hasattr(model, n) for n in _DIRECTIONS)):
            raise ValueError("This VAE holds no model that encodes and decodes")
        decoding, encoding = Needs(vae.memory_used_decode), Needs(vae.memory_used_encode)
        made = _copy_with(
            vae,
            decode=partial(_decoding_whole, decoding),
            decode_tiled=partial(_running, "decode", decoding),
            encode=partial(_running, "encode", encoding),
            encode_tiled=partial(_running, "encode", encoding),
        )
        made.memory_used_decode, made.memory_used_encode = decoding.estimate, encoding.estimate
        return (made,)


class OptimizeUpscaler:
    CATEGORY = "cliffless"
    DESCRIPTION = "Fuses the upscale model's operators."
    FUNCTION = "optimize"
    RETURN_TYPES = ("UPSCALE_MODEL",)

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        return {"required": {"upscale_model": ("UPSCALE_MODEL",)}}

    def optimize(self, upscale_model: Any) -> tuple[Any]:
        if isinstance(upscale_model, _Copy):
            return (upscale_model,)
        if not isinstance(getattr(upscale_model, "model", None), nn.Module):
            raise ValueError("This upscale model holds no PyTorch module")
        return (_copy_with(upscale_model, __call__=_upscaling),)
