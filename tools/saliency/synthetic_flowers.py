"""Synthetic flowers on real foliage.

The flowers in DATA are roses or the backgrounds of insects. Without synthetic flowers, the network
segments only the center of a daisy.
"""

import torch
from torch.nn import functional

from tools.saliency.dataset import IMAGE_SIZE, X_COORDINATES, Y_COORDINATES
from tools.saliency.sampling import (
    sample_bernoulli,
    sample_ground,
    sample_noise,
    sample_rows,
    sample_uniform,
)

PETAL_COLORS = torch.tensor(
    [
        *[(250, 250, 248), (238, 242, 252), (248, 246, 228)] * 2,
        *[(250, 215, 30), (250, 235, 120), (245, 140, 25), (215, 30, 35)],
        *[(240, 130, 185), (245, 205, 220), (150, 90, 210), (105, 125, 235)],
    ]
)
CENTER_COLORS = torch.tensor(
    [(245, 200, 25), (235, 165, 20), (200, 200, 60), (70, 45, 25), (120, 70, 30)]
)
MAX_BACKGROUND_FLOWERS = 6


def render_flowers(foliage: torch.Tensor, batch_size: int) -> torch.Tensor:
    """Render `batch_size` images of flowers over `foliage`.

    Return 8-bit RGB, subject, skin and paint planes of shape (n, 6, IMAGE_SIZE, IMAGE_SIZE).
    """
    leaves = sample_ground(foliage, batch_size)
    blurred_leaves = functional.avg_pool2d(leaves, 7, 1, 3, count_include_pad=False)
    leaves = torch.lerp(leaves, blurred_leaves, sample_bernoulli(0.5, batch_size)) * sample_uniform(
        0.4, 1.1, batch_size
    )
    planes = functional.pad(leaves, (0, 0, 0, 0, 0, 3))
    colors = [
        sample_rows(choices / 255, batch_size)[..., None, None]
        for choices in (PETAL_COLORS, CENTER_COLORS)
    ]
    petal_count = sample_uniform(1.7, 5, batch_size).square().round()
    flower_radius = sample_uniform(0.14, 0.56, batch_size)
    flower_probability = sample_uniform(-0.8, 1, batch_size) * (flower_radius < 0.35)
    for _ in range(MAX_BACKGROUND_FLOWERS):
        flower, alpha = render_flower(
            *colors, petal_count, flower_radius * sample_uniform(0.35, 0.8, batch_size), 0.38
        )
        planes = torch.lerp(
            planes, flower, alpha * (sample_uniform(0, 1, batch_size) < flower_probability)
        )
    planes = torch.lerp(planes, *render_flower(*colors, petal_count, flower_radius, 0.13))
    return (255 * planes).clamp(0, 255).byte()


def render_flower(
    petal_color: torch.Tensor,
    center_color: torch.Tensor,
    petal_count: torch.Tensor,
    flower_radius: torch.Tensor,
    max_offset: float,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Render one flower per batch row, and return its planes and its alpha channel.

    `petal_color`, `center_color`, `petal_count` and `flower_radius` have one entry per row. Each
    flower lies within `max_offset` of the image's center.
    """
    batch_size = len(flower_radius)
    x, y = (
        coordinates
        - 0.5
        + sample_uniform(-max_offset, max_offset, batch_size)
        + 0.05 * flower_radius * sample_noise(batch_size, 5, 5, IMAGE_SIZE)
        for coordinates in (X_COORDINATES, Y_COORDINATES)
    )
    position = torch.complex(x, y) * torch.exp(1j * sample_uniform(0, 6.3, batch_size))
    x, y = (
        position.real / flower_radius,
        position.imag / flower_radius * sample_uniform(1, 1.6, batch_size),
    )
    relative_radius = torch.hypot(x, y)
    notch_depth = torch.sin(petal_count * torch.atan2(y, x) / 2).abs() ** sample_uniform(
        1.5, 5, batch_size
    )
    alpha = torch.sigmoid(
        150
        * flower_radius
        * (1 - sample_uniform(0.1, 0.65, batch_size) * notch_depth - relative_radius)
    )
    shade = sample_uniform(0.05, 0.3, batch_size) * notch_depth + sample_uniform(
        0, 0.25, batch_size
    ) * (1 - relative_radius).clamp(0)
    brightness = (
        sample_uniform(0.75, 1.1, batch_size)
        - shade
        + 0.06 * sample_noise(batch_size, 5, 5, IMAGE_SIZE)
    )
    center_alpha = torch.sigmoid(
        sample_uniform(10, 40, batch_size) * (sample_uniform(0, 0.42, batch_size) - relative_radius)
    )
    rgb = torch.lerp(
        petal_color * brightness,
        center_color * (0.9 + 0.1 * sample_noise(batch_size, 16, 16, IMAGE_SIZE)),
        center_alpha,
    )
    return torch.cat([rgb, alpha**0, 0 * alpha, 0.95 - 0.85 * center_alpha], 1), alpha
