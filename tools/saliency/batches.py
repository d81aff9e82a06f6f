"""Sampling and augmentation of training batches.

The augmentations add cases that DATA lacks: white on white, smooth backgrounds, small subjects,
dark skin, and objects in other colors.
"""

from typing import NamedTuple

import torch
from torch.nn import functional

from tools.saliency.examples import Examples
from tools.saliency.network import INPUT_SIZE
from tools.saliency.sampling import sample_bernoulli, sample_uniform

BATCH_SIZE = 64
# The rows of a batch that each augmentation applies to
_WHITE_ROWS, _SMOOTH_ROWS, _PASTED_ROWS, _NEUTRAL_ROWS, _EMPTY_ROWS = (
    slice(1),
    slice(1, 3),
    slice(3, 6),
    slice(6, 9),
    9,
)
_PERMUTED_ROWS = slice(10, 15)


class Batch(NamedTuple):
    images: torch.Tensor  # (n, 3, INPUT_SIZE, INPUT_SIZE), in [0, 1]
    pixel_targets: torch.Tensor  # (n, 3, INPUT_SIZE / 2, INPUT_SIZE / 2): subject, skin and paint
    image_targets: torch.Tensor  # (n, 2): scene and sunset
    has_natural_skin: torch.Tensor  # (n,): 0 where an augmentation changed the hue of skin


def sample_batch(examples: Examples) -> Batch:
    is_scene, pasted_count = (
        examples.image_targets[:, 0] > 0.5,
        _PASTED_ROWS.stop - _PASTED_ROWS.start,
    )
    example_indices = torch.cat(
        [
            torch.multinomial(examples.sampling_weights * ~is_scene, _EMPTY_ROWS, True),
            torch.multinomial(examples.sampling_weights, BATCH_SIZE - _EMPTY_ROWS, True),
            torch.multinomial(examples.sampling_weights * is_scene, pasted_count, True),
        ]
    )
    planes, backgrounds = apply_random_affine(
        examples.planes.index_select(0, example_indices)
    ).split(BATCH_SIZE)
    image_targets = examples.image_targets[example_indices[:BATCH_SIZE]]
    has_natural_skin = torch.ones(BATCH_SIZE)
    darken_skin(planes)
    whiten_subjects(planes[_WHITE_ROWS])
    paste_subjects(
        planes[_SMOOTH_ROWS], sample_smooth_backgrounds(_SMOOTH_ROWS.stop - _SMOOTH_ROWS.start)
    )
    paste_subjects(planes[_PASTED_ROWS], backgrounds[:, :3])
    desaturate_subjects(planes[_NEUTRAL_ROWS])
    if torch.rand(1) < 0.4:
        planes[_EMPTY_ROWS, :3], planes[_EMPTY_ROWS, 3:] = sample_smooth_backgrounds(1), 0
        image_targets[_EMPTY_ROWS] = torch.tensor([1, 0])
    channel_order = torch.randperm(3)
    planes[_PERMUTED_ROWS, :3] = planes[_PERMUTED_ROWS, channel_order]
    image_targets[_PERMUTED_ROWS, 1] *= channel_order[0] == 0
    has_natural_skin[_WHITE_ROWS] = has_natural_skin[_PERMUTED_ROWS] = 0
    return Batch(
        jitter_colors(planes[:, :3]),
        functional.avg_pool2d(planes[:, 3:], 2),
        image_targets,
        has_natural_skin,
    )


def apply_random_affine(source_planes: torch.Tensor) -> torch.Tensor:
    """Randomly crop, mirror and rotate `source_planes`.

    Some rows are cropped to their subject's bounding box, and _PASTED_ROWS are scaled down.
    """
    batch_size, size = len(source_planes), source_planes.shape[-1]
    zoom = (sample_uniform(0.75, 1.08, batch_size) * sample_uniform(0.9, 1.1, batch_size, 2)).view(
        batch_size, 2
    )
    zoom[_PASTED_ROWS] *= sample_uniform(1, 2, _PASTED_ROWS.stop - _PASTED_ROWS.start)[:, 0, 0]
    shift = (1 - zoom).abs() * sample_uniform(-0.9, 0.9, batch_size, 2).view(batch_size, 2)
    for index in range(0, BATCH_SIZE, 12):
        subject_coordinates = (source_planes[index, 3] > 127).nonzero().flip(1) / (size / 2) - 1
        if len(subject_coordinates) > size * size / 8:
            box_min, box_max = subject_coordinates.amin(0), subject_coordinates.amax(0)
            zoom[index], shift[index] = (
                zoom[index] * 0.58 * (box_max - box_min),
                (box_max + box_min) / 2,
            )
    zoom[:, 0] *= torch.randn(batch_size).sign()
    rotation = 0.05 * torch.randn(batch_size, 1, 1) * torch.tensor([[0, 1], [-1, 0]])
    affine_matrices = torch.cat([torch.diag_embed(zoom) + rotation, shift[..., None]], 2)
    grid = functional.affine_grid(
        affine_matrices, [batch_size, 1, INPUT_SIZE, INPUT_SIZE], align_corners=False
    )
    warped_planes = functional.grid_sample(
        source_planes.float(), grid, padding_mode="border", align_corners=False
    )
    warped_planes[_PASTED_ROWS, 3] *= grid[_PASTED_ROWS].abs().amax(-1) < 1
    return warped_planes.div_(255)


def paste_subjects(planes: torch.Tensor, backgrounds: torch.Tensor) -> None:
    planes[:, :3] = torch.lerp(backgrounds, planes[:, :3], planes[:, 3:4])


def sample_smooth_backgrounds(batch_size: int) -> torch.Tensor:
    colors = sample_uniform(0, 1.3, batch_size) + sample_uniform(
        -0.3, 0.3, batch_size, 3
    ) * sample_bernoulli(0.5, batch_size)
    corner_colors = (
        colors + sample_uniform(0, 0.08, batch_size) * torch.randn(batch_size, 1, 2, 2)
    ).clamp(0, 1)
    return functional.interpolate(corner_colors, INPUT_SIZE, mode="bilinear")


def darken_skin(planes: torch.Tensor) -> None:
    """Darken the skin in a random half of `planes`, because DATA has mostly light skin."""
    batch_size = len(planes)
    gains = sample_uniform(0.25, 0.85, batch_size) ** torch.tensor([1, 1.15, 1.25])[:, None, None]
    skin_alpha = (
        torch.sigmoid(12 * (planes[:, 4:5] - 0.4))
        * planes[:, 3:4]
        * sample_bernoulli(0.5, batch_size)
    )
    planes[:, :3] *= 1 + (gains - 1) * skin_alpha


def whiten_subjects(planes: torch.Tensor) -> None:
    """Convert `planes` in place to white subjects on white backgrounds."""
    batch_size = len(planes)
    shade = (1 - planes[:, :3].mean(1, keepdim=True)) * sample_uniform(0.1, 0.4, batch_size)
    planes[:, :3] = sample_uniform(0.93, 1, batch_size) - shade
    paste_subjects(planes, sample_uniform(0.96, 1.04, batch_size).clamp(max=1))


def desaturate_subjects(planes: torch.Tensor) -> None:
    """Desaturate the subjects of `planes` in place, so that the network cannot rely on chroma."""
    rgb, batch_size = planes[:, :3], len(planes)
    max_channel, min_channel = rgb.amax(1, keepdim=True), rgb.amin(1, keepdim=True)
    gray_values = min_channel + (max_channel - min_channel) * sample_uniform(
        -0.4, 1.6, batch_size
    ).clamp(0, 1.2)
    planes[:, :3] = torch.lerp(rgb, gray_values, planes[:, 3:4] * (1 - planes[:, 4:5]))


def jitter_colors(rgb: torch.Tensor) -> torch.Tensor:
    batch_size, gray = len(rgb), rgb.mean(1, keepdim=True)
    rgb = torch.lerp(gray, rgb, sample_uniform(0.8, 1.3, batch_size))
    rgb *= sample_uniform(0.75, 1.2, batch_size) * sample_uniform(0.95, 1.05, batch_size, 3)
    rgb += sample_uniform(-0.05, 0.05, batch_size) + sample_uniform(
        0, 0.015, batch_size
    ) * torch.randn_like(gray)
    return rgb.clamp_(0, 1)
