import io

import numpy as np
import pytest
from PIL import Image
from scipy.fft import dctn

from colorcat.duplicates.signature import (
    LUMA_SIZE,
    SIGNATURE_SIZE,
    compute_signature,
    decode_chroma,
    decode_luma,
)
from colorcat.imaging.reader import read_sample
from colorcat.imaging.sample import Sample
from tests.support.edits import encode_image, make_natural_image, parse_signatures

FULL_WINDOW = slice(None), slice(None)


def compute_pixel_signature(pixels, window=FULL_WINDOW):
    return compute_signature(Sample(pixels, pixels.shape[1], pixels.shape[0]), window)


def make_pixels(size):
    return np.array(make_natural_image(np.random.default_rng(0), size).convert("RGBA"))


def test_compute_signature_matches_scipy_dct_of_pillow_ycbcr():
    image = make_natural_image(np.random.default_rng(0), (90, 63))
    planes = np.asarray(image.convert("YCbCr"), float).transpose(2, 0, 1)
    planes[1:] -= 128
    expected = dctn(planes, axes=(1, 2)) / (90 * 63)
    expected[:, 0] /= 2
    expected[:, :, 0] /= 2

    signatures = parse_signatures([compute_pixel_signature(make_pixels((90, 63)))])

    # Pillow truncates, which shifts each mean by about 0.5.
    np.testing.assert_allclose(decode_luma(signatures)[0], expected[0, :21, :21], atol=0.7)
    np.testing.assert_allclose(decode_chroma(signatures)[0], expected[1:, :7, :7], atol=0.7)
    tolerance = signatures["steps"][0, 0] / (2 * 5) + 0.03  # rounding at frequency 5, and Pillow's
    np.testing.assert_allclose(decode_luma(signatures)[0, 5:], expected[0, 5:21, :21], 0, tolerance)


def test_compute_signature_describes_only_the_window():
    pixels = make_pixels((80, 60))
    window = slice(10, 50), slice(5, 65)

    framed_signature, cropped_signature = parse_signatures(
        [compute_pixel_signature(pixels, window), compute_pixel_signature(pixels[window])]
    )

    np.testing.assert_array_equal(framed_signature["luma"], cropped_signature["luma"])
    assert (framed_signature["content_fraction"], cropped_signature["content_fraction"]) == (0.5, 1)


def test_compute_signature_ignores_the_color_of_transparent_pixels():
    transparent_pixels, white_pixels = make_pixels((40, 40)), make_pixels((40, 40))
    transparent_pixels[:20, :, 3], white_pixels[:20] = 0, 255

    signatures = parse_signatures(
        compute_pixel_signature(pixels) for pixels in (transparent_pixels, white_pixels)
    )

    np.testing.assert_allclose(*decode_luma(signatures), atol=0.3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (500, 1), (2, 3)])
def test_compute_signature_is_finite_for_degenerate_shapes(shape):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 4), np.uint8)

    signature = compute_pixel_signature(pixels)

    assert len(signature) == SIGNATURE_SIZE == 567
    assert np.isfinite(np.frombuffer(signature[:20], "<f2")).all()
    assert decode_luma(parse_signatures([signature])).shape == (1, LUMA_SIZE, LUMA_SIZE)


@pytest.mark.parametrize("quality", [1, 50, 95])
def test_compute_signature_stores_the_mean_of_pillows_luma_table(quality):
    jpeg_bytes = encode_image(make_natural_image(np.random.default_rng(0)), quality=quality)
    expected = np.mean(Image.open(io.BytesIO(jpeg_bytes)).quantization[0])

    (signature,) = parse_signatures([compute_signature(read_sample(jpeg_bytes), FULL_WINDOW)])

    assert signature["quantization_step"] == pytest.approx(expected, rel=1e-3)


def test_compute_signature_keeps_the_stored_layout():
    pixels = np.full((8, 16, 4), 255, np.uint8)
    pixels[:, 8:, :3] = 55

    signature = compute_pixel_signature(pixels)

    header = np.frombuffer(signature[:24], "<f2")
    np.testing.assert_allclose(header[[0, 1, 2, 6, 7, 10]], [155, 0, 0, np.log(2), 1, 0], atol=1e-3)
    # A square wave has only odd frequencies, with alternating signs.
    luma = np.frombuffer(signature[28 : 28 + 21 * 21], np.int8).reshape(21, 21)
    assert np.sign(luma[0, :6]).tolist() == [0, 1, 0, -1, 0, 1]
    assert not luma[1:].any()
