"""Near-duplicates: recall, false sets and speed, against pHash (imagehash) and PDQ (pdqhash)."""

import argparse
import io
import sqlite3
import tarfile
import tempfile
import time
from contextlib import closing
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.sparse.csgraph import connected_components
from sklearn.linear_model import LogisticRegression
lazy import imagehash
lazy import pdqhash

from benchmarks.harness import print_heading, print_result, time_best_runs
from colorcat import Catalog
from colorcat.duplicates import scenes
from colorcat.duplicates.grouping import find_version_sets
from colorcat.duplicates.signature import compute_signature
from colorcat.imaging.reader import read_sample
from colorcat.imaging.sample import Sample
from tests.support import edits
from tools.datasets import list_images

PHASH_DISTANCE, PDQ_DISTANCE = 10, 31  # bits; the customary thresholds
FULL_WINDOW = slice(None), slice(None)


def describe_file(content):
    """Return the signature record, pHash and eight dihedral PDQ hashes of the image `content`."""
    image = Image.open(io.BytesIO(content)).convert("RGB")
    image.thumbnail((512, 512))
    pdq_hashes, _ = pdqhash.compute_dihedral(np.asarray(image))
    phash = imagehash.phash(image).hash.ravel()
    return edits.compute_file_signature(content), phash, np.array(pdq_hashes, bool)


def label_files(descriptions):
    """Return three arrays of duplicate set labels for `descriptions`: colorcat, pHash and PDQ."""
    records, phashes, pdq_hashes = zip(*descriptions, strict=True)
    labels = np.arange(len(records))
    for duplicate_set in find_version_sets(edits.build_table(records)):
        labels[list(duplicate_set.duplicates)] = duplicate_set.keep
    phash_signs, pdq_signs = (np.float32(hashes) * 2 - 1 for hashes in (phashes, pdq_hashes))
    phash_edges = phash_signs @ phash_signs.T >= 64 - 2 * PHASH_DISTANCE
    pdq_edges = np.any(
        [signs @ pdq_signs[:, 0].T >= 256 - 2 * PDQ_DISTANCE for signs in pdq_signs.swapaxes(0, 1)],
        axis=0,
    )
    return labels, *(connected_components(edges, False)[1] for edges in (phash_edges, pdq_edges))


def report_recall(name, contents):
    print_heading(f"Recall of edited copies: {name}, {len(contents)} images")
    rng = np.random.default_rng(1)
    images = [Image.open(io.BytesIO(content)).convert("RGB") for content in contents]
    originals = [describe_file(content) for content in contents]
    for edit_name, edit in edits.EDITS.items():
        copies = [describe_file(edits.encode_image(edit(image, rng))) for image in images]
        recall, phash_recall, pdq_recall = (
            100 * np.mean(np.equal(*labels.reshape(2, -1)))
            for labels in label_files(originals + copies)
        )
        detail = f"pHash {phash_recall:.0f}%, PDQ {pdq_recall:.0f}%"
        print_result(edit_name, recall, "%", minimum=95, detail=detail)


def report_sets(name, contents):
    """Report the number of duplicate sets among the distinct `contents` of the data set `name`."""
    set_sizes_by_method = map(
        np.bincount, label_files([describe_file(content) for content in set(contents)])
    )
    (set_count, member_count), *peer_counts = (
        ((set_sizes > 1).sum(), set_sizes[set_sizes > 1].sum()) for set_sizes in set_sizes_by_method
    )
    detail = "{} images in them; pHash {} ({}), PDQ {} ({})".format(
        member_count, *peer_counts[0], *peer_counts[1]
    )
    print_result(f"{name}, {len(set(contents)):,} files", set_count, " sets", detail=detail)


def report_distinct(directory):
    """Evaluate `distinct` on odd scenes in `directory`, and refit its model on even scenes."""
    print_heading("Distinct results")
    with (
        tempfile.TemporaryDirectory() as scratch_directory,
        Catalog.open(Path(scratch_directory, "db")) as catalog,
    ):
        catalog.index(directory)
        images = catalog.list()
        paths, vectors = list(map(Path, images.paths())), images.vectors()
        labels = np.array([int(path.parent.name) for path in paths])
        queries = [path for path in paths if int(path.parent.name) % 2 and path.stem.endswith("00")]
        baseline_count, scene_count = (
            np.mean(
                [
                    len(
                        {
                            Path(match).parent
                            for match in catalog.similar(query, distinct=is_distinct)
                        }
                    )
                    for query in queries
                ]
            )
            for is_distinct in (False, True)
        )
    table = edits.build_table(list(map(edits.compute_file_signature, read_files(paths))))
    sources, targets = np.array(list(combinations(np.flatnonzero(labels % 2 == 0), 2))).T
    features = scenes.build_scene_features(
        *scenes.measure_scene_pairs(table, vectors, sources, targets)
    )
    model = LogisticRegression(alpha=1 / 30).fit(features, labels[sources] == labels[targets])
    detail = (
        f"{baseline_count:.1f} without; fit {model.coef_[0].round(1)}, {model.intercept_[0]:.1f}"
    )
    print_result("Scenes in 10 results", scene_count, "", minimum=9, detail=detail)


def describe_pixels(pixels):
    height, width, _ = pixels.shape
    return compute_signature(Sample(pixels, width, height), FULL_WINDOW), (width, height, 2000)


def build_mosaics(thumbnails, image_count):
    """Return a signature table of `image_count` mosaics, each composed of four `thumbnails`.

    The last 2% of the rows are mirrored crops of the first 2%.
    """
    rng = np.random.default_rng(image_count)
    records, copies = [], []
    for index in range(image_count - image_count // 50):
        top_left, top_right, bottom_left, mosaic = thumbnails[rng.integers(len(thumbnails), size=4)]
        y, x = rng.integers(20, 45, 2)
        mosaic[:y, :x], mosaic[:y, x:] = top_left[-y:, -x:], top_right[-y:, :-x]
        mosaic[y:, :x] = bottom_left[:-y, -x:]
        records.append(describe_pixels(mosaic))
        if index < image_count // 50:
            crop = edits.crop_off_center(edits.mirror_image(Image.fromarray(mosaic), rng), rng)
            copies.append(describe_pixels(np.asarray(crop)))
    return edits.build_table(records + copies)


def build_time_lapse(thumbnails, frame_count):
    """Return a signature table of `frame_count` frames that fade between `thumbnails`.

    Neighboring frames are near-duplicates and have no capture time, so they form one long chain.
    """
    positions, fractions = np.divmod(np.arange(frame_count) / 50, 1)
    records = []
    for index, fraction in zip(positions.astype(int), fractions, strict=True):
        pixels = thumbnails[index] * (1 - fraction) + thumbnails[index + 1] * fraction
        records.append(describe_pixels(pixels.round().astype(np.uint8)))
    return edits.build_table(records)


def time_search(image_table):
    """Return the CPU seconds of the duplicate search in `image_table`, and the sets."""
    start = time.process_time()
    version_sets = find_version_sets(image_table)
    return time.process_time() - start, version_sets


def report_scaling(thumbnails, max_image_count):
    """Report the duplicate search's CPU time on mosaics of `thumbnails`.

    The sizes are `max_image_count` and a tenth of it. Returns the larger size's seconds per image.
    """
    durations = []
    for image_count in max_image_count // 10, max_image_count:
        seconds, sets = time_search(build_mosaics(thumbnails, image_count))
        durations.append(seconds)
        copy_count = image_count // 50
        hit_count = sum(
            abs(row - version_set.keep) == image_count - copy_count
            for version_set in sets
            for row in version_set.duplicates
        )
        detail = (
            f"{hit_count / copy_count:.1%} of mirrored crops, {len(sets) - hit_count} other sets"
        )
        print_result(f"{image_count:,} mosaics, CPU", seconds, " s", detail=detail)
    print_result("Ten times as many", durations[1] / durations[0], maximum=15)
    return durations[1] / max_image_count


def report_time_lapse(thumbnails):
    short_seconds, long_seconds = (
        time_search(build_time_lapse(thumbnails, frame_count))[0] for frame_count in (500, 5000)
    )
    detail = f"{long_seconds:.1f} s, {short_seconds:.2f} s"
    print_result(
        "Time-lapse, 5,000 over 500 frames", long_seconds / short_seconds, maximum=15, detail=detail
    )


def report_indexing_cost(directory, search_seconds):
    """Report signature size and time, and `search_seconds`, relative to indexing `directory`."""
    with (
        tempfile.TemporaryDirectory() as scratch_directory,
        Catalog.open(Path(scratch_directory, "db")) as catalog,
    ):
        start = time.perf_counter()
        image_count = catalog.index(directory, jobs=1).added
        index_seconds = (time.perf_counter() - start) / image_count
        with closing(sqlite3.connect(catalog.path)) as connection:
            query = "SELECT sum(pgsize) FROM dbstat WHERE name = 'signatures'"
            (byte_count,) = connection.execute(query).fetchone()
    samples = list(map(read_sample, list_images(directory)[::10]))
    (seconds,) = time_best_runs(
        lambda: [compute_signature(sample, FULL_WINDOW) for sample in samples]
    )
    seconds /= len(samples)
    detail = f"{1000 * seconds:.3f} of {1000 * index_seconds:.2f} ms"
    slowdown = 100 * seconds / (index_seconds - seconds)
    print_result("Slowdown of indexing", slowdown, "%", maximum=5, detail=detail)
    print_result("Catalog growth per image", byte_count / image_count, " bytes", maximum=600)
    print_result("Search time over indexing time", search_seconds / index_seconds, maximum=0.2)


def read_files(paths):
    return [path.read_bytes() for path in paths]


def read_thumbnails(data_directory):
    """Return the RGBA pixels of all images in the thumbnail archive of `data_directory`."""
    with tarfile.open(data_directory / "thumbnails.tar.gz") as archive:
        files = (archive.extractfile(member) for member in archive if member.isfile())
        return np.array([Image.open(io.BytesIO(file.read())).convert("RGBA") for file in files])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="directory with wang/ and the other sets")
    parser.add_argument(
        "--long", action="store_true", help="scale to 1,000,000 images, not 100,000"
    )
    arguments = parser.parse_args()
    data_directory = arguments.data.resolve()
    wang_paths, holidays_paths = (
        list_images(data_directory / "wang"),
        list_images(data_directory / "holidays"),
    )
    thumbnails = read_thumbnails(data_directory)
    # The limits were chosen on even rows of wang and even scenes of holidays.
    queries = [
        path for path in holidays_paths if int(path.parent.name) % 2 and path.stem.endswith("00")
    ]
    image_paths = wang_paths[1::8] + queries + list_images(data_directory / "kodak")
    report_recall("wang, holidays and kodak", read_files(image_paths))

    print_heading("Sets among unedited images")
    for name in "wang", "holidays", "garments":
        report_sets(name, read_files(list_images(data_directory / name)))
    rng = np.random.default_rng(1)
    for name, make_image in edits.GRAPHICS.items():
        report_sets(name, [edits.encode_image(make_image(rng)) for _ in range(100)])

    report_distinct(data_directory / "holidays")
    print_heading("Cost")
    report_time_lapse(thumbnails)
    search_seconds = report_scaling(thumbnails, 1_000_000 if arguments.long else 100_000)
    report_indexing_cost(data_directory / "wang", search_seconds)


if __name__ == "__main__":
    main()
