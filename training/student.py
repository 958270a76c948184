"""A causal network in PyTorch, with the same layers as the runtime's."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

from rtspk.encoders.bands import BANDS
from rtspk.encoders.network import Layer


class Shape(NamedTuple):
    """One layer. With no `bands` it takes them all, and is dense."""

    channels: int
    taps: int = 1  # in time
    bands: int = 0
    stride: int = 1  # in frequency
    residual: bool = False  # whether its input is added before the ReLU


class Student(nn.Module):
    """ReLU layers, and then a linear one whose outputs add up over time to an embedding.

    Each plane of the input is multiplied by its `scale`, after its `shift` is added.
    """

    def __init__(
        self, shapes: Sequence[Shape], width: int, scale: Sequence[float], shift: Sequence[float]
    ) -> None:
        super().__init__()
        self.shapes, self.hidden = shapes, nn.ModuleList()
        self.scale, self.shift = torch.tensor(scale), torch.tensor(shift)
        channels, height = len(scale), BANDS
        for shape in shapes:
            if shape.bands:
                size, stride = (shape.taps, shape.bands), (1, shape.stride)
                layer = nn.Conv2d(channels, shape.channels, size, stride)
                height = (height - shape.bands) // shape.stride + 1
            else:
                layer, height = nn.Linear(shape.taps * height * channels, shape.channels), 1
            nn.init.kaiming_normal_(layer.weight)
            nn.init.zeros_(layer.bias)
            layer.weight.data *= 0.3 if shape.residual else 1
            self.hidden.append(layer)
            channels = shape.channels
        self.embedding = nn.Linear(channels, width)
        self.to(memory_format=torch.channels_last)

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        """From [scenes, steps, planes, bands], each dense layer's [scenes, steps, channels]."""
        reach = sum(shape.taps - 1 for shape in self.shapes if shape.bands)
        x = (functional.pad(x, (0, 0, 0, 0, reach, 0)).mT + self.shift) * self.scale
        x, outputs = x.bfloat16().contiguous().permute(0, 3, 1, 2), []
        with torch.autocast("cpu", torch.bfloat16):
            for shape, layer in zip(self.shapes, self.hidden, strict=True):
                if shape.bands:
                    x = layer(x).relu_()
                    continue
                x = taps = x.permute(0, 2, 3, 1).flatten(2) if x.dim() == 4 else x
                if shape.taps > 1:
                    padded = functional.pad(x, (0, 0, shape.taps - 1, 0))
                    taps = torch.cat(
                        [padded[:, n : n + x.shape[1]] for n in range(shape.taps)], dim=2
                    )
                x = (layer(taps) + x if shape.residual else layer(taps)).relu_()
                outputs.append(x)
        return outputs

    def layers(self) -> list[Layer]:
        """The same network for the runtime, with the input's scaling and residuals folded in."""
        found, channels = [], len(self.scale)
        modules = [*self.hidden, self.embedding]
        for shape, module in zip([*self.shapes, Shape(0)], modules, strict=True):
            weight, bias = module.weight.detach().clone(), module.bias.detach().clone()
            if shape.bands:
                weight = weight.permute(2, 3, 1, 0)
            else:
                weight = weight.T.reshape(shape.taps, -1, channels, len(bias))
            if shape.residual:
                weight[-1, 0] += torch.eye(channels)
            if not found:
                weight = weight * self.scale[:, None]
                bias += (weight * self.shift[:, None]).sum((0, 1, 2))
            arrays, relu = (weight.numpy().copy(), bias.numpy()), module is not self.embedding
            found.append(Layer(*arrays, len(found), shape.stride, 1, relu))
            channels = len(bias)
        return found
