"""The accuracy and speed of `classify`, and the speed of `analyze` and `read_palettes`."""

import resource
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps

import colorcat
from benchmarks.harness import print_heading, print_result
from tools.datasets import list_images, parse_data_directory

# The hex color and the data set's label for each color name of a shop
SHOP_COLORS = {
    "Black": ("#000000", "black"),
    "Charcoal": ("#36454f", "grey"),
    "Gray": ("#808080", "grey"),
    "White": ("#ffffff", "white"),
    "Navy": ("#000080", "blue"),
    "Blue": ("#2a62c9", "blue"),
    "Sky": ("#87ceeb", "blue"),
    "Red": ("#c8102e", "red"),
    "Green": ("#2e8b57", "green"),
    "Olive": ("#6b6b2a", "green"),
    "Brown": ("#6b4226", "brown"),
    "Beige": ("#d9c3a0", "brown"),
    "Pink": ("#f4a6c0", "pink"),
    "Purple": ("#6a3d9a", "purple"),
    "Yellow": ("#f5d130", "yellow"),
    "Orange": ("#f07f1e", "orange"),
}
PALETTE = {name: color for name, (color, _) in SHOP_COLORS.items()}
CORRECTION_COUNT = 20


def measure_seconds(function):
    """Return the elapsed time of `function`, and the CPU time of this process and its workers."""

    def read_clocks():
        worker_usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu_seconds = time.process_time() + worker_usage.ru_utime + worker_usage.ru_stime
        return np.array([time.perf_counter(), cpu_seconds])

    start = read_clocks()
    function()
    return read_clocks() - start


def is_dark_jeans(path):
    """Return True if the image at `path` has a dark, narrow silhouette cropped by the top edge."""
    gray = np.asarray(Image.open(path).convert("L").resize((60, 80)))
    is_foreground = gray < 225
    is_cropped = is_foreground[:3].sum() > 36 and is_foreground[70].any()
    is_narrow = is_foreground[25:70].sum(axis=1).max() < 36
    return is_cropped and is_narrow and np.median(gray[25:65][is_foreground[25:65]]) < 90


def report_corrections(catalog):
    def classify_catalog():
        return np.array(
            [
                classification.label
                for classification in catalog.classify(palette=PALETTE, save="color")
            ]
        )

    paths = np.array(list(catalog.list().paths()))
    true_labels = np.array([Path(path).parent.name for path in paths])
    labels = classify_catalog()
    dark_gray_fraction = np.mean(labels[np.isin(true_labels, ["black", "blue"])] == "Charcoal")
    print_result(
        "Black and blue garments labeled Charcoal", 100 * dark_gray_fraction, "%", maximum=10
    )

    candidates = np.flatnonzero((true_labels == "blue") & (labels != "Navy"))
    jeans_indices = [index for index in candidates if is_dark_jeans(paths[index])]
    is_correct = np.array([SHOP_COLORS[label][1] for label in labels]) == true_labels
    is_correct_non_blue = is_correct & (true_labels != "blue")
    outcomes = []
    for seed in range(5):
        corrected_indices, other_indices = np.split(
            np.random.default_rng(seed).permutation(jeans_indices), [CORRECTION_COUNT]
        )
        catalog.set_metadata(paths[corrected_indices].tolist(), {"color": "Navy"})
        new_labels = classify_catalog()
        catalog.set_metadata(paths[corrected_indices].tolist(), {"color": None})
        outcomes.append(
            [
                np.mean(new_labels[other_indices] == "Navy"),
                np.mean((new_labels != labels)[is_correct_non_blue]),
            ]
        )
    fixed_percentage, regressed_percentage = 100 * np.mean(outcomes, axis=0)
    detail = f"{CORRECTION_COUNT} of {len(jeans_indices)} corrected; mean of {len(outcomes)} draws"
    print_result(
        "Other dark jeans that become Navy", fixed_percentage, "%", minimum=50, detail=detail
    )
    print_result(
        "Correct labels of other colors that change",
        regressed_percentage,
        "%",
        detail=f"of {is_correct_non_blue.sum():,}",
    )


def report_speed(catalog, directory, index_seconds):
    for name, paths in [("the catalog", None), ("cataloged paths", directory)]:
        seconds = measure_seconds(partial(catalog.classify, paths, palette=PALETTE, save="color"))
        ratio, cpu_ratio = seconds / index_seconds
        detail = f"{cpu_ratio:.3f}× in CPU time"
        print_result(f"classify --save of {name} / index", ratio, maximum=0.2, detail=detail)

    arrays = [np.asarray(Image.open(path)) for path in catalog.list().paths()]
    seconds, cpu_seconds = measure_seconds(partial(colorcat.analyze, arrays))
    detail = f"60×80; {cpu_seconds / seconds:.1f} cores busy"
    print_result("analyze", len(arrays) / seconds, " arrays/s", detail=detail)


def report_palette_speed(directory):
    paths = list_images(directory)
    colorcat.read_palette(paths[0])  # Load the kernels first.
    serial_seconds, _ = measure_seconds(lambda: list(map(colorcat.read_palette, paths)))
    seconds, _ = measure_seconds(lambda: list(colorcat.read_palettes(directory)))
    detail = f"{len(paths):,} files, with the start of the workers"
    print_result("read_palettes, speed over a serial loop", serial_seconds / seconds, detail=detail)


def report_grayscale_evaluation(source_directory, output_directory):
    for path in source_directory.glob("*/*.jpg"):
        output_path = output_directory / path.parent.name / f"{path.stem}.bmp"
        output_path.parent.mkdir(parents=True, exist_ok=True)
        ImageOps.equalize(Image.open(path).convert("L")).save(output_path)
    evaluation = colorcat.evaluate(output_directory)
    detail = f"{evaluation.accuracy:.1%} with texture; chance is {evaluation.chance:.0%}"
    figure = "color_only_accuracy on grayscale, equalized wang"
    print_result(figure, 100 * evaluation.color_only_accuracy, "%", detail=detail)


def main():
    data_directory = parse_data_directory(__doc__)
    garment_directory = data_directory / "garments"
    print_heading("Labels")
    with (
        TemporaryDirectory() as scratch_directory,
        colorcat.Catalog.open(f"{scratch_directory}/catalog.db") as catalog,
    ):
        # Compile the kernels first.
        colorcat.classify(garment_directory / "orange", palette=PALETTE)
        index_seconds = measure_seconds(partial(catalog.index, garment_directory))
        report_corrections(catalog)
        report_speed(catalog, garment_directory, index_seconds)
        report_palette_speed(garment_directory)
        report_grayscale_evaluation(data_directory / "wang", Path(scratch_directory, "grayscale"))


if __name__ == "__main__":
    main()
