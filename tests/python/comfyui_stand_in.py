"""What the node meets in ComfyUI: layers that cast and patch their weights, a VAE that asks for an
estimate and falls back to tiles, and an upscaler's wrapper."""

import torch
from torch import nn
from torch.nn import functional


class CastingConv(nn.Conv2d):
    """An offloaded layer borrows memory for its weights, which is reused behind PyTorch's back."""

    comfy_cast_weights = False
    weight_function = bias_function = ()

    def forward(self, x):
        if not (self.comfy_cast_weights or self.weight_function):
            return super().forward(x)
        lent = [each.float().numpy().copy() for each in (self.weight, self.bias)]
        weight, bias = (torch.from_numpy(each).to(x.dtype) for each in lent)
        for patch in self.weight_function:
            weight = patch(weight)
        for patch in self.bias_function:
            bias = patch(bias)
        y = self._conv_forward(x, weight, bias)
        for each in lent:
            each.fill(7)
        return y


class Block(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.norm, self.conv = nn.GroupNorm(4, channels), CastingConv(channels, channels, 3, 1, 1)
        self.most_pixels = None

    def forward(self, x):
        y = self.conv(functional.silu(self.norm(x), inplace=True))
        if self.most_pixels and x.shape[2] * x.shape[3] > self.most_pixels:
            raise torch.OutOfMemoryError
        return x + y


def network(inputs, outputs, *resampling):
    layers = CastingConv(inputs, 16, 3, 1, 1), Block(16), *resampling
    return nn.Sequential(*layers, CastingConv(16, outputs, 3, 1, 1)).eval()


class Autoencoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = network(3, 4, nn.AvgPool2d(2))
        self.decoder = network(4, 3, nn.Upsample(scale_factor=2))

    def encode(self, x):
        return self.encoder(x)

    def decode(self, z):
        return self.decoder(z)


class VAE:
    def __init__(self):
        self.first_stage_model, self.vae_dtype = Autoencoder(), torch.float32
        self.memory_used_decode = lambda shape, dtype: 10**5 * shape[2] * shape[3]
        self.memory_used_encode = lambda shape, dtype: 10**4 * shape[2] * shape[3]
        self.asked_for, self.rescaled_on = [], []
        self.output_device, self.images_at_once = torch.device("cpu"), 9

    def decoded(self, z):
        image = self.first_stage_model.decode(z.to(self.vae_dtype)).to(self.output_device)
        self.rescaled_on.append(image.device.type)
        return image.float() / 2

    def decode(self, z):
        self.asked_for.append(self.memory_used_decode(z.shape, self.vae_dtype))
        try:
            return torch.cat([self.decoded(each) for each in z.split(self.images_at_once)])
        except torch.OutOfMemoryError:
            pass
        return self.decode_tiled(z)

    def decode_tiled(self, z):
        return torch.cat([self.decoded(tile) for tile in z.split(8, 2)], 2)

    def encode(self, x):
        self.asked_for.append(self.memory_used_encode(x.shape, self.vae_dtype))
        return self.first_stage_model.encode(x.to(self.vae_dtype))


class Upscaler:
    def __init__(self):
        self.model, self.scale = network(3, 3, nn.Upsample(scale_factor=2)), 2

    def __call__(self, image):
        return self.model(image)
