"""Fit the anchors and axes of the palette distance, and write them to colorcat/retrieval/.

    python -m tools.fit_basis DATA

The fit uses no labels, and no image from the data sets that rankings are measured on. The inputs
are crops of this project's data/, DATA/kodak (Eastman Kodak), DATA/camera (ianare/exif-samples,
Debian's lomiri-wallpapers) and DATA/subjects (Wang et al., DUTS-TR). Each input is augmented twice,
with a different crop, exposure and JPEG quality, to estimate the noise in the texture features.
"""

import io
import tarfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance
from scipy.stats import ortho_group, zscore
from sklearn.cluster import KMeans

from colorcat.analysis.pipeline import compute_palette
from colorcat.array_types import Float32Array, Float64Array, UInt8Array
from colorcat.imaging.reader import read_pil_image, read_sample
from colorcat.palette import Palette, PaletteBatch
from colorcat.retrieval.descriptors import MAX_Z_SCORE, SwatchFeatures, srgb_to_anchor_space
from colorcat.retrieval.embedding import compute_descriptors, embed_palettes, normalize_rows
from colorcat.retrieval.nearest_neighbors import (
    BOUND_AXIS_COUNTS,
    COLOR_DIMENSIONS,
    DIMENSIONS,
    TEXTURE_START,
    TRANSPORT_DIMENSIONS,
)
from tools.datasets import list_images, parse_data_directory

PROJECT_ROOT = Path(__file__).parents[1]
COLOR_ANCHOR_COUNT, COARSE_ANCHOR_COUNT, TEXTURE_ANCHOR_COUNT = 256, 64, 48
COLOR_AXIS_COUNT = COLOR_DIMENSIONS - TRANSPORT_DIMENSIONS
TEXTURE_AXIS_COUNT = DIMENSIONS - TEXTURE_START - 1  # The last dimension holds flatness.
CROPS_PER_IMAGE, SUBJECT_IMAGE_COUNT = 24, 1000
CENTERING_FACTOR = 0.85  # the fraction of the mean color histogram that is subtracted
DENOISING_EXPONENT = 0.6  # Each direction of texture is divided by its noise to this power.


def main() -> None:
    views = iter_augmented_views(parse_data_directory(__doc__), np.random.default_rng(0))
    palettes = [compute_palette(read_sample(view)) for view in views]
    np.savez_compressed(PROJECT_ROOT / "colorcat/retrieval/basis.npz", **fit_basis(palettes))
    np.save(PROJECT_ROOT / "colorcat/retrieval/bound_axes.npy", fit_bound_axes(palettes))


def fit_bound_axes(palettes: list[Palette]) -> Float32Array:
    """Return the principal axes of the image vectors and the subject vectors of `palettes`.

    Requires basis.npz. The image axes lie in the color dimensions, so that they also bound
    `colors_only` distances.
    """
    image_vectors = embed_palettes(palettes)
    image_vectors[:, COLOR_DIMENSIONS:] = 0
    axes = [
        compute_principal_axes(vectors - vectors.mean(axis=0), max(BOUND_AXIS_COUNTS))
        for vectors in (image_vectors, embed_palettes(palettes, subject=True))
    ]
    axes[0][:, COLOR_DIMENSIONS:] = 0  # The SVD leaves rounding errors there.
    return np.array(axes, np.float32)


def fit_basis(palettes: list[Palette]) -> dict[str, NDArray[np.floating]]:
    """Return the arrays of basis.npz. Consecutive pairs of `palettes` share a source image."""
    batch = PaletteBatch.from_palettes(palettes)
    gamut_rgb = np.moveaxis(np.indices((18, 18, 18)) * 15, 0, -1).reshape(-1, 3).astype(np.uint8)
    points, features = srgb_to_anchor_space(gamut_rgb), batch.swatches["traits"].astype(np.float64)
    z_scores = zscore(features).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
    texture_clusters = KMeans(TEXTURE_ANCHOR_COUNT, random_state=0).fit(z_scores[::7])
    codebook = {
        "color_anchors": points[sample_farthest_points(points, COLOR_ANCHOR_COUNT)].T,
        "coarse_color_anchors": points[sample_farthest_points(points, COARSE_ANCHOR_COUNT)].T,
        "texture_anchors": texture_clusters.cluster_centers_.T,
        "feature_means": features.mean(axis=0),
        "feature_deviations": features.std(axis=0),
    }
    descriptors = compute_descriptors(SwatchFeatures(batch, codebook))
    # Solid colors from the whole gamut, so that the axes also cover rare colors.
    solid_rgb = gamut_rgb[sample_farthest_points(points, len(palettes) // 4)]
    solid_palettes = PaletteBatch.from_palettes([Palette.from_colors([rgb]) for rgb in solid_rgb])
    solid_histograms = compute_descriptors(SwatchFeatures(solid_palettes, codebook)).color
    histograms = normalize_rows(np.vstack([descriptors.color, solid_histograms]))
    axes = compute_principal_axes(histograms, COLOR_AXIS_COUNT)
    return {
        "transport_axes": fit_transport_axes(descriptors.quantiles, gamut_rgb),
        "color_axes": axes.astype(np.float16),
        "color_mean": CENTERING_FACTOR * normalize_rows(descriptors.color @ axes.T).mean(axis=0),
        **fit_texture_basis([descriptors.texture_by_color, descriptors.texture]),
        **codebook,
    }


def fit_transport_axes(image_quantiles: Float64Array, gamut_rgb: UInt8Array) -> Float32Array:
    """Return orthonormal axes for `image_quantiles` and three-color graphics from `gamut_rgb`.

    The principal axes are rotated to equalize the variance, so that no coordinate saturates int8.
    """
    rng = np.random.default_rng(0)
    graphic_count = len(image_quantiles) // 16  # Graphics vary far more than photographs.
    graphic_rgb = rng.choice(gamut_rgb, (graphic_count, 3))
    graphic_weights = rng.dirichlet(np.full(3, 0.5), graphic_count)
    graphics = PaletteBatch.from_palettes(
        list(map(Palette.from_colors, graphic_rgb, graphic_weights, strict=True))
    )
    graphic_quantiles = SwatchFeatures(graphics).compute_quantiles(graphics.compute_weights())
    quantiles = np.vstack([image_quantiles, graphic_quantiles])
    axes = compute_principal_axes(quantiles, TRANSPORT_DIMENSIONS)
    rotations = ortho_group.rvs(TRANSPORT_DIMENSIONS, 500, rng)
    coordinates = graphic_quantiles @ axes.T
    rotation = min(rotations, key=lambda matrix: np.abs(coordinates @ matrix.T).max())
    return np.asarray(rotation @ axes, np.float32)


def iter_augmented_views(data_directory: Path, rng: np.random.Generator) -> Iterator[bytes]:
    files = [*sorted(PROJECT_ROOT.glob("data/*.jpg")), *list_images(data_directory / "kodak")]
    for file in files + list_images(data_directory / "camera"):
        image = read_pil_image(file, max_size=600).convert("RGB")
        for _ in range(CROPS_PER_IMAGE):
            scene = sample_crop(image, 0.5, rng)
            yield from (encode_random_jpeg(sample_crop(scene, 0.7, rng), rng) for _ in range(2))
    with tarfile.open(data_directory / "subjects/part-0.tar.gz") as archive:
        for member in islice(
            (entry for entry in archive if entry.name.endswith(".jpg")), SUBJECT_IMAGE_COUNT
        ):
            if stream := archive.extractfile(member):
                scene = Image.open(io.BytesIO(stream.read())).convert("RGB")
                yield from (encode_random_jpeg(sample_crop(scene, 0.8, rng), rng) for _ in range(2))


def sample_crop(image: Image.Image, min_scale: float, rng: np.random.Generator) -> Image.Image:
    crop_size = np.array(image.size) * rng.uniform(min_scale, 1)
    crop_origin = (image.size - crop_size) * rng.random(2)
    return image.crop((*crop_origin, *(crop_origin + crop_size)))


def encode_random_jpeg(image: Image.Image, rng: np.random.Generator) -> bytes:
    image.thumbnail((rng.uniform(160, 400),) * 2)
    image = ImageEnhance.Brightness(image).enhance(rng.uniform(0.85, 1.15))
    image.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(60, 95)))
    return file.getvalue()


def sample_farthest_points(points: Float64Array, sample_count: int) -> list[int]:
    """Return the indices of `sample_count` `points`, chosen by farthest-point sampling."""
    indices, min_distances = [0], np.full(len(points), np.inf)
    while len(indices) < sample_count:
        min_distances = np.minimum(
            min_distances, np.square(points - points[indices[-1]]).sum(axis=1)
        )
        indices.append(int(min_distances.argmax()))
    return indices


def fit_texture_basis(descriptor_blocks: list[Float64Array]) -> dict[str, NDArray[np.floating]]:
    """Return the mean and the TEXTURE_AXIS_COUNT principal axes of `descriptor_blocks`."""
    scales = np.hstack(
        [np.full(len(block.T), block.var(axis=0).sum() ** -0.5) for block in descriptor_blocks]
    )
    textures = np.hstack(descriptor_blocks)
    centered_textures = textures - textures.mean(axis=0)
    axes = compute_principal_axes(centered_textures * scales, 2 * TEXTURE_AXIS_COUNT) * scales
    noise = (centered_textures[::2] - centered_textures[1::2]) @ axes.T
    _, noise_deviations, noise_axes = np.linalg.svd(noise, full_matrices=False)
    noise_variances = (noise_deviations[:, None] / noise_deviations[0]) ** 2 + 0.02
    axes = noise_axes @ axes / noise_variances ** (DENOISING_EXPONENT / 2)
    axes = compute_principal_axes(centered_textures @ axes.T, TEXTURE_AXIS_COUNT) @ axes
    return {"texture_mean": textures.mean(axis=0), "texture_axes": axes.astype(np.float16)}


def compute_principal_axes(rows: Float64Array, axis_count: int) -> Float64Array:
    axes = np.linalg.svd(rows, full_matrices=False)[2][:axis_count]
    return axes * np.sign(axes.sum(axis=1))[:, None]


if __name__ == "__main__":
    main()
