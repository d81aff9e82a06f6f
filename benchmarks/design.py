"""Audits, themes against Material Color Utilities, and recoloring against color-matcher."""

import itertools
import json
import shutil
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from color_matcher import ColorMatcher
from materialyoucolor.dynamiccolor.material_dynamic_colors import MaterialDynamicColors
from materialyoucolor.hct import Hct
from materialyoucolor.quantize import QuantizeCelebi
from materialyoucolor.scheme.scheme_content import SchemeContent
from materialyoucolor.scheme.scheme_tonal_spot import SchemeTonalSpot
from materialyoucolor.score.score import Score
from PIL import Image, ImageColor
from skimage.color import deltaE_ciede2000, rgb2lab

import colorcat
from benchmarks.harness import limit_cores, print_heading, print_result, time_best_runs
from colorcat.design.audit import audit_pixels
from tests.support.brand_assets import draw_banner, encode_pixels
from tools.datasets import list_images, parse_data_directory


def convert_to_lab(hex_colors):
    return rgb2lab(np.array([ImageColor.getrgb(color) for color in hex_colors], np.uint8))


def create_material_colors(image, scheme_type):
    """Return Material's primary and tertiary hex colors for `image`, in light and dark mode.

    `scheme_type` is the Material scheme class. The tertiary color is Material's accent.
    """
    pixels = np.asarray(image.resize((128, 128))).reshape(-1, 3).tolist()
    seed = Hct.from_int(Score.score(QuantizeCelebi(pixels, 128))[0])
    return [
        f"#{role.get_argb(scheme_type(seed, is_dark, 0.0)) & 0xFFFFFF:06x}"
        for is_dark in (False, True)
        for role in (MaterialDynamicColors.primary, MaterialDynamicColors.tertiary)
    ]


def benchmark_themes(directory):
    errors = []
    for name, designer_colors in json.loads((directory / "palettes.json").read_text()).items():
        image = Image.open(directory / name).convert("RGB")
        themes = colorcat.create_theme(image)
        color_sets = [
            [themes.light.primary, themes.light.accent, themes.dark.primary, themes.dark.accent],
            create_material_colors(image, SchemeTonalSpot),
            create_material_colors(image, SchemeContent),
        ]
        designer_lab = convert_to_lab(designer_colors)[None]
        pairs = (
            np.broadcast_arrays(convert_to_lab(colors)[:, None], designer_lab)
            for colors in color_sets
        )
        errors.append([deltaE_ciede2000(*pair).min(axis=1).mean() for pair in pairs])
    errors = np.array(errors)
    print_heading("Themes: CIEDE2000 from primary and accent to the nearest designer color")
    print_result("colorcat", errors[:, 0].mean(), "")
    for column, name in enumerate(("tonal spot, the default", "content"), start=1):
        detail = f"colorcat is nearer on {(errors[:, 0] < errors[:, column]).sum()}/{len(errors)}"
        print_result(f"Material, {name}", errors[:, column].mean(), "", detail=detail)


def compute_quantiles(image):
    """Return the Lab quantiles of `image`. Their RMS difference is sliced Wasserstein distance."""
    lab = rgb2lab(np.asarray(image.resize((48, 48), Image.NEAREST))).reshape(-1, 3) * [0.5, 1, 1]
    heights, angles = (np.arange(24) + 0.5) / 24, np.arange(24) * np.pi * (3 - np.sqrt(5))
    radii = np.sqrt(1 - heights**2)
    directions = np.stack([heights, radii * np.cos(angles), radii * np.sin(angles)])
    return np.sort(lab @ directions, axis=0).reshape(32, -1, 24).mean(axis=1)


def recolor_with_peer(image, reference, method):
    pixels = ColorMatcher().transfer(np.array(image), np.array(reference), method)
    return Image.fromarray(np.clip(pixels.real, 0, 255).astype(np.uint8))


def benchmark_recoloring(directory):
    images = [Image.open(path).convert("RGB") for path in list_images(directory)]
    quantile_tables = [compute_quantiles(image) for image in images]
    ratios = []
    for source_index, reference_index in itertools.permutations(range(len(images)), 2):
        recolored_image = colorcat.recolor(images[source_index], images[reference_index])
        result_distance = np.linalg.norm(
            compute_quantiles(recolored_image) - quantile_tables[reference_index]
        )
        ratios.append(
            result_distance
            / np.linalg.norm(quantile_tables[source_index] - quantile_tables[reference_index])
        )
    print_heading("Recoloring")
    detail = f"{np.count_nonzero(np.array(ratios) <= 0.5)}/{len(ratios)} pairs are halved"
    print_result("Distance after ÷ before, mean", np.mean(ratios), maximum=0.5, detail=detail)
    print_result("Distance after ÷ before, worst pair", max(ratios), maximum=0.5)
    for method in ("default", "mkl"):
        with limit_cores(1):
            seconds = time_best_runs(
                partial(colorcat.recolor, *images[:2]),
                partial(recolor_with_peer, *images[:2], method),
            )
        print_speedup(f"Speed in memory against color-matcher, {method}", *seconds)


def benchmark_recolor_command(directory):
    """Time the colorcat and color-matcher commands on the two smallest files of `directory`."""
    paths = sorted(map(Path, list_images(directory)), key=lambda path: path.stat().st_size)[:2]

    def run_program(module, *argument_templates):
        # color-matcher writes into its input's directory.
        with TemporaryDirectory() as temporary_directory:
            source, reference = (shutil.copy(path, temporary_directory) for path in paths)
            arguments = [template.format(source, reference) for template in argument_templates]
            command = [sys.executable, "-m", module, *arguments]
            completed_process = subprocess.run(
                command, cwd=temporary_directory, capture_output=True
            )
            # color-matcher exits with status 1 even on success.
            if len(list(Path(temporary_directory).iterdir())) == len(paths):
                raise RuntimeError(f"{module} wrote no file: {completed_process.stderr.decode()}")

    output_name = f"recolored{paths[0].suffix}"
    seconds = time_best_runs(
        partial(run_program, "colorcat", "recolor", "{0}", "--like", "{1}", "-o", output_name),
        partial(run_program, "color_matcher.bin.cli", "-s", "{0}", "-r", "{1}"),
        rounds=2,  # The first round may compile kernels.
    )
    print_speedup(f"Speed of the command against color-matcher's, {directory.name}", *seconds)


def print_speedup(figure, seconds, peer_seconds):
    detail = f"{seconds * 1000:,.0f} ms against {peer_seconds * 1000:,.0f} ms"
    print_result(figure, peer_seconds / seconds, minimum=2, detail=detail)


def benchmark_audit(brand_count=30):
    """Report audit accuracy for `brand_count` random palettes, with and without a foreign color."""
    rng, correct_counts = np.random.default_rng(2027), Counter()
    for seed in range(brand_count):
        *colors, foreign_color = (f"#{value:06x}" for value in rng.integers(1 << 24, size=5))
        brand_palette = colorcat.Palette.from_colors(colors)
        draw_asset = partial(
            draw_banner, colors[:3], ["#ffffff", colors[3], "#000000"][seed % 3], seed
        )
        cases = {
            "Clean assets pass": (draw_asset(), True, (None, 90, 75, 50)),
            "Assets with a 1% dot fail": (draw_asset(dot=(foreign_color, 14)), False, (None, 75)),
            "Assets with 12-pixel text fail": (
                draw_asset(caption=foreign_color),
                False,
                (None, 75),
            ),
        }
        for name, (banner, expected, qualities) in cases.items():
            for quality in qualities:
                has_passed = audit_pixels(encode_pixels(banner, quality), brand_palette).passed
                encoding = f"JPEG {quality}" if quality else "lossless"
                correct_counts[f"{name}, {encoding}"] += has_passed == expected
    print_heading("Audits")
    for figure, correct_count in correct_counts.items():
        print_result(
            figure, 100 * correct_count / brand_count, "%", detail=f"{correct_count}/{brand_count}"
        )


if __name__ == "__main__":
    data_directory = parse_data_directory(__doc__)
    benchmark_audit()
    benchmark_themes(data_directory / "designer-palettes")
    benchmark_recoloring(data_directory / "kodak")
    benchmark_recolor_command(data_directory / "kodak")
    benchmark_recolor_command(data_directory / "camera")
