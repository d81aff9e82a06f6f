"""Accuracy and speed of subject segmentation.

python -m benchmarks.subjects DATA
"""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.harness import limit_cores, print_heading, print_result, time_best_runs
from colorcat.analysis.pipeline import find_subject_inside_border
from colorcat.analysis.segmentation.saliency import WEIGHTS_FILE, predict_saliency
from colorcat.imaging.reader import read_sample
from tools.datasets import list_images, parse_data_directory
from tools.fit_naming import iter_labeled_sources
from tools.saliency.split import is_held_out, read_subject_split

GRABCUT_IMAGE_COUNT = 200


def run_grabcut(pixels):
    """Return OpenCV's GrabCut mask of `pixels`, initialized with a box inset by 4 pixels."""
    rows, columns = pixels.shape[:2]
    labels, box = np.zeros((rows, columns), np.uint8), (4, 4, columns - 8, rows - 8)
    cv2.grabCut(pixels[..., :3].copy(), labels, box, None, None, 3, cv2.GC_INIT_WITH_RECT)
    return labels % 2 == 1


def find_subject_mask(pixels):
    return find_subject_inside_border(pixels).saliency_weights > 0


def compute_mean_iou(segment_image, images, masks):
    pairs = zip(map(segment_image, images), masks, strict=True)
    return np.mean(
        [(actual & expected).sum() / (actual | expected).sum() for actual, expected in pairs]
    )


def is_scene(pixels):
    return find_subject_mask(pixels).mean() > 0.9


def report_accuracy(data_directory: Path) -> None:
    _, held_out_examples = read_subject_split(data_directory)
    images = [read_sample(image_bytes).pixels for _, image_bytes, _ in held_out_examples]
    masks = [
        np.asarray(Image.open(io.BytesIO(mask)).convert("L")) > 127
        for *_, mask in held_out_examples
    ]
    image_count = GRABCUT_IMAGE_COUNT
    grabcut_iou = compute_mean_iou(run_grabcut, images[:image_count], masks[:image_count])
    detail = (
        f"{len(masks)} images left out of training; GrabCut: {grabcut_iou:.2f} on {image_count}"
    )
    iou = compute_mean_iou(find_subject_mask, images, masks)
    print_result("Overlap (IoU) with people's masks", iou, "", minimum=0.75, detail=detail)

    subject_fraction = np.mean([not is_scene(pixels) for pixels in images])
    print_result("Of these, given a subject", 100 * subject_fraction, "%")

    sources = [source for source in iter_labeled_sources(data_directory) if is_held_out(source[0])]
    scenes = [read_sample(file).pixels for _, category, _, file in sources if category == "scenes"]
    detail = f"{len(scenes)} left out of training, model-labelled"
    print_result("Scenes taken whole", 100 * np.mean([*map(is_scene, scenes)]), "%", detail=detail)


def report_speed(data_directory: Path) -> None:
    images = [read_sample(path).pixels for path in list_images(data_directory / "wang")[::2]]
    grabcut_images = images[::25]
    with limit_cores(1):
        seconds = time_best_runs(
            lambda: [predict_saliency([pixels]) for pixels in images],
            lambda: [find_subject_inside_border(pixels) for pixels in images],
            lambda: [run_grabcut(pixels) for pixels in grabcut_images],
        )
    image_counts = len(images), len(images), len(grabcut_images)
    network_ms, colorcat_ms, grabcut_ms = 1000 * np.array(seconds) / image_counts
    print_result(
        "The network, resizing included", network_ms, " ms", maximum=0.4, detail="one core"
    )
    print_result(
        "Speed over GrabCut",
        grabcut_ms / colorcat_ms,
        detail=f"{colorcat_ms:.2f} ms for border, network and mask",
    )
    print_result("Weights", WEIGHTS_FILE.stat().st_size / 1000, " kB", maximum=600)


def main() -> None:
    data_directory = parse_data_directory(__doc__)
    print_heading("Finding the subject")
    report_accuracy(data_directory)
    report_speed(data_directory)


if __name__ == "__main__":
    main()
