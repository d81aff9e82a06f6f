"""Palette extraction speed on camera JPEGs, against Pillow's 1/8-scale decode, on one core."""

import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.harness import limit_cores, print_heading, print_result, time_best_runs
from colorcat import extract_palette
from tools.datasets import list_images, parse_data_directory

ENCODING_VARIANTS = {
    "with optimized Huffman tables": {"optimize": True},
    "with a restart marker every row": {"restart_marker_rows": 1},
    "with a restart marker every 4 MCUs": {"restart_marker_blocks": 4},
    "at quality 98 and 4:4:4": {"quality": 98, "subsampling": 0},
}


def decode_draft(path):
    with Image.open(path) as image:
        image.draft(None, (image.width // 8, image.height // 8))
        image.load()


def compare_speed(title, paths, min_speedup=None):
    palette_seconds, draft_seconds = time_best_runs(
        lambda: [extract_palette(path, 16) for path in paths],
        lambda: [decode_draft(path) for path in paths],
        rounds=5,
    )
    palette_ms, draft_ms = (
        1000 * total_seconds / len(paths) for total_seconds in (palette_seconds, draft_seconds)
    )
    detail = f"{palette_ms:.1f} ms a file, against {draft_ms:.1f}"
    print_result(title, draft_seconds / palette_seconds, minimum=min_speedup, detail=detail)


def reencode_images(paths, directory, options):
    for path in paths:
        Image.open(path).save(directory / path.name, **{"quality": 90, **options})
    return [directory / path.name for path in paths]


def main():
    paths = list_images(parse_data_directory(__doc__) / "camera")
    progressive_paths = [path for path in paths if Image.open(path).info.get("progressive")]
    baseline_paths = [path for path in paths if path not in progressive_paths]
    print_heading("Palettes of JPEGs of 8 MP or more: speed over Pillow's draft decoding alone")
    with limit_cores(1), tempfile.TemporaryDirectory() as directory:
        compare_speed("Baseline files", baseline_paths, 3)
        for path in baseline_paths:
            compare_speed(path.name, [path])
        for variant, options in ENCODING_VARIANTS.items():
            reencoded_paths = reencode_images(paths, Path(directory), options)
            compare_speed(f"Re-encoded {variant}", reencoded_paths)
        compare_speed("Progressive files", progressive_paths)


if __name__ == "__main__":
    main()
