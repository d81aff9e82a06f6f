"""Query and clustering speed on a million images, compared with faiss and scikit-learn."""

from functools import partial

import faiss
import numpy as np
from sklearn.cluster import KMeans, MiniBatchKMeans

from benchmarks.harness import limit_cores, print_heading, print_result, time_best_runs
from benchmarks.startup import format_timings
from benchmarks.synthetic import build_synthetic_catalog
from colorcat import Catalog
from colorcat.retrieval.nearest_neighbors import DISTANCE_SCALE
from tests.support.clusters import cluster_vectors
from tools.datasets import parse_data_directory

BRAND_COLORS = "#264653 #2a9d8f #e9c46a #f4a261 #e76f51"
SEARCHES = [
    "red",
    "#1b2a49",
    "navy:60 gold:20",
    "gray, black, brown, green, blue",
    "#333333:10 tan:10 silver:10 olive:10 slate:10",
    "blue@top",
    "blue@top green:40@bottom red@center",
    "gray@left",
    "silver@left",
    "muted",
    "pastel, pink",
]
FILTERS = [
    {"within": "/photos/0400"},
    {"mood": "warm", "has": "green"},
    {"shape": "landscape", "min_size": "1920x1080", "since": "2015", "until": "2020-06"},
]
KMEANS_SAMPLE_SIZE = 50_000  # points that KMeans is fitted to


def build_faiss_indexes(vectors):
    """Return faiss's exact float32 and 8-bit indexes of `vectors`, by name."""
    dimension_count = vectors.shape[1]
    # The vectors are int8 already, so this quantizer is lossless and needs no training.
    quantizer_type = faiss.ScalarQuantizer.QT_8bit_direct_signed
    indexes = {
        "flat": faiss.IndexFlatL2(dimension_count),
        "8-bit": faiss.IndexScalarQuantizer(dimension_count, quantizer_type),
    }
    for index in indexes.values():
        index.add(vectors)
    return indexes


def report_similar(catalog, images, vectors, faiss_indexes):
    rows = np.arange(0, len(images), len(images) // 10)
    queries = [images[row] for row in rows]

    def query_faiss(index):
        return [index.search(vectors[[row]], 11)[0][0, 1:] for row in rows]

    def query_colorcat():
        return [[match.distance for match in catalog.similar(image)] for image in queries]

    for core_count in 1, 2:
        with limit_cores(core_count):
            faiss.omp_set_num_threads(core_count)
            colorcat_seconds, *baseline_times = time_best_runs(
                query_colorcat, *(partial(query_faiss, index) for index in faiss_indexes.values())
            )
        for name, baseline_seconds in zip(faiss_indexes, baseline_times, strict=True):
            figure = f"`similar` on {core_count} of the cores: speed against faiss's {name} index"
            print_result(
                figure,
                baseline_seconds / colorcat_seconds,
                minimum=2 if name == "8-bit" else None,
                detail=format_timings(colorcat_seconds / len(rows), baseline_seconds / len(rows)),
            )
    has_equal_distances = np.isclose(
        query_colorcat(), np.sqrt(query_faiss(faiss_indexes["flat"])) / DISTANCE_SCALE
    ).all(axis=1)
    print_result(
        "The same ten distances as faiss's flat index",
        100 * has_equal_distances.mean(),
        "%",
        minimum=100,
    )


def report_warm_queries(catalog, image, scan_with_faiss):
    similar, search = catalog.similar, catalog.search
    queries = {
        "similar IMAGE --colors-only": partial(similar, image, colors_only=True),
        "similar IMAGE --subject": partial(similar, image, subject=True),
        "similar IMAGE --farthest": partial(similar, image, farthest=True),
        "similar FIVE-COLORS": partial(similar, BRAND_COLORS),
        "similar FIVE-COLORS --farthest": partial(similar, BRAND_COLORS, farthest=True),
        "similar 'navy:60, gold:20, dusty rose'": partial(similar, "navy:60, gold:20, dusty rose"),
        "similar 'gray:50 black:30 tan olive'": partial(similar, "gray:50 black:30 tan olive"),
        "similar SIXTEEN-COLORS": partial(similar, " ".join(color.hex for color in image.colors)),
        **{
            f"similar FIVE-COLORS by {', '.join(filters)}": partial(
                similar, BRAND_COLORS, **filters
            )
            for filters in FILTERS
        },
        **{f"search {terms}": partial(search, terms) for terms in SEARCHES},
    }
    faiss_seconds, *query_times = time_best_runs(scan_with_faiss, *queries.values(), rounds=7)
    for name, seconds in zip(queries, query_times, strict=True):
        print_result(
            f"Warm `{name}`: speed against faiss's 8-bit scan",
            faiss_seconds / seconds,
            minimum=None if name.startswith("similar IMAGE") else 1,
            detail=format_timings(seconds, faiss_seconds),
        )


def report_clustering(vectors, k):
    def compute_inertia(clusters):
        return sum(len(rows) * points[rows].var(axis=0, dtype=float).sum() for rows in clusters)

    points, results_by_method = vectors.astype(np.float32), {}
    sample = points[np.random.default_rng(0).choice(len(points), KMEANS_SAMPLE_SIZE, replace=False)]
    mini_batch = MiniBatchKMeans(k, batch_size=20_000, random_state=0)  # The default is far slower.
    baselines = {
        "`MiniBatchKMeans`": lambda: mini_batch.fit_predict(points),
        f"`KMeans` on {KMEANS_SAMPLE_SIZE:,}": lambda: (
            KMeans(k, random_state=0).fit(sample).predict(points)
        ),
    }
    functions = {"colorcat": partial(cluster_vectors, vectors, k), **baselines}
    colorcat_seconds, *baseline_times = time_best_runs(
        *(
            lambda name=name: results_by_method.update({name: functions[name]()})
            for name in functions
        ),
        rounds=2,
    )
    colorcat_inertia = compute_inertia(results_by_method["colorcat"])
    for name, baseline_seconds in zip(baselines, baseline_times, strict=True):
        ratio = colorcat_inertia / compute_inertia(
            np.flatnonzero(results_by_method[name] == label) for label in range(k)
        )
        detail = (
            f"{format_timings(colorcat_seconds, baseline_seconds)}, at {ratio:.3f}× its inertia"
        )
        print_result(
            f"{k} groups on one core: speed against {name}",
            baseline_seconds / colorcat_seconds,
            detail=detail,
        )


def main():
    data_directory = parse_data_directory(__doc__)
    catalog_path = build_synthetic_catalog(data_directory, 1_000_000)
    print_heading("A catalog of 1,000,000 images")
    with Catalog.open(catalog_path) as catalog:
        images = catalog.list()
        vectors = np.rint(images.vectors() * DISTANCE_SCALE)
        faiss_indexes = build_faiss_indexes(vectors)
        scan_with_faiss = partial(faiss_indexes["8-bit"].search, vectors[:1], 11)
        report_warm_queries(catalog, images[0], scan_with_faiss)
        report_similar(catalog, images, vectors, faiss_indexes)
        cluster_vector_rows = catalog._repository.read_rows("cluster_vector", images.ids)
    # With more threads, scikit-learn stalls at its barriers as soon as one core is busy.
    with limit_cores(1):
        for k in 10, 40:
            report_clustering(cluster_vector_rows, k)


if __name__ == "__main__":
    main()
