"""Ranking and classification accuracy, compared with color and texture histograms."""

import io
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from scipy.spatial.distance import cdist
from skimage.feature import local_binary_pattern
from sklearn.metrics import euclidean_distances

from benchmarks.color_fidelity import compute_hsv_histogram
from benchmarks.harness import print_heading, print_result
from colorcat import extract_palette
from colorcat.classification.kernel_ridge import cross_validate
from colorcat.retrieval.embedding import embed_palettes
from colorcat.retrieval.nearest_neighbors import DISTANCE_SCALE
from tools.datasets import list_images, parse_data_directory

COPY_STRIDE = 3  # Copies are made of every third image.
TEXTURE_WEIGHTS = 1, 2, 3, 4, 6  # The baseline uses the best of these for each set.


def encode_jpeg(image, quality=90):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()


def crop_margins(image):
    x, y = image.width // 20, image.height // 20
    return image.crop((x, y, image.width - x, image.height - y))


def rotate_channels(image):
    red, green, blue = image.split()
    return Image.merge("RGB", (blue, red, green))


def simulate_scan(image):
    paper_color = (236, 230, 214)
    page = ImageOps.expand(image, (9, 20, 22, 12), paper_color)
    page = np.asarray(page.rotate(0.7, Image.Resampling.BICUBIC, fillcolor=paper_color))
    noise = np.random.default_rng(0).normal(0, 3, (*page.shape[:2], 1))
    return Image.fromarray((page + noise).clip(0, 255).astype(np.uint8))


COPY_TRANSFORMS: dict[str, Callable[[Image.Image], bytes]] = {
    "mirrored": lambda image: encode_jpeg(ImageOps.mirror(image)),
    "half size": lambda image: encode_jpeg(image.resize((image.width // 2, image.height // 2))),
    "JPEG quality 30": lambda image: encode_jpeg(image, quality=30),
    "cropped to 90% a side": lambda image: encode_jpeg(crop_margins(image)),
    "10% brighter": lambda image: encode_jpeg(ImageEnhance.Brightness(image).enhance(1.1)),
    "white frame": lambda image: encode_jpeg(ImageOps.expand(image, 32, "white")),
    "black bars": lambda image: encode_jpeg(ImageOps.expand(image, (0, 50, 0, 50), "black")),
    "scan border": lambda image: encode_jpeg(simulate_scan(image)),
}


class Collection:
    """A directory of labeled images, with colorcat's vectors and the baseline's features."""

    def __init__(self, directory: Path):
        self.name, self.files = directory.name, list_images(directory)
        self.labels = np.array([file.parent.name for file in self.files])
        self.palettes = [extract_palette(file, 16) for file in self.files]
        self.vectors = embed_palettes(self.palettes)
        self.colors = np.array([compute_hsv_histogram(image) for image in self.iter_images()])

    @cached_property
    def baseline_features(self):
        """The concatenated color and texture histograms, with the best of TEXTURE_WEIGHTS."""
        textures = np.array([compute_texture_histogram(image) for image in self.iter_images()])
        candidates = (np.hstack([self.colors, weight * textures]) for weight in TEXTURE_WEIGHTS)
        return max(candidates, key=lambda vectors: compute_precisions(vectors, self.labels)[0])

    def iter_images(self, stride=1):
        return (Image.open(file).convert("RGB") for file in self.files[::stride])

    def rank_originals(self, copies):
        """Query with each of `copies`, and return the zero-based rank of its original image."""
        distances = cdist(
            embed_palettes([extract_palette(copy, 16) for copy in copies]), self.vectors
        )
        return (distances < distances[:, ::COPY_STRIDE].diagonal()[:, None]).sum(axis=1)


def compute_texture_histogram(image):
    """Return square-rooted local binary pattern histograms of `image` at two scales.

    The patterns follow Ojala et al. (2002).
    """
    gray = ImageOps.contain(image.convert("L"), (192, 192))
    scales = (np.asarray(gray.reduce(factor)) for factor in (1, 2))
    patterns = (local_binary_pattern(pixels, 8, 1, "nri_uniform").astype(int) for pixels in scales)
    counts = [np.bincount(pattern.ravel(), minlength=59) / pattern.size for pattern in patterns]
    return np.sqrt(np.concatenate(counts) / 2)


def compute_precisions(vectors, labels):
    """Return the leave-one-out mAP and precision at 1 of `vectors` for `labels`, in percent."""
    distances = euclidean_distances(vectors.astype(np.float64))
    np.fill_diagonal(distances, -1)
    is_relevant = labels[distances.argsort(axis=1)[:, 1:]] == labels[:, None]
    precision = is_relevant.cumsum(axis=1) / np.arange(1, len(labels))
    average_precisions = (precision * is_relevant).sum(axis=1) / is_relevant.sum(axis=1)
    return 100 * average_precisions.mean(), 100 * is_relevant[:, 0].mean()


def draw_swatch_card(palette):
    swatch_indices = np.searchsorted(palette.weights.cumsum(), (np.arange(600) + 0.5) / 600)
    return np.tile(palette.rgb[swatch_indices], (200, 1, 1))


def report_ranking(collection):
    """Report the class retrieval precision on `collection`.

    The figures have no target, because retrieval by class favors texture over color.
    """
    feature_sets = collection.vectors, collection.baseline_features, collection.colors
    colorcat_scores, baseline_scores, hsv_scores = (
        compute_precisions(vectors, collection.labels) for vectors in feature_sets
    )
    for index, figure in enumerate(("mean average precision", "first-match precision")):
        detail = (
            f"HSV and texture histograms: {baseline_scores[index]:.1f}%; "
            f"HSV alone: {hsv_scores[index]:.1f}%"
        )
        print_result(f"`{collection.name}`: {figure}", colorcat_scores[index], "%", detail=detail)


def report_subjects(car_collection):
    feature_sets = embed_palettes(car_collection.palettes, subject=True), car_collection.colors
    colorcat_precision, baseline_precision = (
        compute_precisions(vectors, car_collection.labels)[0] for vectors in feature_sets
    )
    figure = "`cars` with `--subject`: mean average precision over the HSV histogram's"
    print_result(
        figure,
        colorcat_precision / baseline_precision,
        minimum=1.5,
        detail=f"{colorcat_precision:.1f}% against {baseline_precision:.1f}%",
    )


def report_copies(collection):
    for name, transform in COPY_TRANSFORMS.items():
        ranks = collection.rank_originals(map(transform, collection.iter_images(COPY_STRIDE)))
        print_result(
            f"Original first for a copy: {name}", 100 * np.mean(ranks == 0), "%", minimum=98
        )
    ranks = collection.rank_originals(map(draw_swatch_card, collection.palettes[::COPY_STRIDE]))
    figure = "Photo in the first ten for its swatch card"
    print_result(figure, 100 * np.mean(ranks < 10), "%", minimum=90)
    ranks = collection.rank_originals(map(rotate_channels, collection.iter_images(COPY_STRIDE)))
    figure = "Photos closer to a recolored copy than its original"
    print_result(figure, np.median(ranks), "", minimum=30, detail="median")


def report_renditions(files):
    distances = []
    for file in files:
        image = ImageOps.exif_transpose(Image.open(file)).convert("RGB")
        renditions = file, encode_jpeg(image), ImageOps.contain(image, (320, 320))
        original_vector, *rendition_vectors = embed_palettes(
            [extract_palette(image, 16) for image in renditions]
        )
        distances += list(cdist([original_vector], rendition_vectors)[0] / DISTANCE_SCALE)
    figure = "Greatest distance of a photo from its JPEG export or thumbnail"
    print_result(
        figure, max(distances), "", maximum=0.2, detail=f"median {np.median(distances):.2f}"
    )


def report_labels(wang_collection):
    accuracy = cross_validate(wang_collection.vectors, wang_collection.labels).accuracy
    baseline_accuracy = cross_validate(
        wang_collection.baseline_features * 256, wang_collection.labels
    ).accuracy
    detail = f"the same classifier on HSV and texture histograms: {baseline_accuracy:.1%}"
    print_result(
        "`classify`: cross-validated accuracy", 100 * accuracy, "%", minimum=91, detail=detail
    )


def main():
    data_directory = parse_data_directory(__doc__)
    wang_collection = Collection(data_directory / "wang")
    print_heading("Ranking, against an 18×4×4 HSV histogram and local binary patterns")
    report_ranking(wang_collection)
    report_ranking(Collection(data_directory / "holidays"))
    report_subjects(Collection(data_directory / "named/cars"))
    report_copies(wang_collection)
    report_renditions(
        list_images(data_directory / "kodak") + list_images(data_directory / "camera")
    )
    report_labels(wang_collection)


if __name__ == "__main__":
    main()
