"""The models that models.py times, with random weights. Each is built on the default device."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn


@dataclass
class Work:
    title: str
    model: nn.Module
    inputs: tuple[Tensor, ...]
    repeats: int = 1
    trains: bool = False
    autocast: torch.dtype | None = None
    is_one_call: bool = False  # of an operator, with nothing for other peers to improve
    matmul: bool = False


class Method(nn.Module):
    """A model, called in the way that gives its result as a tensor."""

    def __init__(self, model: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs: Tensor) -> Any:
        return self.call(self.model, *inputs)


def cast(model: nn.Module, dtype: torch.dtype) -> nn.Module:
    return nn.Module.to(model, dtype)  # diffusers' own warns


def image_decoder(dtype: torch.dtype) -> nn.Module:
    """Stable Diffusion's, which SDXL shares."""
    vae = import_module("diffusers").AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=[128, 256, 512, 512],
        layers_per_block=2,
    )
    return Method(cast(vae, dtype), lambda model, latents: model.decode(latents).sample)


def vae(on_gpu: bool) -> Work:
    dtype, name, size = (
        (torch.bfloat16, "bfloat16", 128) if on_gpu else (torch.float32, "float32", 64)
    )
    latents = torch.randn(1, 4, size, size, dtype=dtype)
    return Work(
        f"SDXL's VAE, decode to {8 * size}x{8 * size}, {name}", image_decoder(dtype), (latents,)
    )


def vae_tf32(_: bool) -> Work:
    title = "SDXL's VAE, decode to 832x1024, float32 with TF32"
    return Work(title, image_decoder(torch.float32), (torch.randn(1, 4, 104, 128),))


def vae_bf16(_: bool) -> Work:
    latents = torch.randn(1, 4, 64, 64, dtype=torch.bfloat16)
    return Work("SDXL's VAE, decode to 512x512, bfloat16", image_decoder(latents.dtype), (latents,))


def wan(_: bool) -> Work:
    video = cast(import_module("diffusers").AutoencoderKLWan(), torch.bfloat16)
    decoder = Method(video, lambda model, latents: model.decode(latents).sample)
    latents = torch.randn(1, 16, 5, 60, 104, dtype=torch.bfloat16)
    return Work("Wan's VAE, decode to 17x480x832, bfloat16", decoder, (latents,))


def hunyuan(_: bool) -> Work:
    decoder = cast(import_module("diffusers").AutoencoderKLHunyuanVideo().decoder, torch.bfloat16)
    latents = torch.randn(1, 16, 3, 40, 64, dtype=torch.bfloat16)
    return Work("HunyuanVideo's VAE, decode to 9x320x512, bfloat16", decoder, (latents,))


def hifigan(_: bool) -> Work:
    transformers = import_module("transformers")
    config = transformers.SpeechT5HifiGanConfig(
        upsample_rates=(8, 8, 2, 2), upsample_kernel_sizes=(16, 16, 4, 4), initializer_range=0.02
    )
    generator = cast(transformers.SpeechT5HifiGan(config), torch.float16)
    spectra = torch.randn(8, 864, 80, dtype=torch.float16)
    return Work("HiFi-GAN V1, 8 clips of 10 s, float16", generator, (spectra,), 3)


def unet(on_gpu: bool) -> Work:
    dtype, name = (torch.float16, "float16") if on_gpu else (torch.float32, "float32")
    net = cast(import_module("diffusers").UNet2DConditionModel(cross_attention_dim=768), dtype)
    latents, text = (torch.randn(1, *size, dtype=dtype) for size in ((4, 64, 64), (77, 768)))
    step = Method(net, lambda model, *inputs: model(*inputs).sample)
    inputs = (latents, torch.tensor([500]), text)
    return Work(
        f"Stable Diffusion 1.5 UNet step, batch 1, {name}", step, inputs, 3 if on_gpu else 1
    )


def resnet_50() -> nn.Module:
    transformers = import_module("transformers")
    net = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000))
    for name, parameter in net.named_parameters():
        if name.endswith("layer.2.normalization.weight"):  # else rounding errors grow without end
            nn.init.constant_(parameter, 0.1)
    return Method(net, lambda model, images: model(images).logits)


def resnet(on_gpu: bool) -> Work:
    dtype, name, batch = (
        (torch.bfloat16, "bfloat16", 64) if on_gpu else (torch.float32, "float32", 1)
    )
    images = torch.randn(batch, 3, 224, 224, dtype=dtype)
    return Work(f"ResNet-50, batch {batch}, {name}", cast(resnet_50(), dtype), (images,), 5)


def resnet_bf16(_: bool) -> Work:
    images = torch.randn(16, 3, 224, 224, dtype=torch.bfloat16)
    return Work("ResNet-50, batch 16, bfloat16", cast(resnet_50(), images.dtype), (images,), 3)


def training(on_gpu: bool) -> Work:
    autocast, name, batch = (
        (torch.bfloat16, "bfloat16 autocast", 128) if on_gpu else (None, "float32", 8)
    )
    title, images = f"ResNet-50 training, batch {batch}, {name}", torch.randn(batch, 3, 224, 224)
    return Work(title, resnet_50(), (images,), 2, trains=True, autocast=autocast)


def mobilenet(on_gpu: bool) -> Work:
    dtype, name = (torch.float16, "float16") if on_gpu else (torch.float32, "float32")
    net = import_module("torchvision.models").mobilenet_v3_large()
    for module in net.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
    net(torch.randn(8, 3, 224, 224))  # with untrained statistics, the signal dies out
    images = torch.randn(1, 3, 224, 224, dtype=dtype)
    return Work(f"MobileNetV3, batch 1, {name}", cast(net, dtype), (images,), 10)


class VolumeUNet(nn.Module):
    """For segmenting medical scans."""

    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256, 320)) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.down = nn.ModuleList([self.stage(1, widths[0]), *(self.stage(*s, 2) for s in steps)])
        self.up = nn.ModuleList(nn.ConvTranspose3d(b, a, 2, 2) for a, b in steps[::-1])
        self.merge = nn.ModuleList(self.stage(2 * a, a) for a, _ in steps[::-1])
        self.head = nn.Conv3d(widths[0], 3, 1)

    @staticmethod
    def stage(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
        layers: list[nn.Module] = []
        for channels, step in ((inputs, stride), (outputs, 1)):
            layers += [nn.Conv3d(channels, outputs, 3, step, 1)]
            layers += [nn.InstanceNorm3d(outputs, affine=True), nn.LeakyReLU(inplace=True)]
        return nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Any:
        skips = [x := stage(x) for stage in self.down]
        for up, merge, skip in zip(self.up, self.merge, skips[-2::-1], strict=True):
            x = merge(torch.cat([up(x), skip], 1))
        return self.head(x)


def unet3d(on_gpu: bool) -> Work:
    autocast, name, size = (
        (torch.float16, "float16 autocast", 128) if on_gpu else (None, "float32", 64)
    )
    title, scans = (
        f"3-D U-Net training, 2x{size}x{size}x{size}, {name}",
        torch.randn(2, 1, *[size] * 3),
    )
    return Work(title, VolumeUNet(), (scans,), trains=True, autocast=autocast)


class Function(nn.Module):
    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.forward = function


one_call = partial(Work, is_one_call=True)


def tiny(_: bool) -> Work:
    inputs = (torch.randn(1, 8, 8, 8), torch.randn(8, 8, 3, 3), torch.randn(8))
    return one_call("A tiny conv2d", Function(torch.conv2d), inputs, 1000)


def matmul(_: bool) -> Work:
    title, inputs = (
        "matmul of 1x256x256 by 1x256x2, with matmul=True",
        (torch.randn(1, 256, 256), torch.randn(1, 256, 2)),
    )
    return one_call(title, Function(torch.matmul), inputs, 5000, matmul=True)


_ON_GPU = (vae, vae_tf32, wan, hunyuan, hifigan, unet, resnet, training, unet3d, mobilenet, tiny)
_ON_CPU = (vae, unet, resnet, training, tiny, matmul)
_WITH_BF16 = (vae_bf16, resnet_bf16)
WORKS: dict[str, Callable[[bool], Work]] = {
    make.__name__: make for make in (*_ON_GPU, *_ON_CPU, *_WITH_BF16)
}
USUAL = {
    "cuda": [make.__name__ for make in _ON_GPU],
    "cpu": [make.__name__ for make in _ON_CPU + _WITH_BF16 * torch.cpu._is_avx512_bf16_supported()],
}
