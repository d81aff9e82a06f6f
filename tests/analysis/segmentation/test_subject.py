import io

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter, median_filter, shift

from colorcat.analysis.segmentation.saliency import predict_saliency
from colorcat.analysis.segmentation.subject import find_subject, is_closeup_detail, resize_bilinear
from colorcat.imaging.reader import read_sample

Y, X = np.mgrid[-1:1:120j, -1:1:160j]
RADIUS = np.hypot(X * 4 / 3, Y)
DISC = RADIUS < 0.55
SHAPES = {
    "disc": DISC,
    "large box": (abs(X) < 0.8) & (abs(Y) < 0.8),
    "torso": (abs(X) < 0.45) & (Y > -0.5),
    "legs": (abs(X) < 0.6 - 0.2 * (Y + 1)) & (Y < 0.85),
}
RED = (200, 30, 40)


def blend_colors(color_a, color_b, alpha):
    alpha = np.asarray(alpha + 0 * X)[..., None]
    return np.multiply(color_a, 1 - alpha) + np.multiply(color_b, alpha)


BACKGROUNDS = {
    "white": blend_colors((255, 255, 255), 0, 0),
    "black": blend_colors((0, 0, 0), 0, 0),
    "green screen": blend_colors((20, 190, 70), 0, 0),
    "two hues": blend_colors((60, 120, 220), (170, 220, 200), (X + Y + 2) / 4),
    "vignette": blend_colors((225, 222, 215), 0, 0.18 * (X * X + Y * Y)),
    "noise": blend_colors((90, 140, 160), 0, 0)
    + np.random.default_rng(0).normal(0, 4, (*X.shape, 3)),
}


def compute_saliency_weights(pixels):
    return find_subject(pixels, *predict_saliency([pixels])).saliency_weights


def find_subject_mask(image, quality=None):
    image = Image.fromarray(np.clip(image, 0, 255).round().astype(np.uint8))
    if quality:
        image.save(file := io.BytesIO(), "JPEG", quality=quality)
        image = Image.open(file)
    return compute_saliency_weights(read_sample(image).pixels) > 0


def compute_iou(mask, expected):
    return (mask & expected).sum() / (mask | expected).sum()


@pytest.mark.parametrize("quality", [None, 75])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("background", BACKGROUNDS)
def test_find_subject_separates_shape_from_smooth_background(background, shape, quality):
    image = blend_colors(BACKGROUNDS[background], RED, SHAPES[shape])
    assert compute_iou(find_subject_mask(image, quality), SHAPES[shape]) > 0.88


@pytest.mark.parametrize("background", ["white", "green screen"])
def test_find_subject_excludes_soft_shadow(background):
    shadow_alpha = 0.4 * shift(gaussian_filter(DISC * 1.0, 6), (8, 8))
    image = blend_colors(blend_colors(BACKGROUNDS[background], 0, shadow_alpha), RED, DISC)
    assert compute_iou(find_subject_mask(image), DISC) > 0.9


@pytest.mark.parametrize("background", ["white", "green screen"])
def test_find_subject_excludes_hole_in_ring(background):
    ring_mask = DISC & (RADIUS > 0.4)
    assert (
        compute_iou(
            find_subject_mask(blend_colors(BACKGROUNDS[background], RED, ring_mask)), ring_mask
        )
        > 0.95
    )


@pytest.mark.parametrize(("cloth", "outline"), [(247, 247), (255, 190), (250, 40)])
def test_find_subject_keeps_white_shirt_on_white(cloth, outline):
    image = blend_colors(blend_colors(BACKGROUNDS["white"], outline, DISC), cloth, RADIUS < 0.52)
    assert compute_iou(find_subject_mask(blend_colors(image, RED, RADIUS < 0.08)), DISC) > 0.9


def test_find_subject_ignores_keyline():
    image = blend_colors(BACKGROUNDS["white"], RED, DISC)
    image[[0, -1]] = image[:, [0, -1]] = 0
    assert compute_iou(find_subject_mask(image), DISC) > 0.95


@pytest.mark.parametrize("horizon", [-0.4, 0, 0.5, 0.85])
@pytest.mark.parametrize("haze", [0, 0.6])
def test_find_subject_keeps_sky_of_landscape(horizon, haze):
    sky = blend_colors((90, 150, 230), 255, haze * (Y + 1) / 2)
    assert find_subject_mask(
        blend_colors(sky, (50, 110, 40), horizon + 0.05 * np.sin(9 * X) < Y)
    ).all()


@pytest.mark.parametrize("name", ["autumn-hills", "stream", "bridge", "grass", "bricks"])
def test_find_subject_selects_all_pixels_of_scene(sample_directory, name):
    assert compute_saliency_weights(read_sample(sample_directory / f"{name}.jpg").pixels).all()


@pytest.mark.parametrize("background", BACKGROUNDS)
def test_find_subject_selects_all_pixels_of_empty_background(background):
    assert find_subject_mask(BACKGROUNDS[background]).all()


@pytest.mark.parametrize("name", ["grass", "bricks", "stream", "autumn-hills"])
def test_find_subject_finds_object_in_scene(sample_directory, name):
    scene = np.asarray(
        Image.open(sample_directory / f"{name}.jpg").convert("RGB").resize((160, 120))
    )
    sphere_colors = blend_colors(
        RED, (255, 190, 170), np.exp(-12 * ((X + 0.1) ** 2 + (Y + 0.2) ** 2))
    )
    assert compute_iou(find_subject_mask(blend_colors(scene, sphere_colors, DISC), 85), DISC) > 0.85


@pytest.mark.parametrize("name", ["astronaut", "coffee", "pagoda"])
def test_find_subject_mask_has_few_isolated_pixels(sample_directory, name):
    mask = compute_saliency_weights(read_sample(sample_directory / f"{name}.jpg").pixels) > 0
    assert np.mean(median_filter(mask, 3) != mask) < 0.005


@pytest.mark.parametrize("skin", [(232, 180, 150), (190, 130, 95), (120, 76, 52), (80, 50, 35)])
def test_find_subject_excludes_skin_of_fashion_model(skin):
    face_mask = np.hypot(X / 0.2, (Y + 0.62) / 0.24) < 1
    hair_mask = np.hypot(X / 0.23, (Y + 0.72) / 0.22) < 1
    neck_mask, arms_mask = (
        (abs(X) < 0.1) & (abs(Y + 0.35) < 0.1),
        (abs(abs(X) - 0.5) < 0.07) & (Y > 0.1),
    )
    shirt_mask = (-0.3 + 0.3 * abs(X) < Y) & (abs(X) < np.where(Y > 0.1, 0.41, 0.58))
    image = blend_colors(
        blend_colors(BACKGROUNDS["white"], (40, 30, 25), hair_mask),
        skin,
        face_mask | neck_mask | arms_mask,
    )
    mask = find_subject_mask(blend_colors(image, (40, 80, 170), shirt_mask), 90)
    assert mask[shirt_mask].mean() > 0.9
    assert mask[face_mask | hair_mask | arms_mask].mean() < 0.25


def test_find_subject_keeps_skin_colored_product():
    leather_colors = blend_colors((200, 140, 100), (150, 95, 60), (Y + 1) / 2)
    subject_mask = (abs(X) < 0.6 + 0.1 * Y) & (abs(Y - 0.1) < 0.5)
    assert (
        compute_iou(
            find_subject_mask(blend_colors(BACKGROUNDS["white"], leather_colors, subject_mask)),
            subject_mask,
        )
        > 0.95
    )


def test_find_subject_treats_star_field_as_scene():
    star_mask = np.random.default_rng(0).random(X.shape) < 0.03
    assert find_subject_mask(blend_colors(BACKGROUNDS["black"], 255, star_mask)).all()


def test_find_subject_centers_weights_on_opaque_region():
    opaque_mask = np.hypot(X + 0.5, Y + 0.5) < 0.3
    pixels = np.dstack([BACKGROUNDS["white"], 255 * opaque_mask]).astype(np.uint8)
    saliency_weights = compute_saliency_weights(read_sample(pixels).pixels)
    np.testing.assert_array_equal(saliency_weights > 0, opaque_mask)
    assert saliency_weights[30, 40] > 245


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 2), (7, 7), (8, 8), (9, 2000)])
@pytest.mark.parametrize("alpha", [1, 255])
def test_find_subject_includes_center_at_any_shape_and_alpha(shape, alpha):
    pixels = np.full((*shape, 4), alpha, np.uint8)
    pixels[shape[0] // 2, shape[1] // 2, :3] = RED
    saliency_weights = compute_saliency_weights(pixels)
    assert saliency_weights.shape == shape
    assert saliency_weights[shape[0] // 2, shape[1] // 2]


@pytest.mark.parametrize(
    ("background_rgb", "edge_length", "probability", "expected"),
    [
        ((210, 20, 30), 16, 0.8, True),  # a wheel of a red car
        ((240, 215, 10), 6, 0.99, True),  # the center of a yellow flower
        ((210, 20, 30), 16, 0.99, False),  # an object on a red cloth
        ((50, 90, 30), 6, 0.8, False),  # foliage
        ((50, 110, 200), 6, 0.8, False),  # sky
        ((150, 100, 60), 6, 0.8, False),  # wood
    ],
)
def test_is_closeup_detail_requires_vivid_object_color_and_weak_subject(
    background_rgb, edge_length, probability, expected
):
    mask = np.zeros((32, 32), bool)
    mask[8 : 8 + edge_length, 8 : 8 + edge_length] = True
    color_counts = np.zeros((2, 4096), np.float32)
    color_counts[0, np.right_shift(background_rgb, 4) @ [1, 16, 256]] = np.sum(~mask)
    color_counts[1, 0] = np.sum(mask)
    assert is_closeup_detail(mask, np.float32(mask * probability), color_counts) == expected


@pytest.mark.parametrize("shape", [(32, 32), (128, 192), (45, 700)])
def test_resize_bilinear_matches_pillow(shape):
    plane = np.random.default_rng(0).random((32, 32), np.float32)
    expected = Image.fromarray(plane).resize(shape[::-1], Image.Resampling.BILINEAR)
    np.testing.assert_allclose(resize_bilinear(plane, *shape), expected, atol=1e-5)
