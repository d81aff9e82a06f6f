"""Quantization speed and error against libimagequant, in memory and on one core."""

from collections import defaultdict
from pathlib import Path

import imagequant
import numpy as np
from PIL import Image
from skimage.color import deltaE_ciede2000, rgb2lab

import colorcat
from benchmarks.harness import limit_cores, print_heading, print_result, time_best_runs
from tools.datasets import list_images, parse_data_directory

PALETTE_SIZES = (4, 16, 64, 256)
SAMPLE_SIZE = 50_000  # Both quantizers are scored on the same random pixels.


def compute_errors(original_rgb: np.ndarray, quantized_rgb: np.ndarray) -> tuple[float, float]:
    """Return the mean CIEDE2000 and MSE between `original_rgb` and `quantized_rgb`, both (n, 3)."""
    squared_errors = np.square(original_rgb.astype(float) - quantized_rgb).sum(axis=1)
    return deltaE_ciede2000(
        rgb2lab(original_rgb), rgb2lab(quantized_rgb)
    ).mean(), squared_errors.mean()


def measure_image(pixels: np.ndarray, k: int, rounds: int) -> dict[str, tuple[float, float]]:
    """Return (colorcat, libimagequant) metrics for `pixels` at `k` colors, best of `rounds`."""
    height, width, _ = pixels.shape
    rgba_bytes = pixels.tobytes()
    sample_indices = np.random.default_rng(0).integers(0, width * height, SAMPLE_SIZE)
    original_rgb = pixels.reshape(-1, 4)[sample_indices, :3]
    outputs = {}

    def run_colorcat(**options) -> None:
        outputs["colorcat"] = colorcat.quantize(pixels, k, **options)

    def run_imagequant(dither_level: float) -> None:
        outputs["imagequant"] = imagequant.quantize_raw_rgba_bytes(
            rgba_bytes, width, height, dither_level, k
        )

    def compute_colorcat_errors() -> tuple[float, float]:
        colors = np.uint8(outputs["colorcat"].getpalette()).reshape(-1, 3)
        return compute_errors(
            original_rgb, colors[np.asarray(outputs["colorcat"]).ravel()[sample_indices]]
        )

    dithered_seconds = time_best_runs(
        lambda: run_colorcat(dither=True), lambda: run_imagequant(1.0), rounds=rounds
    )
    undithered_seconds = time_best_runs(run_colorcat, lambda: run_imagequant(0.0), rounds=rounds)
    indices, palette_entries = outputs["imagequant"]
    colors = np.uint8(palette_entries).reshape(-1, 4)[:, :3]
    imagequant_difference, imagequant_mse = compute_errors(
        original_rgb, colors[np.frombuffer(indices, np.uint8)[sample_indices]]
    )
    difference, _ = compute_colorcat_errors()
    run_colorcat(space="rgb")
    _, mse = compute_colorcat_errors()
    return {
        "undithered": (undithered_seconds[0], undithered_seconds[1]),
        "dithered": (dithered_seconds[0], dithered_seconds[1]),
        "difference": (difference, imagequant_difference),
        "mse": (mse, imagequant_mse),
    }


def compare_dataset(directory: Path, rounds: int, step: int = 1) -> None:
    print_heading(f"Previews of {directory.name}, against libimagequant")
    results = defaultdict(list)
    for path in list_images(directory)[::step]:
        pixels = np.asarray(Image.open(path).convert("RGBA"))
        for k in PALETTE_SIZES:
            for metric, pair in measure_image(pixels, k, rounds).items():
                results[k, metric].append(pair)
    for k in PALETTE_SIZES:
        for metric, title, target in ("undithered", "Speed", 7), ("dithered", "Dithered speed", 2):
            colorcat_value, imagequant_value = np.mean(results[k, metric], axis=0) * 1000
            detail = f"{colorcat_value:.1f} ms, {imagequant_value:.1f} ms"
            print_result(
                f"{title}, K = {k}",
                imagequant_value / colorcat_value,
                minimum=target,
                detail=detail,
            )
        for metric, title, target in ("difference", "CIEDE2000", 0.95), ("mse", "MSE in RGB", 1):
            colorcat_value, imagequant_value = np.mean(results[k, metric], axis=0)
            detail = f"{colorcat_value:.2f}, {imagequant_value:.2f}"
            print_result(
                f"{title}, K = {k}",
                colorcat_value / imagequant_value,
                maximum=target,
                detail=detail,
            )


def main() -> None:
    data_directory = parse_data_directory(__doc__)
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    for dither in False, True:  # Load the kernels.
        colorcat.quantize(noise, dither=dither)
    with limit_cores(1):
        compare_dataset(data_directory / "kodak", rounds=2)
        compare_dataset(data_directory / "camera", rounds=1, step=3)


if __name__ == "__main__":
    main()
