import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.spatial.distance import cdist
from skimage.color import deltaE_ciede2000, rgb2lab
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from colorcat import extract_palette
from colorcat.analysis.fitting import KMeansOptions
from colorcat.errors import InvalidValueError
from tests.support.analysis import compute_image_palette


def get_approximate_weights(palette):
    return {swatch.hex: pytest.approx(swatch.weight, rel=1e-4) for swatch in palette}


@pytest.mark.parametrize("k", [1, 2, 16, 100, 256])
def test_compute_palette_returns_k_distinct_colors_by_descending_weight(sample_directory, k):
    palette = compute_image_palette(sample_directory / "coffee.jpg", k)

    assert len({swatch.hex for swatch in palette}) == len(palette) == k
    assert palette.weights.sum() == pytest.approx(1)
    assert np.all(np.diff(palette.weights) <= 0)
    assert palette.weights[-1] > 0


@pytest.mark.parametrize("seed", range(40))
def test_compute_palette_returns_min_of_k_and_distinct_color_count(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, rng.integers(1, 9), (*rng.integers(1, 60, 2), 3), np.uint8)
    pixels += rng.integers(0, 248, 3, np.uint8)
    k = int(rng.integers(1, 257))
    options = KMeansOptions(
        rng.choice(["rgb", "perceptual"]), rng.choice(["random", "k-means++"]), seed
    )

    palette = compute_image_palette(pixels, k, options=options)

    distinct_count = len(np.unique(pixels.reshape(-1, 3), axis=0))
    assert len({swatch.hex for swatch in palette}) == len(palette) == min(k, distinct_count)
    assert palette.weights.min() > 0


def test_compute_palette_preserves_exact_colors_down_to_one_pixel():
    logo = np.full((1000, 1000, 3), 255, np.uint8)
    logo[:300], logo[300:400], logo[777, 333] = (0, 150, 209), 250, (255, 0, 0)

    assert get_approximate_weights(compute_image_palette(logo, 4)) == {
        "#ffffff": 0.599999,
        "#0096d1": 0.3,
        "#fafafa": 0.1,
        "#ff0000": 0.000001,
    }


def test_compute_palette_ignores_antialiased_edges():
    logo = Image.new("RGB", (600, 600), "white")
    ImageDraw.Draw(logo).circle((300, 300), 200, fill="#0096d1")

    palette = compute_image_palette(logo.reduce(6), 2)

    assert [swatch.hex for swatch in palette] == ["#ffffff", "#0096d1"]


@pytest.mark.parametrize("subject", [False, True])
def test_compute_palette_ignores_transparent_pixels(subject):
    canvas = np.zeros((900, 900, 4), np.uint8)
    assert len(compute_image_palette(canvas, subject=subject)) == 0

    canvas[5, 7] = 10, 20, 30, 255
    palette = compute_image_palette(canvas, subject=subject)
    assert (
        get_approximate_weights(palette)
        == get_approximate_weights(palette.without_backdrop())
        == {"#0a141e": 1}
    )


@pytest.mark.parametrize("name", ["cameraman", "coins", "cat", "coffee"])
@pytest.mark.parametrize("color", [(230, 20, 200), (20, 60, 240), (30, 220, 60)])
def test_compute_palette_gives_small_accent_a_swatch_with_its_pixel_weight(
    sample_directory, name, color
):
    image = Image.open(sample_directory / f"{name}.jpg").convert("RGB")
    radius = np.sqrt(0.005 * image.width * image.height / np.pi)
    ImageDraw.Draw(image).circle((image.width / 3, image.height / 2), radius, fill=color)
    image.save(file := io.BytesIO(), "JPEG", quality=90)

    palette = compute_image_palette(file.getvalue())

    accent_lab = np.broadcast_to(rgb2lab(np.uint8([color])), palette.lab.shape)
    assert palette.weights[deltaE_ciede2000(palette.lab, accent_lab) < 4].sum() == pytest.approx(
        0.005, rel=0.3
    )


@threadpool_limits.wrap(1)
def test_compute_palette_has_lower_error_than_rgb_kmeans(sample_directory):
    actual_errors, reference_errors = [], []
    for path in sorted(sample_directory.glob("*.jpg"))[::3]:
        pixels = np.asarray(Image.open(path).convert("RGB"))[::11, ::11].reshape(-1, 3)
        centers = KMeans(16, random_state=0).fit(pixels).cluster_centers_ / 255
        for errors, lab in (
            (actual_errors, compute_image_palette(path).lab),
            (reference_errors, rgb2lab(centers)),
        ):
            lab_pairs = np.broadcast_arrays(rgb2lab(pixels)[:, None], lab)
            errors.append(deltaE_ciede2000(*lab_pairs).min(axis=1).mean())

    assert np.mean(actual_errors) < np.mean(reference_errors)


@threadpool_limits.wrap(1)
def test_compute_palette_has_lower_vivid_error_than_cielab_kmeans(sample_directory):
    actual_errors, reference_errors, is_vivid = [], [], []
    for path in sorted(sample_directory.glob("*.jpg")):
        lab = rgb2lab(np.asarray(Image.open(path).convert("RGB"))[::11, ::11].reshape(-1, 3))
        is_vivid += list(np.hypot(lab[:, 1], lab[:, 2]) >= 45)
        reference_centers = KMeans(5, random_state=0).fit(lab).cluster_centers_
        for errors, colors in (
            (actual_errors, compute_image_palette(path, 5).lab),
            (reference_errors, reference_centers),
        ):
            errors += list(deltaE_ciede2000(*np.broadcast_arrays(lab[:, None], colors)).min(axis=1))

    assert np.mean(actual_errors, where=is_vivid) < 0.95 * np.mean(reference_errors, where=is_vivid)
    assert np.mean(actual_errors) < 1.08 * np.mean(reference_errors)


def test_compute_palette_is_independent_of_call_order(sample_directory):
    paths = sorted(sample_directory.glob("*.jpg"))[:6]

    assert [compute_image_palette(path) for path in paths] == [
        compute_image_palette(path) for path in paths[::-1]
    ][::-1]


@pytest.mark.parametrize("seed", range(3))
def test_compute_palette_traces_nonincreasing_pixel_distortion_in_rgb(sample_directory, seed):
    pixels = np.asarray(Image.open(sample_directory / "coffee.jpg").resize((120, 80)))
    steps = []

    palette = compute_image_palette(
        pixels, 8, options=KMeansOptions("rgb", "random", seed), trace=steps.append
    )

    distortions = [step.distortion for step in steps]
    assert distortions == sorted(distortions, reverse=True)
    assert sorted(palette.rgb.tolist()) == sorted(steps[-1].rgb.tolist())
    squared_distances = cdist(pixels.reshape(-1, 3), palette.rgb, "sqeuclidean")
    assert distortions[-1] == pytest.approx(squared_distances.min(axis=1).sum(), rel=0.005)


@pytest.mark.parametrize("k", [0, -1, 257, 2.5, "5"])
def test_compute_palette_rejects_invalid_k(k):
    with pytest.raises(InvalidValueError, match="from 1 to 256"):
        compute_image_palette(np.zeros((2, 2, 3), np.uint8), k)


@pytest.mark.parametrize(
    "options", [{"space": "hsv"}, {"init": "best"}, {"seed": -1}, {"seed": None}, {"seed": 1.5}]
)
def test_extract_palette_rejects_invalid_kmeans_options(options):
    with pytest.raises(InvalidValueError, match=next(iter(options))):
        extract_palette(np.zeros((8, 8, 3), np.uint8), **options)
