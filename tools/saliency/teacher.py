"""The teacher model: DINOv2 (Oquab et al., 2023) with small heads trained on weak labels.

It predicts targets for the images that have no mask, which triples the saliency network's training
set and makes it more varied.
"""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
lazy from transformers import AutoModel

from tools.fit_terms import get_directory_label
from tools.labels import read_labels
from tools.saliency.dataset import IMAGE_SIZE, ImageSet
from tools.saliency.weak_labels import (
    UNKNOWN,
    complete_flower_mask,
    label_garment,
    label_masked_image,
    label_paint,
)

MODEL_NAME = "facebook/dinov2-small"
PATCHES_PER_AXIS, PATCH_SIZE, FEATURE_COUNT = 10, 14, 384
BATCH_SIZE, EPOCH_COUNT, LEARNING_RATE = 32, 5, 0.004
MAX_CLOSEUP_COUNT = 1500
LABELED_PREFIXES = "named/", "garments/"


@torch.no_grad()
def extract_features(rgb: torch.Tensor) -> torch.Tensor:
    """Return DINOv2's class token and patch tokens for the 8-bit images `rgb`.

    The result has shape (n, 1 + PATCHES_PER_AXIS², FEATURE_COUNT).
    """
    model, features = AutoModel.from_pretrained(MODEL_NAME).eval(), []
    channel_mean, channel_std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[
        ..., None, None
    ]
    for batch in rgb.split(BATCH_SIZE):
        resized_rgb = functional.interpolate(
            batch / 255, PATCHES_PER_AXIS * PATCH_SIZE, mode="bicubic"
        )
        features.append(model((resized_rgb - channel_mean) / channel_std).last_hidden_state.half())
    return torch.cat(features)


def build_conv_block(
    in_channels: int, out_channels: int, kernel_size: int, stride: int = 1
) -> nn.Sequential:
    conv = nn.Conv2d(
        in_channels, out_channels, kernel_size, stride, (kernel_size - 1) // 2, bias=False
    )
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


class Teacher(nn.Module):
    """A model of half-size subject, skin and paint logits, given images and DINOv2 features."""

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Sequential(nn.Dropout(0.1), build_conv_block(FEATURE_COUNT, 96, 1))
        self.summary = nn.Linear(FEATURE_COUNT, 96)
        self.coarse = nn.Sequential(
            build_conv_block(96, 64, 3), nn.Conv2d(64, 64, 1), nn.PixelShuffle(2)
        )
        self.pixels = build_conv_block(3, 16, 4, 2)
        self.fine = nn.Sequential(
            build_conv_block(32, 16, 1), build_conv_block(16, 16, 3), nn.Conv2d(16, 2, 3, 1, 1)
        )
        # Paint is predicted from each patch separately, so that it depends on the object part and
        # not on color.
        self.paint = nn.Conv2d(FEATURE_COUNT, 1, 1)

    def forward(self, rgb: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
        features = features.float() / 2
        patch_features = (
            features[:, 1:].unflatten(1, (PATCHES_PER_AXIS, PATCHES_PER_AXIS)).permute(0, 3, 1, 2)
        )
        coarse_features = self.coarse(
            self.patches(patch_features) + self.summary(features[:, 0])[..., None, None]
        )
        coarse_features, paint_logits = (
            functional.interpolate(planes, IMAGE_SIZE // 2, mode="bilinear")
            for planes in (coarse_features, self.paint(patch_features))
        )
        pixel_features = self.pixels((rgb / 64 - 2).contiguous(memory_format=torch.channels_last))
        return torch.cat(
            [self.fine(torch.cat([coarse_features, pixel_features], 1)), paint_logits], 1
        )


def build_weak_labels(images: ImageSet, index: int, color_names: list[str]) -> torch.Tensor:
    """Return the subject, skin and paint weak labels of the image at `index` in `images`.

    `color_names` are the image's labels. The result holds 8-bit targets and confidences, and has
    shape (2, 3, size, size).
    """
    name, rgb = images.names[index], images.rgb[index].permute(1, 2, 0).numpy()
    if index < len(images.masks):
        weak_labels = label_masked_image(name.split("/")[1], rgb, images.masks[index].numpy() / 255)
    elif name.startswith("garments/"):
        weak_labels = label_garment(rgb)
    elif name.startswith("named/cars/"):
        weak_labels = UNKNOWN, (0, 0.3)
    else:  # Warm-colored cloth is the most likely to be confused with skin.
        weak_labels = (
            UNKNOWN,
            (0, label_paint(rgb, [*{"red", "yellow"}.intersection(color_names)])[0] == 1),
        )
    planes = np.zeros((2, 3, IMAGE_SIZE, IMAGE_SIZE), np.float32)
    for channel_index, weak_label in enumerate(
        [*weak_labels, label_paint(rgb, color_names) if color_names else UNKNOWN]
    ):
        planes[0, channel_index], planes[1, channel_index] = weak_label
    return (255 * functional.avg_pool2d(torch.from_numpy(planes), 2)).byte()


def crop_closeups(
    rgb: torch.Tensor, weak_labels: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return `rgb` and `weak_labels` cropped to the bounding box of each large subject."""
    crops = []
    has_large_subject = weak_labels[:, 0, 0].float().mean((1, 2)) > 0.25 * 255
    for index in has_large_subject.nonzero()[:MAX_CLOSEUP_COUNT, 0]:
        subject_coordinates = (weak_labels[index, 0, 0] > 127).nonzero()
        (top, left), (bottom, right) = subject_coordinates.amin(0) + 1, subject_coordinates.amax(0)
        image = rgb[index, None, :, 2 * top : 2 * bottom, 2 * left : 2 * right]
        pixel_targets = weak_labels[index, :, :, top:bottom, left:right]
        crops.append(
            (resize_bicubic(image, IMAGE_SIZE)[0], resize_bicubic(pixel_targets, IMAGE_SIZE // 2))
        )
    return tuple(map(torch.stack, zip(*crops, strict=True)))


def resize_bicubic(planes: torch.Tensor, size: int) -> torch.Tensor:
    return functional.interpolate(planes.contiguous(), size, mode="bicubic", antialias=True)


def train_teacher(images: ImageSet, features: torch.Tensor) -> Teacher:
    labels_by_path = {name: names for name, (_, names) in read_labels().items()}
    labels_by_path |= {
        name: [get_directory_label(Path(name))]
        for name in images.names[images.match_prefixes(*LABELED_PREFIXES)]
    }
    training_indices = np.flatnonzero(
        images.is_training & images.match_prefixes("subjects/", *LABELED_PREFIXES)
    )
    weak_labels = torch.stack(
        [
            build_weak_labels(images, row, labels_by_path.get(images.names[row], []))
            for row in training_indices
        ]
    )
    closeup_rgb, closeup_labels = crop_closeups(images.rgb[training_indices], weak_labels)
    rgb = torch.cat([images.rgb[training_indices], closeup_rgb])
    weak_labels = torch.cat([weak_labels, closeup_labels])
    features = torch.cat([features[training_indices], extract_features(closeup_rgb)])
    teacher = Teacher().to(memory_format=torch.channels_last)
    step_count = EPOCH_COUNT * len(rgb) // BATCH_SIZE
    optimizer = torch.optim.AdamW(teacher.parameters(), weight_decay=0.05)
    lr_scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, LEARNING_RATE, step_count, pct_start=0.1
    )
    for batch_indices in torch.randint(len(rgb), (step_count, BATCH_SIZE)):
        logits = teacher(rgb[batch_indices], features[batch_indices])
        pixel_targets, confidence = (weak_labels[batch_indices] / 255).unbind(1)
        confidence[:, 2] *= logits[:, 0].detach().sigmoid()
        pixel_losses = functional.binary_cross_entropy_with_logits(
            logits, pixel_targets, confidence, reduction="none"
        )
        optimizer.zero_grad()
        (pixel_losses.sum((0, 2, 3)) / (confidence.sum((0, 2, 3)) + 100)).sum().backward()
        optimizer.step()
        lr_scheduler.step()
    return teacher.eval()


@torch.no_grad()
def predict_targets(teacher: Teacher, images: ImageSet, features: torch.Tensor) -> torch.Tensor:
    """Return the 8-bit subject, skin and paint targets that `teacher` predicts for `images`.

    `features` are the DINOv2 tokens of `images`. A ground-truth mask replaces the predicted
    subject.
    """
    pixel_targets = []
    for batch in zip(images.rgb.split(BATCH_SIZE), features.split(BATCH_SIZE), strict=True):
        logits = functional.interpolate(teacher(*batch), IMAGE_SIZE, mode="bilinear")
        pixel_targets.append((255 * logits.sigmoid()).round().byte())
    pixel_targets = torch.cat(pixel_targets)
    pixel_targets[: len(images.masks), 0] = images.masks
    for name, (category, color_names) in read_labels().items():
        if category == "flowers" and not name.startswith("subjects/"):
            (index,) = np.flatnonzero(images.names == name)
            rgb = images.rgb[index].permute(1, 2, 0).numpy()
            predicted_mask = pixel_targets[index, 0].numpy() / 255
            pixel_targets[index, 0] = torch.from_numpy(
                255 * complete_flower_mask(rgb, color_names, predicted_mask)
            )
    return pixel_targets


def predict_scene_probabilities(images: ImageSet, features: torch.Tensor) -> torch.Tensor:
    """Return the probability that each of `images` has no distinct subject.

    The model is a logistic regression on `features`.
    """
    categories = images.categories
    is_scene = np.isin(categories, ["scenes", "sunsets"]) & ~images.match_prefixes("subjects/")
    has_subject = ~is_scene & images.match_prefixes("subjects/", "named/cars", "garments/")
    has_subject |= np.isin(categories, ["things", "flowers", "animals", "clothes"])
    # Few unlabeled thumbnails are scenes. Without them, the model would learn that blur means a
    # scene.
    sample_weights = (
        4 * is_scene
        + has_subject
        + 0.3 * (images.match_prefixes("thumbnails/") & (categories == ""))
    )
    sample_weights = torch.from_numpy(sample_weights * images.is_training).float()
    image_features = torch.cat([features[:, 0], features[:, 1:].mean(1)], 1).float() / 2
    model, targets = nn.Linear(2 * FEATURE_COUNT, 1), torch.from_numpy(is_scene).float()
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def compute_loss() -> torch.Tensor:
        optimizer.zero_grad()
        total_loss = functional.binary_cross_entropy_with_logits(
            model(image_features)[:, 0], targets, sample_weights
        )
        (total_loss := total_loss + 0.003 * model.weight.square().sum()).backward()
        return total_loss

    optimizer.step(compute_loss)
    probabilities = model(image_features)[:, 0].detach().sigmoid()
    return torch.where(torch.from_numpy(is_scene | has_subject), targets, probabilities)
