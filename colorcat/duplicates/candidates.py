"""Candidate search by locality-sensitive hashing with random hyperplanes (Charikar, 2002).

The tables hold each uncropped image, and each image queries the tables with all of its crops. The
key length grows with the logarithm of the image count, so the work for one query is bounded.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from colorcat._utils.jit import kernel
from colorcat.array_types import (
    Float32Array,
    Float64Array,
    IndexArray,
    Int8Array,
    Int32Array,
    UInt64Array,
)
from colorcat.duplicates import descriptors
from colorcat.duplicates.signature import Signatures, decode_luma

MAX_CANDIDATES = 16  # per query
_TABLE_COUNT, _MAX_KEY_BITS, _SKETCH_BITS = 8, 24, 128
_KEY_ORDER = 4  # A higher order gives more even buckets, and keys that a crop changes more often.
# A small collection uses a wider search, which also finds large opaque watermarks. In a
# large one, false positives must not dominate the run time. 99% of copies exceed 0.85.
_IMAGE_COUNTS = 15_000, 30_000, 100_000, 1_000_000  # interpolation nodes of the next two
_MEAN_BUCKET_SIZES = 32, 8, 4, 2
_MIN_COSINES = 0.76, 0.84, 0.85, 0.87
_MAX_SCAN_LENGTH = 256  # entries per bucket; bounds the work when many images are similar
_HAMMING_MARGIN = 4.5  # bits; one standard deviation of a sketch's distance
_ORIENTATION_MARGIN = 0.06  # An orientation this close to the canonical one is indexed too.
_ASPECT_TOLERANCE = 0.14  # in ln(width / height); the spacing of the crop windows
_BATCH_SIZE = 4096
_INT8_SCALE = np.float32(127)
_CROP_COUNT = len(descriptors.CROP_WINDOWS)
_PREFETCH_DISTANCE, _SKETCHES_PER_LINE = 4, 4  # The distance is in buckets.


class _Entries(NamedTuple):
    """Hashed descriptors, each of one orientation or crop of an image."""

    image_indices: IndexArray
    log_aspects: Float32Array
    descriptors: Float32Array | Int8Array  # The int8 form is scaled by _INT8_SCALE.
    sketches: UInt64Array  # (n, 2); their Hamming distance estimates the angle of two descriptors
    keys: Int32Array  # (n, _TABLE_COUNT)


class CandidateIndex:
    """Hash tables over the descriptors of a collection of signatures."""

    def __init__(self, signatures: Signatures) -> None:
        self._signatures = signatures
        bucket_size, self._min_cosine = (
            float(np.interp(np.log1p(len(signatures)), np.log(_IMAGE_COUNTS), values))
            for values in (_MEAN_BUCKET_SIZES, _MIN_COSINES)
        )
        self._hyperplanes = _create_hyperplanes()
        batches = map(self._build_entries, range(0, max(len(signatures), 1), _BATCH_SIZE))
        self._entries = _Entries(*map(np.concatenate, zip(*batches, strict=True)))

        key_bits = round(math.log2(max(len(self._entries.keys) / bucket_size, 1)))
        self._key_mask = 2 ** min(key_bits, _MAX_KEY_BITS) - 1
        bucket_ids = self._get_bucket_ids(self._entries.keys).ravel()
        bucket_sizes = np.bincount(bucket_ids, minlength=_TABLE_COUNT * (self._key_mask + 1))
        self._offsets = np.cumulative_sum(bucket_sizes, include_initial=True).astype(np.int32)
        # The entry indices and sketches are in bucket order, so that a scan is sequential.
        self._entry_indices = (bucket_ids.argsort(kind="stable") // _TABLE_COUNT).astype(np.int32)
        self._sketch_words = self._entries.sketches.take(self._entry_indices, axis=0).ravel()

    def find_candidates(self, queries: IndexArray, labels: IndexArray) -> Int32Array:
        """Return the indices of the images most similar to a crop of each of `queries`.

        Args:
            queries: Indices of signatures.
            labels: One for each signature. Images with the query's label are skipped.

        Returns:
            Indices of shape (len(queries), MAX_CANDIDATES), most similar first, padded with -1.
        """
        signatures = self._signatures[queries]
        crop_descriptors, is_transposed = descriptors.canonicalize_descriptors(
            descriptors.describe_crops(decode_luma(signatures))
        )
        log_aspects = (signatures["log_aspect"][:, None] + descriptors.CROP_LOG_ASPECTS).ravel()
        log_aspects[is_transposed] *= -1
        crops = self._hash_descriptors(queries.repeat(_CROP_COUNT), log_aspects, crop_descriptors)
        starts, stops = self._locate_buckets(crops)
        max_distance = int(_SKETCH_BITS * math.acos(self._min_cosine) / math.pi + _HAMMING_MARGIN)
        hit_offsets, hit_crops = np.empty((2, (stops - starts).sum()), np.int32)
        hit_count = _scan_buckets(
            crops.sketches, starts, stops, self._sketch_words, max_distance, hit_offsets, hit_crops
        )
        hit_entries = self._entry_indices.take(hit_offsets[:hit_count])
        candidates = np.full((len(queries), MAX_CANDIDATES), -1, np.int32)
        cosines = np.full(candidates.shape, self._min_cosine, np.float32)
        _rank_hits(
            crops, hit_crops[:hit_count], self._entries, hit_entries, labels, candidates, cosines
        )
        return candidates

    def _build_entries(self, start: int) -> _Entries:
        """Return the entries of up to `_BATCH_SIZE` signatures from index `start`."""
        signatures = self._signatures[start : start + _BATCH_SIZE]
        oriented_descriptors = descriptors.expand_orientations(
            descriptors.describe_images(decode_luma(signatures))
        )
        horizontal, vertical = oriented_descriptors[..., 0], oriented_descriptors[..., 1]
        rows, orientations = np.nonzero(
            (vertical > -_ORIENTATION_MARGIN) & (horizontal > vertical - _ORIENTATION_MARGIN)
        )
        log_aspects = signatures["log_aspect"][rows].astype(np.float32)
        log_aspects[orientations & descriptors.TRANSPOSE > 0] *= -1
        vectors = oriented_descriptors[rows, orientations]
        entries = self._hash_descriptors(rows + start, log_aspects, vectors)
        return entries._replace(descriptors=np.rint(vectors * _INT8_SCALE).astype(np.int8))

    def _hash_descriptors(
        self, image_indices: IndexArray, log_aspects: Float32Array, vectors: Float32Array
    ) -> _Entries:
        bits = np.packbits(vectors @ self._hyperplanes > 0, axis=1)
        sketch_bytes, key_bytes = np.hsplit(bits, [_SKETCH_BITS // 8])
        padded_keys = np.zeros((len(vectors), _TABLE_COUNT, 4), np.uint8)
        padded_keys[..., :3] = key_bytes.reshape(len(vectors), _TABLE_COUNT, 3)
        sketches, keys = sketch_bytes.copy().view(np.uint64), padded_keys.view("<i4")[..., 0]
        return _Entries(image_indices, log_aspects, vectors, sketches, keys)

    def _get_bucket_ids(self, keys: Int32Array) -> Int32Array:
        table_indices = np.arange(_TABLE_COUNT, dtype=np.int32)
        return np.asarray((keys & self._key_mask) * _TABLE_COUNT + table_indices)

    def _locate_buckets(self, crops: _Entries) -> tuple[Int32Array, Int32Array]:
        """Return the start and stop offsets to scan for each key of `crops`."""
        bucket_ids = self._get_bucket_ids(crops.keys).ravel()
        starts, stops = self._offsets.take(bucket_ids), self._offsets.take(bucket_ids + 1)
        # Each probe of an oversized bucket scans a different part.
        probes = np.flatnonzero(stops - starts > _MAX_SCAN_LENGTH)
        seeds = crops.image_indices[probes // _TABLE_COUNT] + 97 * (
            probes % (_CROP_COUNT * _TABLE_COUNT)
        )
        starts[probes] += seeds % (stops[probes] - starts[probes] - _MAX_SCAN_LENGTH + 1)
        return starts, np.minimum(stops, starts + _MAX_SCAN_LENGTH)


def _create_hyperplanes() -> Float32Array:
    """Return random normals as columns: `_SKETCH_BITS` for the sketch, then one block per key.

    The normals of one key are orthogonal before weighting. Compared with
    independent normals, this halves the scan length at equal recall.
    """
    rng = np.random.default_rng(0)

    def sample_orthonormal_columns(matrix_count: int, column_count: int) -> Float64Array:
        matrices = rng.normal(size=(matrix_count, descriptors.DESCRIPTOR_SIZE, column_count))
        return np.hstack([*np.linalg.qr(matrices).Q])

    sketch_normals = sample_orthonormal_columns(_SKETCH_BITS // 32, 32)
    key_normals = sample_orthonormal_columns(_TABLE_COUNT, _MAX_KEY_BITS)
    # Keys favor the low orders, which change least with a crop. They omit the first order,
    # whose signs are constant in the canonical orientation.
    orders = descriptors.ORDERS[:, None]
    key_weights = np.where(orders == 1, 0, np.exp(-((orders / _KEY_ORDER) ** 2)))
    return np.hstack([sketch_normals, key_normals * key_weights], dtype=np.float32)


@intrinsic  # type: ignore[untyped-decorator]
def _count_bits(_typing_context: Any, word_type: Any) -> Any:
    """Emit the population count of an integer of `word_type`. Numba has no such builtin."""
    return numba.int64(word_type), lambda _, builder, _signature, words: builder.ctpop(words[0])


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch_cache_line(_typing_context: Any, address_type: Any) -> Any:
    """Emit an LLVM prefetch of the cache line at an integer of `address_type`."""

    def generate_code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # read, all cache levels, data
        signature = ir.FunctionType(ir.VoidType(), [value.type for value in (pointer, *flags)])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [pointer, *flags])

    return numba.void(address_type), generate_code


@kernel
def _scan_buckets(
    crop_sketches: UInt64Array,
    starts: Int32Array,
    stops: Int32Array,
    sketch_words: UInt64Array,
    max_distance: int,
    hit_offsets: Int32Array,
    hit_crops: Int32Array,
) -> int:
    """Find the sketches within `max_distance` bits of `crop_sketches`, and return their count.

    Each probe scans `sketch_words` from `starts` to `stops`, and appends to `hit_offsets` and
    `hit_crops`. Each bucket is prefetched, because large tables exceed the CPU cache.
    """
    address, hit_count = sketch_words.ctypes.data, np.uint64(0)
    for probe_index in range(len(starts)):
        prefetch_index = probe_index + _PREFETCH_DISTANCE
        if prefetch_index < len(starts):
            for offset in range(starts[prefetch_index], stops[prefetch_index], _SKETCHES_PER_LINE):
                _prefetch_cache_line(address + offset * _SKETCH_BITS // 8)
        crop_index, start = probe_index // _TABLE_COUNT, starts[probe_index]
        low_word, high_word = crop_sketches[crop_index, 0], crop_sketches[crop_index, 1]
        bucket = sketch_words[2 * start :]
        for index in range(stops[probe_index] - start):
            distance = _count_bits(bucket[2 * index] ^ low_word)
            if distance + _count_bits(bucket[2 * index + 1] ^ high_word) <= max_distance:
                hit_offsets[hit_count], hit_crops[hit_count] = start + index, crop_index
                hit_count += np.uint64(1)
    return int(hit_count)


@kernel
def _rank_hits(
    crops: _Entries,
    crop_indices: Int32Array,
    entries: _Entries,
    entry_indices: Int32Array,
    labels: IndexArray,
    candidates: Int32Array,
    cosines: Float32Array,
) -> None:
    """Insert the image of each hit in `candidates`, in order of descending `cosines`.

    A hit pairs the row `crop_indices[i]` of `crops` with the row `entry_indices[i]` of `entries`.
    The hit is skipped if both images have the same value in `labels`.
    """
    for hit_index in range(len(crop_indices)):
        crop_index, entry_index = crop_indices[hit_index], entry_indices[hit_index]
        query_index, image_index = crop_index // _CROP_COUNT, entries.image_indices[entry_index]
        aspect_change = entries.log_aspects[entry_index] - crops.log_aspects[crop_index]
        # The first crop is the whole image, whose copy may have any aspect ratio.
        if crop_index % _CROP_COUNT and abs(aspect_change) > _ASPECT_TOLERANCE:
            continue
        cosine = np.float32(0)
        for k in range(descriptors.DESCRIPTOR_SIZE):
            cosine += crops.descriptors[crop_index, k] * entries.descriptors[entry_index, k]
        cosine /= _INT8_SCALE
        query_label = labels[crops.image_indices[crop_index]]
        if cosine <= cosines[query_index, -1] or labels[image_index] == query_label:
            continue
        rank = 0  # The image replaces its earlier occurrence, or else the last candidate.
        while rank < MAX_CANDIDATES - 1 and candidates[query_index, rank] != image_index:
            rank += 1
        if cosine > cosines[query_index, rank]:
            while rank and cosines[query_index, rank - 1] < cosine:
                candidates[query_index, rank] = candidates[query_index, rank - 1]
                cosines[query_index, rank] = cosines[query_index, rank - 1]
                rank -= 1
            candidates[query_index, rank], cosines[query_index, rank] = image_index, cosine
