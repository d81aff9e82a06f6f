import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from scipy.stats import wasserstein_distance

from colorcat.design.recolor import apply_lut, fit_lut, format_cube
from colorcat.errors import InvalidValueError
from colorcat.palette import Palette


def create_scene(seed, min_value, max_value):
    """Return a smooth random image and the image's palette, generated from `seed`.

    The interpolated control pixels have channel values in [`min_value`, `max_value`).
    """
    control_pixels = (
        np.random.default_rng(seed).integers(min_value, max_value, (5, 5, 3)).astype(np.uint8)
    )
    image = Image.fromarray(control_pixels).resize((64, 48), Image.BICUBIC)
    pixel_counts, colors = zip(*image.quantize(16).convert("RGB").getcolors(), strict=True)
    return image, Palette.from_colors(colors, pixel_counts)


IMAGE, SOURCE = create_scene(0, [10, 60, 110], [120, 170, 230])
REFERENCE_IMAGE, REFERENCE = create_scene(1, [130, 50, 10], [250, 180, 110])


def compute_histogram_distance(image_a, image_b):
    channel_pairs = zip(image_a.split(), image_b.split(), strict=True)
    return sum(wasserstein_distance(np.ravel(a), np.ravel(b)) for a, b in channel_pairs)


def test_recolor_halves_distance_to_reference():
    recolored_image = apply_lut(IMAGE, fit_lut(SOURCE, REFERENCE))
    assert (
        compute_histogram_distance(recolored_image, REFERENCE_IMAGE)
        < compute_histogram_distance(IMAGE, REFERENCE_IMAGE) / 2
    )


@pytest.mark.parametrize(("reference", "strength"), [(REFERENCE, 0), (SOURCE, 1)])
def test_recolor_is_identity_at_zero_strength_or_same_palette(reference, strength):
    recolored_image = apply_lut(IMAGE, fit_lut(SOURCE, reference, strength))
    np.testing.assert_allclose(np.asarray(recolored_image, int), np.asarray(IMAGE, int), atol=1)


def test_recolor_scales_linearly_with_strength():
    identity_lut, half_lut, full_lut = (
        fit_lut(SOURCE, REFERENCE, strength) for strength in (0, 0.5, 1)
    )
    np.testing.assert_allclose(half_lut, (identity_lut + full_lut) / 2, atol=1e-6)


def test_recolor_keeps_alpha():
    image = IMAGE.copy()
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    recolored_image = apply_lut(image, fit_lut(SOURCE, REFERENCE))
    np.testing.assert_array_equal(recolored_image.getchannel("A"), image.getchannel("A"))


@pytest.mark.parametrize("reference", ["navy gold", "black white", "red", "#264653 #e9c46a teal"])
@pytest.mark.parametrize("source", ["#222 #555 #888 #bbb #eee", "black white", "gray"])
def test_recolor_keeps_gradient_smooth(source, reference):
    ramp = Image.linear_gradient("L").convert("RGB")
    recolored_image = apply_lut(ramp, fit_lut(Palette.parse(source), Palette.parse(reference)))
    assert np.abs(np.diff(np.asarray(recolored_image, int), axis=0)).max() <= 4
    assert np.diff(np.asarray(recolored_image.convert("L"), int), axis=0).min() >= -1


@pytest.mark.parametrize("source", ["black", "gray", "white", "red"])
def test_fit_lut_maps_single_color_to_itself(source):
    palette = Palette.parse(source)
    image = Image.new("RGB", (1, 1), tuple(palette.rgb[0].tolist()))
    recolored_image = apply_lut(image, fit_lut(palette, palette))
    np.testing.assert_allclose(np.asarray(recolored_image, int), np.asarray(image, int), atol=1)


def test_fit_lut_is_finite_for_extreme_weights():
    source = Palette.from_colors(["black", "white", "red"], [1, 1e-30, 1e-12])
    reference = Palette.from_colors(["navy", "gold", "white"], [1e-30, 1e-9, 1])
    assert np.isfinite([fit_lut(source, reference), fit_lut(reference, source)]).all()


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
def test_format_cube_matches_ffmpeg(tmp_path):
    lut = fit_lut(SOURCE, REFERENCE)
    (tmp_path / "look.cube").write_text(format_cube(lut))
    IMAGE.save(tmp_path / "input.png")
    command = ["ffmpeg", "-v", "error", "-i", "input.png", "-vf", "lut3d=look.cube", "output.png"]
    subprocess.run(command, cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)
    with Image.open(tmp_path / "output.png") as output:
        expected = np.asarray(output, int)
    np.testing.assert_allclose(np.asarray(apply_lut(IMAGE, lut), int), expected, atol=2)


@pytest.mark.parametrize("strength", [-0.1, 1.1, float("nan")])
def test_fit_lut_rejects_invalid_strength(strength):
    with pytest.raises(InvalidValueError, match="strength"):
        fit_lut(SOURCE, REFERENCE, strength)
