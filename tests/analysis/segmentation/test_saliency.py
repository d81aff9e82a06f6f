from pathlib import Path

import numpy as np
import pytest

from colorcat.analysis.segmentation.saliency import WEIGHTS_FILE, predict_saliency
from colorcat.imaging.reader import read_sample


@pytest.fixture(scope="module")
def torch_reference():
    """Return an RGBA image and torch's pixel and image logits, as saved by tools/saliency."""
    with np.load(Path(__file__).with_name("saliency_reference.npz")) as file:
        return np.insert(file["image"], 3, 255, axis=2), file["pixel_logits"], file["image_logits"]


@pytest.mark.parametrize(("row_scale", "column_scale"), [(1, 1), (2, 3), (5, 1)])
def test_predict_saliency_matches_torch_at_any_size(torch_reference, row_scale, column_scale):
    pixels, pixel_logits, image_logits = torch_reference
    [prediction] = predict_saliency([pixels.repeat(row_scale, axis=0).repeat(column_scale, axis=1)])
    # The weights are stored at half precision.
    np.testing.assert_allclose(prediction.pixel_logits, pixel_logits, atol=0.05)
    np.testing.assert_allclose(
        [prediction.scene_logit, prediction.sunset_logit], image_logits, atol=0.05
    )


def test_predict_saliency_ignores_colors_of_transparent_pixels(torch_reference):
    transparent_pixels, white_pixels = torch_reference[0].copy(), torch_reference[0].copy()
    transparent_pixels[:20, :, 3], white_pixels[:20] = 0, 255
    np.testing.assert_allclose(
        predict_saliency([transparent_pixels])[0].pixel_logits,
        predict_saliency([white_pixels])[0].pixel_logits,
        atol=1e-3,
    )


def test_weights_file_is_below_size_limit():
    assert WEIGHTS_FILE.stat().st_size < 600_000


def test_predict_saliency_is_independent_of_batch_and_skips_scenes(sample_directory):
    images = [read_sample(path).pixels for path in sorted(sample_directory.glob("*.jpg"))[:11]]
    expected_predictions = [predict_saliency([pixels])[0] for pixels in images]
    max_scene_logit = np.median([expected.scene_logit for expected in expected_predictions])

    predictions = predict_saliency(images, max_scene_logit)

    for actual, expected in zip(predictions, expected_predictions, strict=True):
        assert actual[1:] == expected[1:]
        if expected.scene_logit <= max_scene_logit:
            np.testing.assert_array_equal(actual.pixel_logits, expected.pixel_logits)
        else:
            assert actual.pixel_logits.max() < -10
