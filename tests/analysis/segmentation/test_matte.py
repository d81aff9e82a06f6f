import numpy as np
from PIL import Image, ImageDraw

from colorcat.analysis.segmentation.matte import compute_alpha_matte


def test_compute_alpha_matte_follows_full_resolution_edges():
    image = Image.new("RGB", (960, 640), "#3070c0")
    ImageDraw.Draw(image).regular_polygon((480, 320, 250), 5, 10, "#e0a020")
    expected = np.asarray(image)[..., 0] > 128
    coarse_mask = expected[4::8, 4::8]
    alpha = compute_alpha_matte(np.asarray(image), coarse_mask)
    nearest_neighbor_mask = coarse_mask.repeat(8, axis=0).repeat(8, axis=1)
    assert np.sum((alpha > 127) != expected) < 0.1 * np.sum(nearest_neighbor_mask != expected)
    assert alpha[0, 0] == 0
    assert alpha[320, 480] == 255
