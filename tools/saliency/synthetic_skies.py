"""Synthetic skies over real landscapes, because DATA has only about forty sunsets.

Daylight skies are rendered too, so that the network cannot identify sunsets by rendering artifacts.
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

# sRGB choices for a sky's horizon, middle, top and clouds.
SUNSET_COLORS = (
    [
        (255, 190, 60),
        (255, 140, 40),
        (245, 90, 30),
        (250, 180, 110),
        (250, 130, 110),
        (255, 225, 120),
    ],
    [
        (240, 130, 40),
        (205, 70, 40),
        (225, 160, 110),
        (215, 110, 130),
        (190, 140, 100),
        (170, 150, 140),
    ],
    [(170, 85, 35), (90, 30, 35), (80, 110, 160), (95, 70, 130), (115, 110, 115), (30, 50, 85)],
    [(70, 55, 65), (120, 70, 50), (255, 150, 70), (245, 120, 120), (110, 95, 110), (190, 60, 40)],
)
DAYLIGHT_COLORS = (
    [(215, 228, 240), (170, 205, 240), (235, 235, 235), (200, 200, 195), (110, 140, 190)],
    [(140, 185, 235), (90, 150, 225), (200, 205, 212), (150, 160, 175), (50, 80, 140)],
    [(60, 120, 210), (30, 80, 170), (165, 172, 185), (105, 115, 130), (15, 30, 70)],
    [(250, 250, 250), (235, 238, 245), (150, 155, 168), (95, 100, 112)],
)


def render_scenes(
    landscapes: torch.Tensor, object_masks: torch.Tensor, batch_size: int, *, is_sunset: bool
) -> torch.Tensor:
    """Return `batch_size` 8-bit RGB images of a synthetic sky above one of `landscapes`.

    If `is_sunset` is True, an image may contain one of `object_masks` as a silhouette.
    """
    horizon_y = sample_uniform(0.35, 0.9, batch_size)
    sky, horizon_color = render_sky(SUNSET_COLORS if is_sunset else DAYLIGHT_COLORS, horizon_y)
    land = sample_ground(landscapes, batch_size)
    ripples = 1 + sample_uniform(0.03, 0.25, batch_size) * sample_noise(
        batch_size, 24, 3, IMAGE_SIZE
    )
    reflected_rows = (
        ((2 * horizon_y - Y_COORDINATES).clamp(0, 1) * (IMAGE_SIZE - 1)).long().expand_as(sky)
    )
    water = torch.lerp(sky.gather(2, reflected_rows), land, sample_uniform(0, 0.3, batch_size))
    water *= sample_uniform(0.3, 0.9, batch_size) * ripples
    if is_sunset:
        land *= sample_uniform(0.15, 1, batch_size) ** 2 * torch.lerp(
            horizon_color, horizon_color**0, sample_uniform(0, 0.7, batch_size)
        )
    ridge_y = horizon_y - sample_uniform(0, 0.3, batch_size) ** 2 * (
        0.7 + sample_noise(batch_size, 1, 4, IMAGE_SIZE)[..., :1, :]
    )
    scene = torch.lerp(sky, land, torch.sigmoid(150 * (Y_COORDINATES - ridge_y)))
    scene = torch.lerp(
        scene,
        water,
        torch.sigmoid(200 * (Y_COORDINATES - horizon_y)) * sample_bernoulli(0.5, batch_size),
    )
    if is_sunset:
        silhouette_alpha = transform_silhouettes(
            sample_rows(object_masks, batch_size)[:, None] / 255, horizon_y
        ) * sample_bernoulli(0.5, batch_size)
        scene = torch.lerp(scene, land * sample_uniform(0, 0.5, batch_size), silhouette_alpha)
    return (255 * scene * sample_uniform(0.7, 1.2, batch_size)).clamp(0, 255).byte()


def render_sky(color_choices: tuple, horizon_y: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return skies with clouds and an optional sun, and the horizon color of each sky.

    Colors are sampled from `color_choices`. `horizon_y` is each horizon's vertical coordinate.
    """
    batch_size = len(horizon_y)
    horizon_color, middle_color, top_color, cloud_color = (
        torch.lerp(*(sample_rows(torch.tensor(choices) / 255, batch_size) for _ in "ab"), 0.25)[
            ..., None, None
        ]
        for choices in color_choices
    )
    x = X_COORDINATES - sample_uniform(0.1, 0.9, batch_size)
    y = Y_COORDINATES - horizon_y + sample_uniform(-0.02, 0.2, batch_size)
    gradient_position = torch.hypot(
        y / horizon_y, x * sample_uniform(0, 0.9, batch_size)
    ) * sample_uniform(1.3, 3.5, batch_size)
    sky = torch.lerp(
        torch.lerp(horizon_color, middle_color, gradient_position.clamp(0, 1)),
        top_color,
        (gradient_position - 1).clamp(0, 1),
    )
    cloud_noise = torch.lerp(
        sample_noise(batch_size, 9, 2, IMAGE_SIZE),
        sample_noise(batch_size, 4, 4, IMAGE_SIZE),
        sample_bernoulli(0.4, batch_size),
    )
    cloud_alpha = torch.sigmoid(
        sample_uniform(1.5, 7, batch_size) * (cloud_noise - sample_uniform(-0.4, 1.6, batch_size))
    )
    cloud_color = cloud_color * (1 + 0.15 * sample_noise(batch_size, 8, 5, IMAGE_SIZE))
    sky = torch.lerp(sky, cloud_color, cloud_alpha * sample_uniform(0.4, 1, batch_size))
    sun_distance, has_sun = torch.hypot(x / 0.75, y), sample_bernoulli(0.6, batch_size)
    halo = torch.exp(-sun_distance / sample_uniform(0.03, 0.22, batch_size)) * sample_uniform(
        0.3, 1.2, batch_size
    )
    sun_alpha = torch.sigmoid(120 * (sample_uniform(-0.02, 0.08, batch_size) - sun_distance))
    return (sky + has_sun * (horizon_color * halo + (horizon_color + 0.3) * sun_alpha)).clamp(
        0, 1
    ), horizon_color


def transform_silhouettes(masks: torch.Tensor, horizon_y: torch.Tensor) -> torch.Tensor:
    batch_size = len(masks)
    zoom = torch.cat(
        [sample_uniform(1, 3, batch_size), sample_uniform(0.9, 2, batch_size)], 1
    ).view(batch_size, 2)
    shift = torch.cat([sample_uniform(-1, 1, batch_size), 1.4 - 2 * horizon_y], 1).view(
        batch_size, 2, 1
    )
    affine_matrices = torch.cat([torch.diag_embed(zoom), shift], 2)
    grid = functional.affine_grid(affine_matrices, [*masks.shape], align_corners=False)
    return functional.grid_sample(masks, grid, align_corners=False)
