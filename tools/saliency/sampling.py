"""Random tensors with shapes that broadcast over a batch of shape (n, channels, rows, columns)."""

import torch
from torch.nn import functional


def sample_uniform(low: float, high: float, *shape: int) -> torch.Tensor:
    return low + (high - low) * torch.rand(*shape, *[1] * (4 - len(shape)))


def sample_bernoulli(probability: float, batch_size: int) -> torch.Tensor:
    return (sample_uniform(0, 1, batch_size) < probability).float()


def sample_rows(tensor: torch.Tensor, batch_size: int) -> torch.Tensor:
    return tensor[torch.randint(len(tensor), (batch_size,))]


def sample_ground(scenes: torch.Tensor, batch_size: int) -> torch.Tensor:
    """Return the lower two thirds of `batch_size` random `scenes`, at full size, in [0, 1]."""
    size = scenes.shape[-1]
    return functional.interpolate(
        sample_rows(scenes, batch_size)[..., size // 3 :, :] / 255, (size, size)
    )


def sample_noise(batch_size: int, row_count: int, column_count: int, size: int) -> torch.Tensor:
    """Return four octaves of value noise, with shape (`batch_size`, 1, `size`, `size`).

    The first octave has a grid of `row_count` by `column_count` values.
    """
    grids = (
        torch.randn(batch_size, 1, row_count * octave_scale, column_count * octave_scale)
        / octave_scale
        for octave_scale in (1, 2, 4, 8)
    )
    return sum(functional.interpolate(grid, (size, size), mode="bilinear") for grid in grids)
