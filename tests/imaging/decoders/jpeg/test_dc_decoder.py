"""Comparison of the DC decoder with libjpeg-turbo. tools/fuzz_jpeg.py runs more iterations."""

import io
from collections import Counter
from itertools import product

import numpy as np
import pytest
from PIL import Image

from colorcat.errors import UnreadableImageError
from colorcat.imaging.decoders.jpeg import decoder, entropy
from colorcat.imaging.reader import read_sample
from tests.support.image_encoders import encode_with_pillow
from tests.support.jpeg_fuzzing import (
    SAMPLING_FACTORS,
    Outcome,
    compare_with_libjpeg,
    encode_random_coefficients,
    generate_cases,
    is_decodable,
)

FACTORS_420 = [(2, 2), (1, 1), (1, 1)]  # 4:2:0 chroma subsampling


@pytest.fixture(scope="module")
def large_image(sample_directory):
    return Image.open(sample_directory / "cat.jpg").resize((2400, 1800))


@pytest.fixture
def dc_decoder_results(monkeypatch):
    """A list with one boolean per DC decoder call: True if the call returned pixels."""
    success_flags, decode_block_means = [], decoder.decode_block_means

    def record_call(*arguments):
        pixels = decode_block_means(*arguments)
        success_flags.append(pixels is not None)
        return pixels

    monkeypatch.setattr(decoder, "decode_block_means", record_call)
    return success_flags


def test_dc_decoder_supports_every_sampling_factor():
    rng = np.random.default_rng(0)
    all_factors = [
        *product(SAMPLING_FACTORS),
        *filter(is_decodable, product(SAMPLING_FACTORS, repeat=3)),
    ]

    for factors in all_factors:
        jpeg_bytes = encode_random_coefficients(rng, factors, (35, 41), int(rng.integers(3)))
        assert compare_with_libjpeg(jpeg_bytes) == Outcome.DECODED, factors


@pytest.mark.parametrize("restart_interval", [0, 1, 2, 3, 5, 7, 8, 9, 34, 35, 36, 65535])
def test_dc_decoder_supports_any_restart_interval(restart_interval):
    rng = np.random.default_rng(restart_interval)
    jpeg_bytes = encode_random_coefficients(rng, FACTORS_420, (110, 70), restart_interval)

    assert compare_with_libjpeg(jpeg_bytes) == Outcome.DECODED


def test_dc_decoder_matches_libjpeg_on_valid_and_corrupt_files():
    outcome_counts = Counter(
        (is_valid, compare_with_libjpeg(jpeg_bytes))
        for seed in range(25)
        for is_valid, jpeg_bytes in generate_cases(seed)
    )

    assert outcome_counts[True, Outcome.DECODED] == 25
    assert outcome_counts[False, Outcome.FALLBACK] > outcome_counts[False, Outcome.DECODED] > 0


@pytest.mark.parametrize(
    "options", [{}, {"optimize": True}, {"restart_marker_blocks": 1}, {"restart_marker_rows": 1}]
)
def test_dc_decoder_divides_scan_among_four_lanes(large_image, monkeypatch, options):
    lane_counts, decode_lanes = [], entropy._decode_lanes

    def record_call(*arguments):
        *_, start_offsets, end_offsets = arguments
        lane_counts.append(np.count_nonzero(np.less(start_offsets, end_offsets)))
        return decode_lanes(*arguments)

    monkeypatch.setattr(entropy, "_decode_lanes", record_call)
    jpeg_bytes = encode_with_pillow(large_image, "JPEG", quality=92, **options)

    assert compare_with_libjpeg(jpeg_bytes) == Outcome.DECODED
    assert lane_counts == [3, 4]  # the estimating pass, then the verifying pass


def test_dc_decoder_accepts_zero_padding_in_last_byte():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        jpeg_bytes = encode_random_coefficients(rng, FACTORS_420, (40, 40), 0, padding_bit="0")
        assert compare_with_libjpeg(jpeg_bytes) == Outcome.DECODED, seed


def test_dc_decoder_passes_long_run_of_invalid_codes_to_libjpeg(large_image, dc_decoder_results):
    jpeg_bytes = encode_with_pillow(large_image, "JPEG", restart_marker_rows=1)
    marker_end = jpeg_bytes.index(b"\xff\xd0") + 2
    invalid_codes = b"\xff\0" * len(jpeg_bytes)  # One lane finds nothing else.

    sample = read_sample(jpeg_bytes[:marker_end] + invalid_codes + jpeg_bytes[marker_end:])

    assert (sample.width, sample.height) == large_image.size
    assert dc_decoder_results == [False]


@pytest.mark.parametrize(("mode", "subsampling"), [("RGB", 0), ("RGB", 1), ("L", 0)])
def test_dc_decoder_matches_pillow_draft(large_image, dc_decoder_results, mode, subsampling):
    jpeg_bytes = encode_with_pillow(large_image.convert(mode), "JPEG", subsampling=subsampling)
    draft_image = Image.open(io.BytesIO(jpeg_bytes))
    draft_image.draft(None, (300, 225))

    np.testing.assert_array_equal(
        read_sample(jpeg_bytes).pixels, read_sample(np.asarray(draft_image)).pixels
    )
    assert dc_decoder_results == [True]


def test_dc_decoder_passes_unsupported_and_corrupt_files_to_libjpeg(
    large_image, dc_decoder_results
):
    jpeg_bytes = encode_with_pillow(large_image, "JPEG")
    expected_mean = read_sample(jpeg_bytes).pixels[..., :3].mean(axis=(0, 1))

    for unsupported_file in (
        encode_with_pillow(large_image, "JPEG", keep_rgb=True),
        encode_with_pillow(large_image.convert("CMYK"), "JPEG"),
        jpeg_bytes[:-2],
    ):
        assert read_sample(unsupported_file).pixels.shape[:2] == (135, 181)
    fallback_mean = read_sample(jpeg_bytes[:-2]).pixels[..., :3].mean(axis=(0, 1))
    assert fallback_mean == pytest.approx(expected_mean, abs=1)
    with pytest.raises(UnreadableImageError, match="cut short"):
        read_sample(jpeg_bytes[: len(jpeg_bytes) * 9 // 10] + b"\xff\xd9")
    assert dc_decoder_results == [True] + [False] * 5
