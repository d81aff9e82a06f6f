"""Fit the constants in colorcat/color/cmyk.py to a CMYK profile.

    python -m tools.fit_cmyk PROFILE.icc

The shipped constants come from default_cmyk.icc, Artifex's SWOP profile in Ghostscript.
"""

import sys

import numpy as np
from PIL import Image, ImageCms
from scipy.optimize import least_squares

from colorcat.color.cmyk import cmyk_to_lab

MAX_TOTAL_COVERAGE = 3.2  # Printing presses allow little more than 300% total ink.
SOLID_WEIGHT = 6  # Designers' flat colors are mostly solid inks.
PAPER_LAB = [100.0, 0.0, 0.0]


def convert_with_profile(profile_path: str, cmyk: np.ndarray, flags: int = 0) -> np.ndarray:
    image = Image.frombytes("CMYK", (len(cmyk), 1), np.rint(cmyk * 255).astype(np.uint8).tobytes())
    lab_profile, intent = ImageCms.createProfile("LAB"), ImageCms.Intent.RELATIVE_COLORIMETRIC
    lab_image = ImageCms.profileToProfile(
        image, profile_path, lab_profile, intent, "LAB", flags=flags
    )
    channel_values = np.stack([np.asarray(band)[0] for band in lab_image.split()], axis=1)
    return channel_values * [100 / 255, 1, 1] - [0, 128, 128]


def measure_black_luminance(profile_path: str) -> float:
    """Return the black point luminance of the ICC profile at `profile_path`.

    The value is inferred from the effect of black point compensation on CMYK (0, 0, 0, 1).
    """
    black_ink = np.array([[0.0, 0, 0, 1]])
    uncompensated_black, compensated_black = (
        ((convert_with_profile(profile_path, black_ink, flags)[0, 0] + 16) / 116) ** 3
        for flags in (0, ImageCms.Flags.BLACKPOINTCOMPENSATION)
    )
    return (uncompensated_black - compensated_black) / (1 - compensated_black)


def unpack_parameters(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = parameters.reshape(-1, 3)
    return np.vstack([PAPER_LAB, rows[:15]]), rows[15:]


def main() -> None:
    cmyk = np.indices((6,) * 4).reshape(4, -1).T / 5
    cmyk = cmyk[cmyk.sum(axis=1) <= MAX_TOTAL_COVERAGE]
    target_lab = convert_with_profile(sys.argv[1], cmyk)
    weights = np.where(np.isin(cmyk, (0, 1)).all(axis=1), SOLID_WEIGHT, 1)[:, None]

    def compute_residuals(parameters: np.ndarray) -> np.ndarray:
        return cmyk_to_lab(cmyk, *unpack_parameters(parameters)) - target_lab

    fit_result = least_squares(
        lambda parameters: (compute_residuals(parameters) * weights).ravel(), np.zeros(57)
    )
    overprints, dot_gains = unpack_parameters(fit_result.x)
    print("OVERPRINTS =", overprints.round(1).tolist())
    print("DOT_GAINS =", dot_gains.round(2).tolist())
    print(f"BLACK_LUMINANCE = {measure_black_luminance(sys.argv[1]):.4f}")
    delta_e = np.linalg.norm(compute_residuals(fit_result.x), axis=1)
    print(f"# CIELAB error: mean {delta_e.mean():.1f}, worst {delta_e.max():.1f}")


if __name__ == "__main__":
    main()
