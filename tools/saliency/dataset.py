"""The training images, resized to IMAGE_SIZE × IMAGE_SIZE."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from tools.labels import read_labels
from tools.saliency.split import HELD_OUT_COUNT, is_held_out, read_archives, read_subject_split

IMAGE_SIZE = 96
Y_COORDINATES = torch.linspace(0, 1, IMAGE_SIZE)[:, None]
X_COORDINATES = torch.linspace(0, 1, IMAGE_SIZE)
DIRECTORIES = "named", "garments", "wang", "holidays", "designer-palettes"


@dataclass(frozen=True, eq=False)
class ImageSet:
    names: np.ndarray  # paths within DATA
    rgb: torch.Tensor  # (n, 3, IMAGE_SIZE, IMAGE_SIZE), 8-bit
    masks: torch.Tensor  # (m, IMAGE_SIZE, IMAGE_SIZE), of the first m images, held-out first

    def match_prefixes(self, *prefixes: str) -> np.ndarray:
        return np.array([name.startswith(prefixes) for name in self.names])

    @property
    def categories(self) -> np.ndarray:
        """The category of each image, or "" for an image that is not model-labelled."""
        labels = read_labels()
        return np.array([labels[name][0] if name in labels else "" for name in self.names])

    @property
    def is_training(self) -> np.ndarray:
        is_unmasked_training = [not is_held_out(name) for name in self.names[len(self.masks) :]]
        return np.concatenate([np.arange(len(self.masks)) >= HELD_OUT_COUNT, is_unmasked_training])


def resize_square(image: Image.Image, box: tuple[float, ...] | None = None) -> torch.Tensor:
    pixels = np.array(
        image.convert("RGB").resize((IMAGE_SIZE, IMAGE_SIZE), Image.Resampling.BICUBIC, box)
    )
    return torch.from_numpy(pixels).permute(2, 0, 1)


def read_images(data_directory: Path) -> ImageSet:
    training_records, held_out_records = read_subject_split(data_directory)
    content_by_name = {
        f"subjects/{name}.jpg": image_bytes
        for name, image_bytes, _ in held_out_records + training_records
    }
    for directory in DIRECTORIES:
        for path in sorted((data_directory / directory).rglob("*")):
            if path.suffix.lower() in (".jpg", ".jpeg", ".png"):
                content_by_name[path.relative_to(data_directory).as_posix()] = path.read_bytes()
    content_by_name |= read_archives(data_directory / "thumbnails.tar.gz")
    rgb = [
        resize_square(Image.open(io.BytesIO(image_bytes)))
        for image_bytes in content_by_name.values()
    ]
    masks = [
        resize_square(Image.open(io.BytesIO(mask_bytes)))[0]
        for *_, mask_bytes in held_out_records + training_records
    ]
    return ImageSet(np.array([*content_by_name]), torch.stack(rgb), torch.stack(masks))
