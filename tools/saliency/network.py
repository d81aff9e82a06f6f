"""The torch definition of the network in colorcat/analysis/segmentation/saliency.py.

Feature maps have shape (n, size, size, channels).
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

INPUT_SIZE = 64  # The output has half this size.
PIXEL_OUTPUT_COUNT, IMAGE_OUTPUT_COUNT = 3, 2

CHANNEL_COUNTS = (16, 32, 64, 96)  # at sizes 32, 16, 8 and 4
RESIDUAL_WIDTHS = ((64,), (96, 96), (192, 192, 192))  # hidden channels after each downsampling


class PointwiseConv(nn.Module):
    """A 1×1 convolution and a ReLU, with a batch norm that is folded into exported weights."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(in_channels, out_channels) / in_channels**0.5)
        self.norm = nn.BatchNorm1d(out_channels)

    def forward(self, feature_maps: torch.Tensor) -> torch.Tensor:
        activations = self.norm(feature_maps.flatten(0, -2) @ self.weight).relu_()
        return activations.view(*feature_maps.shape[:-1], -1)

    def export_weights(self) -> torch.Tensor:
        gain = self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()
        return torch.vstack([self.norm.bias - gain * self.norm.running_mean, gain * self.weight])


class Linear(nn.Linear):
    def export_weights(self) -> torch.Tensor:
        return torch.vstack([self.bias, self.weight.T])


class DepthwiseConv(nn.Conv2d):
    """A 3×3 depthwise convolution."""

    def __init__(self, channel_count: int, stride: int) -> None:
        super().__init__(
            channel_count, channel_count, 3, stride, 1, groups=channel_count, bias=False
        )
        self.weight.data[..., 1, 1] += 0.5

    def forward(self, feature_maps: torch.Tensor) -> torch.Tensor:
        return super().forward(feature_maps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

    def export_weights(self) -> torch.Tensor:
        return self.weight.flatten(1).T


class SeparableConv(nn.Sequential):
    def __init__(self, in_channels: int, out_channels: int, stride: int = 1) -> None:
        super().__init__(
            DepthwiseConv(in_channels, stride), PointwiseConv(in_channels, out_channels)
        )


class Residual(nn.Sequential):
    def __init__(self, channel_count: int, hidden_channels: int) -> None:
        super().__init__(
            SeparableConv(channel_count, hidden_channels), Linear(hidden_channels, channel_count)
        )

    def forward(self, feature_maps: torch.Tensor) -> torch.Tensor:
        return feature_maps + super().forward(feature_maps)


def upsample_bilinear(feature_maps: torch.Tensor) -> torch.Tensor:
    upsampled_features = functional.interpolate(
        feature_maps.permute(0, 3, 1, 2), scale_factor=2, mode="bilinear"
    )
    return upsampled_features.permute(0, 2, 3, 1)


class Network(nn.Module):
    """A U-Net that maps RGB in [0, 1], of shape (n, 3, 64, 64), to pixel and image logits.

    The output shapes are (n, PIXEL_OUTPUT_COUNT, 32, 32) and (n, IMAGE_OUTPUT_COUNT).
    """

    def __init__(self) -> None:
        super().__init__()
        self.stem = PointwiseConv(14, CHANNEL_COUNTS[0])
        self.encoder = nn.ModuleList(
            nn.Sequential(
                SeparableConv(in_channels, out_channels, 2),
                *(Residual(out_channels, hidden_channels) for hidden_channels in hidden_widths),
            )
            for in_channels, out_channels, hidden_widths in zip(
                CHANNEL_COUNTS, CHANNEL_COUNTS[1:], RESIDUAL_WIDTHS, strict=False
            )
        )
        self.context = PointwiseConv(CHANNEL_COUNTS[3], CHANNEL_COUNTS[3])
        self.image_head = Linear(CHANNEL_COUNTS[3], IMAGE_OUTPUT_COUNT)
        self.bottleneck = SeparableConv(CHANNEL_COUNTS[3], CHANNEL_COUNTS[2])
        self.decoder = nn.ModuleList(
            [
                nn.Sequential(
                    Residual(CHANNEL_COUNTS[2], 96),
                    SeparableConv(CHANNEL_COUNTS[2], CHANNEL_COUNTS[1]),
                ),
                SeparableConv(CHANNEL_COUNTS[1], CHANNEL_COUNTS[0]),
                SeparableConv(CHANNEL_COUNTS[0], CHANNEL_COUNTS[0]),
            ]
        )
        self.pixel_head = Linear(CHANNEL_COUNTS[0], PIXEL_OUTPUT_COUNT)

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        axis_coordinates = torch.linspace(-1, 1, INPUT_SIZE // 2)
        coordinates = torch.stack(
            torch.meshgrid(axis_coordinates, axis_coordinates, indexing="ij"), dim=-1
        )
        patches = functional.pixel_unshuffle(4 * images - 2, 2).permute(0, 2, 3, 1)
        feature_maps = self.stem(
            torch.cat([patches, coordinates.expand(len(images), -1, -1, -1)], -1)
        )
        skip_connections = []
        for stage in self.encoder:
            skip_connections.append(feature_maps)
            feature_maps = stage(feature_maps)
        context = self.context(feature_maps.mean((1, 2)))
        feature_maps = self.bottleneck(feature_maps + context[:, None, None])
        for stage in self.decoder:
            feature_maps = stage(upsample_bilinear(feature_maps) + skip_connections.pop())
        return self.pixel_head(feature_maps).permute(0, 3, 1, 2), self.image_head(context)

    @torch.no_grad()
    def export_layers(self) -> list[np.ndarray]:
        """Return the layer weights in execution order.

        Each array has shape (9, channels) or (1 + inputs, outputs).
        """
        modules = (module for module in self.modules() if hasattr(module, "export_weights"))
        return [module.export_weights().contiguous().numpy() for module in modules]
