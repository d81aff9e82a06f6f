import io

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import uniform_filter
from scipy.spatial import KDTree
from sklearn.cluster import KMeans

from colorcat import quantize
from colorcat.analysis.fitting import KMeansOptions
from colorcat.errors import InvalidValueError


@pytest.fixture(scope="module")
def image_pixels(sample_directory):
    return np.asarray(Image.open(sample_directory / "coffee.jpg").resize((330, 220)))


class UnseekableStream(io.BytesIO):
    def seekable(self):
        return False


def to_array(image, mode="RGB"):
    assert image.mode == "P"
    return np.asarray(image.convert(mode))


def get_unique_colors(pixels):
    return np.unique(pixels.reshape(-1, pixels.shape[-1]), axis=0)


@pytest.mark.parametrize("k", [1, 2, 16, 100, 256])
def test_quantize_returns_exactly_k_colors(image_pixels, k):
    image = quantize(image_pixels, k)
    assert image.size == (330, 220)
    assert len(image.convert("RGB").getcolors()) == k


@pytest.mark.parametrize("space", ["rgb", "perceptual"])
@pytest.mark.parametrize(("k", "tolerance"), [(4, 1.005), (40, 1.00001)])
def test_quantize_maps_pixels_to_nearest_color(image_pixels, space, k, tolerance):
    quantized_pixels, to_coordinates = (
        to_array(quantize(image_pixels, k, space=space)),
        KMeansOptions(space).to_coordinates,
    )
    min_distances, _ = KDTree(to_coordinates(get_unique_colors(quantized_pixels))).query(
        to_coordinates(image_pixels)
    )
    assert (
        np.linalg.norm(
            to_coordinates(image_pixels) - to_coordinates(quantized_pixels), axis=-1
        ).mean()
        <= tolerance * min_distances.mean()
    )


def test_quantize_error_matches_scikit_learn(image_pixels):
    inertia = KMeans(8, n_init=2, random_state=0).fit(image_pixels.reshape(-1, 3) * 1.0).inertia_
    squared_error = np.square(
        to_array(quantize(image_pixels, 8, space="rgb")) - image_pixels.astype(float)
    ).sum()
    assert squared_error < 1.02 * inertia


@pytest.mark.parametrize("dither", [False, True])
@pytest.mark.parametrize("k", [4, 256])
def test_quantize_preserves_few_colors_exactly(k, dither):
    pixels = np.full((700, 900, 3), 255, np.uint8)
    pixels[:300], pixels[300:400], pixels[555, 444] = (0, 150, 209), 254, (0, 150, 208)
    np.testing.assert_array_equal(to_array(quantize(pixels, k, dither=dither)), pixels)


def test_quantize_preserves_256_grays():
    ramp = np.tile(np.arange(256, dtype=np.uint8), (300, 1))
    np.testing.assert_array_equal(to_array(quantize(ramp, 256), "L"), ramp)


def test_quantize_dithering_preserves_local_averages(image_pixels):
    undithered_pixels, dithered_pixels = (
        to_array(quantize(image_pixels, 16, dither=dither)) for dither in (False, True)
    )
    blurred_errors = [
        uniform_filter(pixels - image_pixels.astype(float), (7, 7, 1))
        for pixels in (undithered_pixels, dithered_pixels)
    ]
    assert np.abs(blurred_errors[1]).mean() < 0.7 * np.abs(blurred_errors[0]).mean()
    np.testing.assert_array_equal(
        get_unique_colors(undithered_pixels), get_unique_colors(dithered_pixels)
    )


def test_quantize_dithering_approximates_gradient():
    ramp = np.tile(np.arange(256, dtype=np.uint8), (400, 1))
    band_means = to_array(quantize(ramp, 2, dither=True), "L").reshape(400, 32, 8).mean(axis=(0, 2))
    assert np.abs(band_means - ramp[0].reshape(32, 8).mean(axis=1))[10:22].max() < 2


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1)])
def test_quantize_dithers_single_row_or_column(image_pixels, shape):
    assert quantize(image_pixels[: shape[0], : shape[1]], 2, dither=True).size == shape[::-1]


@pytest.mark.parametrize("dither", [False, True])
def test_quantize_ignores_colors_of_transparent_pixels(image_pixels, dither):
    alpha = np.zeros(image_pixels.shape[:2], np.uint8)
    alpha[40:150, 50:200] = 255
    cutout = np.dstack([image_pixels, alpha])
    painted_pixels = np.where(alpha[..., None], cutout, np.uint8([255, 0, 255, 0]))
    first_result, second_result = (
        to_array(quantize(pixels, 5, dither=dither), "RGBA") for pixels in (cutout, painted_pixels)
    )
    np.testing.assert_array_equal(first_result, second_result)
    np.testing.assert_array_equal(first_result[..., 3], alpha)
    assert len(get_unique_colors(first_result[alpha > 0])) == 5


@pytest.mark.parametrize("k", [1, 16, 256])
def test_quantize_preserves_partial_alpha(image_pixels, k):
    alpha = np.tile(np.clip(np.arange(330) * 8 - 400, 0, 255).astype(np.uint8), (220, 1))
    quantized_pixels = to_array(quantize(np.dstack([image_pixels, alpha]), k), "RGBA")
    alpha_errors = np.abs(quantized_pixels[..., 3].astype(int) - alpha)
    assert not alpha_errors[(alpha == 0) | (alpha == 255)].any()
    assert alpha_errors[(alpha > 0) & (alpha < 255)].mean() <= {1: 0, 16: 5, 256: 20}[k]
    assert len(get_unique_colors(quantized_pixels[alpha > 0, :3])) <= k


@pytest.mark.parametrize("is_piped", [False, True])
def test_quantize_subject_keeps_outline_and_gets_all_colors(is_piped):
    y, x = np.indices((600, 800))
    is_subject = np.hypot(x - 380, y - 310) < 190
    pixels = np.full((600, 800, 3), 250, np.uint8)
    pixels[is_subject] = np.array([(200, 30, 30), (20, 60, 180)])[(x[is_subject] > 400) * 1]
    Image.fromarray(pixels).save(file := (UnseekableStream if is_piped else io.BytesIO)(), "PNG")
    file.seek(0)

    quantized_pixels = to_array(quantize(file, 2, subject=True), "RGBA")

    assert np.mean((quantized_pixels[..., 3] > 127) != is_subject) < 0.003
    assert get_unique_colors(quantized_pixels[quantized_pixels[..., 3] == 255, :3]).tolist() == [
        [20, 60, 180],
        [200, 30, 30],
    ]


def test_quantize_subject_keeps_sparse_image_unmasked():
    pixels = np.zeros((900, 900, 4), np.uint8)
    pixels[20:50, 800:860] = 10, 120, 60, 255
    np.testing.assert_array_equal(
        to_array(quantize(pixels, 2, subject=True), "RGBA")[..., 3], pixels[..., 3]
    )


def test_quantize_preserves_fully_transparent_image():
    assert not to_array(quantize(np.zeros((300, 300, 4), np.uint8), dither=True), "RGBA").any()


@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_quantize_traces_selected_run(image_pixels, init):
    steps, options = [], {"space": "rgb", "init": init, "seed": 3}
    quantized_pixels = to_array(quantize(image_pixels, 5, trace=steps.append, **options))
    np.testing.assert_array_equal(quantized_pixels, to_array(quantize(image_pixels, 5, **options)))
    np.testing.assert_array_equal(
        get_unique_colors(steps[-1].rgb), get_unique_colors(quantized_pixels)
    )
    assert [step.iteration for step in steps] == list(range(len(steps)))
    squared_error = np.square(quantized_pixels - image_pixels.astype(float)).sum()
    assert steps[-1].distortion == pytest.approx(squared_error, rel=0.05)


def test_quantize_result_has_png_repr(image_pixels):
    image = quantize(image_pixels, 3, max_size=33)
    assert image.size == (33, 22)
    assert image._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 257}, {"max_size": 0}, {"space": "hsv"}])
def test_quantize_rejects_invalid_arguments(image_pixels, options):
    with pytest.raises(InvalidValueError):
        quantize(image_pixels, **options)
