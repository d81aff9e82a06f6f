"""Reference conversions from sRGB to other color spaces, and the test scene in each space."""

import numpy as np

from tests.support.image_encoders import to_linear
from tests.support.scene import BLOCK, COLORS, SCENE

# Published matrices from linear sRGB, independent of the chromaticities that colorcat starts from.
TO_P3 = [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]
TO_ADOBE = [[0.7152, 0.2848, 0], [0, 1, 0], [0, 0.0412, 0.9588]]
TO_BT2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]


def apply_srgb_oetf(linear_rgb):
    return 1.055 * linear_rgb ** (1 / 2.4) - 0.055


def apply_pq_oetf(linear_rgb):
    powered_luminance = (linear_rgb * 203 / 10_000) ** (2610 / 16384)
    ratio = (3424 + 2413 * 32 * powered_luminance) / (4096 + 2392 * 32 * powered_luminance)
    return ratio ** (2523 / 32)


def apply_hlg_oetf(linear_rgb):
    luminance = 0.203 * linear_rgb @ [[0.2627], [0.6780], [0.0593]]
    scene_linear = 0.203 * linear_rgb * luminance ** (-0.2 / 1.2)
    log_segment = 0.17883277 * np.log(np.maximum(12 * scene_linear - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene_linear > 1 / 12, log_segment, np.sqrt(3 * scene_linear))


def convert_scene(matrix, oetf):
    return np.rint(255 * oetf(to_linear(COLORS) @ np.transpose(matrix))).astype(np.uint8)[BLOCK]


P3_SCENE = convert_scene(TO_P3, apply_srgb_oetf)
ADOBE_SCENE = convert_scene(TO_ADOBE, lambda linear_rgb: linear_rgb ** (1 / 2.2))


def quantize_signal(signal, bit_depth=16):
    return np.rint(signal * (2**bit_depth - 1)).astype("u1" if bit_depth == 8 else "u2")


def create_hdr_scene(oetf, bit_depth=16):
    return quantize_signal(oetf(to_linear(SCENE) @ np.transpose(TO_BT2020)), bit_depth)
