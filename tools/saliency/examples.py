"""The training examples: images, their targets and their sampling weights."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from tools.labels import read_labels
from tools.saliency.dataset import ImageSet, resize_square
from tools.saliency.synthetic_flowers import render_flowers
from tools.saliency.synthetic_skies import render_scenes

SYNTHETIC_COUNT = 3000  # sunsets; there are half as many flowers and daylight skies
CROP_FRACTIONS = 0.8, 0.7, 0.5, 0.3  # of a large scene; the smallest crops are only texture
# The total sampling weight of the images that have a subject, by path prefix
SUBJECT_WEIGHTS = {
    ("subjects/",): 35,
    ("thumbnails/",): 9,
    ("garments/",): 3.5,
    ("named/cars/",): 2.5,
    ("named/web/",): 2.5,
    ("wang/", "holidays/", "designer-palettes/"): 2,
}
FLOWER_OVERSAMPLING, SYNTHETIC_FLOWER_WEIGHT = 4, 1.5
MAX_TEXTURE_CONFIDENCE, MIN_SUBJECT_CONFIDENCE = 0.03, 0.35
SCENE_WEIGHTS = {
    "uncropped": 4,
    "crops": 2,
    "textures": 0.8,
    "sunsets": 0.3,
    "synthetic sunsets": 1.5,
    "synthetic days": 0.7,
}


class Examples(NamedTuple):
    planes: torch.Tensor  # (n, 6, size, size), 8-bit: red, green, blue, subject, skin and paint
    image_targets: torch.Tensor  # (n, 2): the probabilities of a scene and of a sunset
    sampling_weights: torch.Tensor  # (n,)


def build_examples(
    data_directory: Path,
    images: ImageSet,
    pixel_targets: torch.Tensor,
    scene_probabilities: torch.Tensor,
) -> Examples:
    """Return the examples of `images`, plus synthetic examples built from `data_directory`.

    `pixel_targets` and `scene_probabilities` are the teacher's predictions for `images`.
    """
    groups = (
        build_real_examples(images, pixel_targets, scene_probabilities),
        *iter_synthetic_examples(data_directory, images),
    )
    return Examples(*(torch.cat(parts).contiguous() for parts in zip(*groups, strict=True)))


def build_real_examples(
    images: ImageSet, pixel_targets: torch.Tensor, scene_probabilities: torch.Tensor
) -> Examples:
    categories, is_training = images.categories, images.is_training
    # A web image that the teacher cannot segment is nearly always a texture.
    mask_confidence = compute_mask_confidence(pixel_targets[:, 0]).numpy()
    is_texture = images.match_prefixes("named/web/") & (mask_confidence < MAX_TEXTURE_CONFIDENCE)
    scene_probabilities = torch.where(torch.from_numpy(is_texture), 1, scene_probabilities)
    is_scene, is_sunset = (scene_probabilities > 0.5).numpy(), categories == "sunsets"
    oversampling = np.where(categories == "flowers", FLOWER_OVERSAMPLING, 1)
    sampling_weights = np.zeros(len(categories))
    has_subject = ~is_scene & (
        (mask_confidence > MIN_SUBJECT_CONFIDENCE) | images.match_prefixes("subjects/")
    )
    groups = [
        (images.match_prefixes(*prefixes) & has_subject, group_weight)
        for prefixes, group_weight in SUBJECT_WEIGHTS.items()
    ]
    groups += [
        (is_scene & ~is_sunset & ~is_texture, SCENE_WEIGHTS["uncropped"]),
        (is_texture, SCENE_WEIGHTS["textures"]),
        (is_sunset, SCENE_WEIGHTS["sunsets"]),
    ]
    for is_member, group_weight in groups:
        sampling_weights += (
            group_weight
            * (member_weights := oversampling * (is_member & is_training))
            / member_weights.sum()
        )
    planes = torch.cat(
        [images.rgb, pixel_targets * (1 - scene_probabilities.round().byte()[:, None, None, None])],
        1,
    )
    image_targets = torch.stack(
        [scene_probabilities, torch.from_numpy(is_sunset) * scene_probabilities], 1
    )
    return Examples(planes, image_targets, torch.from_numpy(sampling_weights).float())


def iter_synthetic_examples(data_directory: Path, images: ImageSet) -> Iterator[Examples]:
    labels, is_training = read_labels(), images.is_training
    is_land = (images.categories == "scenes") & is_training
    is_large = ~images.match_prefixes("subjects/", "thumbnails/")
    landscapes, object_masks = images.rgb[is_land], images.masks[is_training[: len(images.masks)]]
    for name, rgb in {
        "crops": sample_crops([data_directory / name for name in images.names[is_land & is_large]]),
        "synthetic sunsets": render_scenes(
            landscapes, object_masks, SYNTHETIC_COUNT, is_sunset=True
        ),
        "synthetic days": render_scenes(
            landscapes, object_masks, SYNTHETIC_COUNT // 2, is_sunset=False
        ),
    }.items():
        planes = functional.pad(rgb, (0, 0, 0, 0, 0, 3))
        yield build_uniform_examples(
            planes, [1.0, name == "synthetic sunsets"], SCENE_WEIGHTS[name]
        )
    foliage = landscapes[[labels[name][1] == ["green"] for name in images.names[is_land]]]
    yield build_uniform_examples(
        render_flowers(foliage, SYNTHETIC_COUNT // 2), [0.0, 0.0], SYNTHETIC_FLOWER_WEIGHT
    )


def build_uniform_examples(
    planes: torch.Tensor, image_targets: list[float], total_weight: float
) -> Examples:
    batch_size = len(planes)
    return Examples(
        planes,
        torch.tensor(image_targets).expand(batch_size, 2),
        torch.full((batch_size,), total_weight / batch_size),
    )


def compute_mask_confidence(masks: torch.Tensor) -> torch.Tensor:
    """Return the fraction of the sum of each of `masks` that comes from 8-bit values above 216."""
    return (masks * (masks > 216)).sum((1, 2)) / (masks.sum((1, 2)) + 100 * 255)


def sample_crops(paths: list[Path]) -> torch.Tensor:
    rng, crops = np.random.default_rng(0), []
    for image in map(Image.open, paths):
        for fraction in CROP_FRACTIONS:
            crop_origin = rng.random(2) * (1 - fraction) * image.size
            crops.append(
                resize_square(
                    image, (*crop_origin, *(crop_origin + fraction * np.array(image.size)))
                )
            )
    return torch.stack(crops)
