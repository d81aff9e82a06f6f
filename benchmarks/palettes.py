"""Error, vividness, accent recall and speed of palettes, against five libraries on one core."""

import colorsys
import io
import json
import time

import cv2
import fast_colorthief
import numpy as np
import pylette
from PIL import Image, ImageColor, ImageDraw
from skimage.color import deltaE_ciede2000, lab2rgb, rgb2lab
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from benchmarks.harness import limit_cores, print_heading, print_result, time_best_runs
from colorcat import extract_palette
from tools.datasets import list_images, parse_data_directory

IMAGE_STRIDE = 3
SAMPLED_PIXEL_COUNT = 2000  # per image, from its full-size decode
VIVID_CHROMA, MAX_RETAINED_ERROR = 45, 20  # CIELAB chroma; CIEDE2000
ACCENT_FRACTION = 0.005


def decode_reduced(file):
    image = Image.open(file)
    image.draft("RGB", (128, 128))
    return image.convert("RGB")


def read_thumbnail_lab(file):
    return rgb2lab(decode_reduced(file).resize((128, 128))).reshape(-1, 3).astype(np.float32)


def extract_with_colorcat(file, k):
    return extract_palette(file, k).rgb


def extract_with_scikit_learn(file, k):
    return 255 * lab2rgb(KMeans(k, random_state=0).fit(read_thumbnail_lab(file)).cluster_centers_)


def extract_with_opencv(file, k):
    pixels = np.asarray(decode_reduced(file).resize((128, 128)), np.float32) / 255
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab).reshape(-1, 3)
    criteria = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_MAX_ITER, 50, 0.5
    centers = cv2.kmeans(lab, k, None, criteria, 1, cv2.KMEANS_PP_CENTERS)[2]
    return 255 * cv2.cvtColor(centers[None], cv2.COLOR_Lab2RGB)[0]


def extract_with_octree(file, k):
    channel_values = decode_reduced(file).quantize(k, Image.Quantize.FASTOCTREE).getpalette()
    return np.reshape(channel_values, (-1, 3))[:k]


def extract_with_pylette(file, k):
    return [color.rgb for color in pylette.extract_colors(str(file), palette_size=k).colors]


def extract_with_fast_colorthief(file, k):
    return fast_colorthief.get_palette(str(file), k)


REFERENCE_NAME = "scikit-learn's k-means in CIELAB"
PEERS = {
    REFERENCE_NAME: extract_with_scikit_learn,
    "OpenCV's k-means in CIELAB": extract_with_opencv,
    "Pillow's `draft` and octree": extract_with_octree,
    "Pylette": extract_with_pylette,
    "fast-colorthief": extract_with_fast_colorthief,
}


def sample_lab_pixels(file, rng):
    pixels = np.asarray(Image.open(file).convert("RGB")).reshape(-1, 3)
    return rgb2lab(pixels[rng.choice(len(pixels), SAMPLED_PIXEL_COUNT)])


def compute_errors(lab, rgb):
    """Return the CIEDE2000 distance from each color in `lab` to the nearest one in `rgb`."""
    pairs = np.broadcast_arrays(lab[:, None], rgb2lab(np.divide(rgb, 255)))
    return deltaE_ciede2000(*pairs).min(axis=1)


def evaluate_extractor(extractor, k, files, pixels):
    """Measure the quality and speed of `extractor` on `files`, with palettes of `k` colors.

    `pixels` holds each file's sampled CIELAB pixels. Returns the mean error on all pixels, the mean
    error on vivid pixels, the percentage of vivid pixels with an error above MAX_RETAINED_ERROR,
    and the milliseconds per image.
    """
    extractor(files[0], k)
    start = time.perf_counter()
    palettes = [extractor(file, k) for file in files]
    milliseconds = 1e3 * (time.perf_counter() - start) / len(files)
    all_errors, vivid_errors = [], []
    for lab, rgb in zip(pixels, palettes, strict=True):
        all_errors.append(compute_errors(lab[:300], rgb))  # This mean converges with fewer pixels.
        vivid_errors.append(
            compute_errors(lab[np.hypot(lab[:, 1], lab[:, 2]) >= VIVID_CHROMA], rgb)
        )
    vivid_errors = np.concatenate(vivid_errors)
    return np.array(
        [
            np.mean(all_errors),
            vivid_errors.mean(),
            100 * np.mean(vivid_errors > MAX_RETAINED_ERROR),
            milliseconds,
        ]
    )


def report_against_peers(files):
    rng = np.random.default_rng(0)
    pixels = [sample_lab_pixels(file, rng) for file in files]
    metrics = "error on all pixels", "error on vivid pixels", "vivid pixels lost"
    for k, limits in (5, (1.06, 0.88, 0.5)), (16, (1.03, None, None)):
        colorcat_result, reference_result = (
            evaluate_extractor(extractor, k, files, pixels)
            for extractor in (extract_with_colorcat, extract_with_scikit_learn)
        )
        for metric, value, reference_value, limit in zip(
            metrics, colorcat_result, reference_result, limits, strict=False
        ):
            detail = f"{value:.2f} against {reference_value:.2f} for {REFERENCE_NAME}"
            print_result(
                f"K = {k}: {metric}", value / reference_value, maximum=limit, detail=detail
            )

    files, pixels = files[::3], pixels[::3]
    error, *_, milliseconds = evaluate_extractor(extract_with_colorcat, 16, files, pixels)
    for name, extractor in PEERS.items():
        peer_error, *_, peer_milliseconds = evaluate_extractor(extractor, 16, files, pixels)
        timing_text = f"{milliseconds:.2f} ms against {peer_milliseconds:.2f} ms"
        detail = f"{timing_text}; error {error:.2f} against {peer_error:.2f}"
        print_result(f"K = 16: speed over {name}", peer_milliseconds / milliseconds, detail=detail)


def report_designers(directory):
    designer_lab_by_file = {
        directory / name: rgb2lab(np.uint8([ImageColor.getrgb(color) for color in colors]))
        for name, colors in json.loads((directory / "palettes.json").read_text()).items()
    }
    colorcat_error, reference_error = (
        np.mean(
            [
                compute_errors(lab, extractor(file, len(lab))).mean()
                for file, lab in designer_lab_by_file.items()
            ]
        )
        for extractor in (extract_with_colorcat, extract_with_scikit_learn)
    )
    metric = "CIEDE2000 from a designer's color to the nearest swatch"
    print_result(
        metric, colorcat_error, "", maximum=11.2, detail=f"{REFERENCE_NAME}: {reference_error:.1f}"
    )


def report_camera_files(files):
    seconds = time_best_runs(
        lambda: [extract_with_colorcat(file, 16) for file in files],
        lambda: [extract_with_octree(file, 16) for file in files],
    )
    colorcat_ms, octree_ms = 1e3 * np.array(seconds) / len(files)
    metric = "`camera`: speed over Pillow's `draft` and octree"
    detail = f"{colorcat_ms:.1f} ms against {octree_ms:.1f} ms"
    print_result(metric, octree_ms / colorcat_ms, detail=detail)


def find_absent_vivid_color(image, rng):
    """Draw from `rng` a vivid color whose hue is almost absent from `image`, or return None."""
    hue, saturation, value = np.asarray(image.convert("HSV")).reshape(-1, 3)[::7].T / 255
    present_hues = hue[(saturation > 0.25) & (value > 0.2)]
    for candidate_hue in rng.random(12):
        if np.sum(abs((present_hues - candidate_hue + 0.5) % 1 - 0.5) < 1 / 18) < 0.001 * len(hue):
            rgb = colorsys.hsv_to_rgb(candidate_hue, rng.uniform(0.8, 1), rng.uniform(0.75, 1))
            return tuple(round(255 * channel) for channel in rgb)
    return None


def is_accent_retained(image, color, rng):
    radius = np.sqrt(ACCENT_FRACTION * image.width * image.height / np.pi)
    center = rng.uniform(radius, np.array(image.size) - radius)
    ImageDraw.Draw(image).circle(tuple(center), radius - 0.5, fill=color)
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    palette = extract_palette(file.getvalue(), 16)
    accent_lab = np.broadcast_to(rgb2lab(np.uint8([color])), palette.lab.shape)
    weight = palette.weights[deltaE_ciede2000(palette.lab, accent_lab) < 6].sum()
    return 0.7 * ACCENT_FRACTION < weight < 1.4 * ACCENT_FRACTION


def report_accents(files):
    rng = np.random.default_rng(0)
    for category, mode, target in ("gray", "L", 100), ("color", "RGB", 90):
        images = (Image.open(file).convert(mode).convert("RGB") for file in files)
        is_retained = [
            is_accent_retained(image, color, rng)
            for image in images
            if (color := find_absent_vivid_color(image, rng))
        ]
        metric = f"A 0.5% dot has its own swatch: {category} images"
        print_result(
            metric,
            100 * np.mean(is_retained),
            "%",
            minimum=target,
            detail=f"{len(is_retained)} images",
        )


def main():
    data_directory = parse_data_directory(__doc__)
    wang_paths = list_images(data_directory / "wang")[::IMAGE_STRIDE]
    print_heading("Palettes of `wang`, on one core")
    cv2.setNumThreads(1)
    with limit_cores(1), threadpool_limits(1):
        report_against_peers(wang_paths)
        report_camera_files(list_images(data_directory / "camera"))
        report_designers(data_directory / "designer-palettes")
    report_accents(wang_paths)


if __name__ == "__main__":
    main()
