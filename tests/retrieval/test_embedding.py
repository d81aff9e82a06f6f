import io

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from skimage.color import deltaE_ciede2000, rgb2lab

from colorcat.analysis.pipeline import compute_palette
from colorcat.imaging.reader import read_sample
from colorcat.palette import Palette
from colorcat.retrieval.embedding import embed_palettes, split_distance
from colorcat.retrieval.nearest_neighbors import COLOR_DIMENSIONS
from tests.support.clusters import make_product_palette


def compute_distance(a, b, *, subject=False):
    return split_distance(a, b, subject=subject).total


def find_nearest_rows(query_vectors, palettes):
    return cdist(query_vectors, embed_palettes(palettes)).argmin(axis=1).tolist()


def make_solid_palette(rgb):
    return Palette.from_colors([rgb], [1])


def extract_jpeg_palette(image, quality=90, k=16):
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return compute_palette(read_sample(file.getvalue()), k)


@pytest.fixture(scope="module")
def images(sample_directory):
    return [Image.open(file).convert("RGB") for file in sorted(sample_directory.glob("*.jpg"))]


@pytest.fixture(scope="module")
def palettes(images):
    return [extract_jpeg_palette(image) for image in images]


COPY_TRANSFORMS = {
    "mirrored": lambda image: extract_jpeg_palette(ImageOps.mirror(image)),
    "half size": lambda image: extract_jpeg_palette(image.reduce(2)),
    "recompressed": lambda image: extract_jpeg_palette(image, quality=30),
    "cropped": lambda image: extract_jpeg_palette(ImageOps.crop(image, min(image.size) // 20)),
    "brighter": lambda image: extract_jpeg_palette(ImageEnhance.Brightness(image).enhance(1.1)),
    "another k": lambda image: extract_jpeg_palette(image, k=40),
}


@pytest.mark.parametrize("transform", COPY_TRANSFORMS)
def test_embed_palettes_ranks_original_nearest_to_copy(images, palettes, transform):
    copy_vectors = embed_palettes([COPY_TRANSFORMS[transform](image) for image in images])

    assert find_nearest_rows(copy_vectors, palettes) == list(range(len(palettes)))


def test_split_distance_is_small_for_exports_and_thumbnails(images):
    for image in images[::3]:
        original_palette = compute_palette(read_sample(np.asarray(image)))
        thumbnail = ImageOps.contain(image, (320, 240), Image.Resampling.LANCZOS)
        thumbnail_palette = compute_palette(read_sample(np.asarray(thumbnail)))

        assert compute_distance(original_palette, extract_jpeg_palette(image)) < 0.2
        assert compute_distance(original_palette, thumbnail_palette) < 0.2


def test_split_distance_of_subjects_ignores_background():
    red_on_gray = make_product_palette("#c02020", "gray")
    red_on_green = make_product_palette("#a01828", "green")
    same_red_on_green = make_product_palette("#c02020", "green")
    blue_on_gray = make_product_palette("#2040b0", "gray")

    assert compute_distance(red_on_gray, red_on_green, subject=True) < 0.25
    assert compute_distance(red_on_gray, blue_on_gray, subject=True) > 0.7
    assert compute_distance(red_on_gray, same_red_on_green) < compute_distance(
        blue_on_gray, red_on_green
    )


def test_embed_palettes_ranks_original_nearest_to_swatch_card(palettes):
    card_vectors = embed_palettes(
        [Palette.from_colors(palette.rgb, palette.weights) for palette in palettes]
    )

    assert find_nearest_rows(card_vectors, palettes) == list(range(len(palettes)))


@pytest.mark.parametrize("name", ["coffee", "dahlia", "cat"])
def test_split_distance_is_large_for_recolored_copy(sample_directory, name):
    image = Image.open(sample_directory / f"{name}.jpg")
    red, green, blue = image.split()
    recolored_palette = extract_jpeg_palette(Image.merge("RGB", (blue, red, green)))

    assert compute_distance(extract_jpeg_palette(image), recolored_palette) > 0.55


def test_split_distance_is_symmetric_and_zero_for_equal_palettes(palettes):
    assert (
        compute_distance(palettes[0], palettes[1]) == compute_distance(palettes[1], palettes[0]) > 0
    )
    assert compute_distance(palettes[0], palettes[0]) == 0


def test_embed_palettes_is_independent_of_batch(palettes):
    single_vectors = np.vstack([embed_palettes([palette]) for palette in palettes])

    np.testing.assert_array_equal(embed_palettes(palettes * 20), np.tile(single_vectors, (20, 1)))


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ((0, 0, 0), (255, 255, 255)),
        ((255, 0, 0), (255, 255, 0)),
        ((0, 0, 255), (0, 255, 0)),
        ((255, 255, 255), (200, 0, 0)),
        ((27, 42, 73), (255, 215, 0)),
    ],
)
def test_split_distance_increases_along_color_ramp(start, end):
    ramp = np.linspace(start, end, 11).round()

    distances = [
        compute_distance(make_solid_palette(start), make_solid_palette(rgb)) for rgb in ramp
    ]

    assert np.all(np.diff(distances) > 0)


def test_split_distance_correlates_with_ciede2000():
    colors_a, colors_b = np.random.default_rng(0).integers(0, 256, (2, 400, 3), np.uint8)

    distances = [
        compute_distance(make_solid_palette(a), make_solid_palette(b))
        for a, b in zip(colors_a, colors_b, strict=True)
    ]

    assert spearmanr(distances, deltaE_ciede2000(rgb2lab(colors_a), rgb2lab(colors_b)))[0] > 0.9


def test_embed_palettes_does_not_saturate_int8(palettes):
    solid_palettes = [
        make_solid_palette(rgb) for rgb in np.indices((6, 6, 6)).reshape(3, -1).T * 51
    ]

    assert np.abs(embed_palettes(palettes + solid_palettes)).max() < 127


def test_embed_palettes_color_part_ignores_texture_and_saliency(palettes):
    swatches = palettes[0].swatches.copy()
    swatches["traits"], swatches["focus"] = swatches["traits"][::-1], swatches["focus"][::-1]

    original_vector, changed_vector = embed_palettes([palettes[0], Palette(swatches.tobytes())])

    np.testing.assert_array_equal(
        original_vector[:COLOR_DIMENSIONS], changed_vector[:COLOR_DIMENSIONS]
    )
    assert not np.array_equal(original_vector, changed_vector)
