"""Parallel decoding and analysis of many images, without a catalog."""

import io
import os
import pickle
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import batched, chain
from pathlib import Path
from typing import Any, NamedTuple, cast
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from colorcat._utils.parallel import get_core_count
from colorcat.array_types import UInt8Array
from colorcat.errors import InvalidValueError, NotAnImageError, UnreadableImageError
from colorcat.imaging.failures import classify_decode_error
from colorcat.imaging.formats import has_image_extension
from colorcat.imaging.limits import DEFAULT_RESOURCES, DecodeResources, buffer_pipe, ensure_seekable
from colorcat.imaging.reader import ImageSource, read_pixels, read_sample
from colorcat.imaging.sample import Sample
from colorcat.sources.fingerprint import NO_FINGERPRINT, read_local_fingerprint
from colorcat.sources.local import list_files
from colorcat.sources.locations import STDIN, canonicalize_location, is_url
from colorcat.sources.opening import open_location
lazy from colorcat.api.palettes import open_image_source
lazy from colorcat.storage.records import ReadFailure
lazy from colorcat.workers.dispatcher import Dispatcher
lazy from colorcat.workers.pool import ProcessPool
lazy from colorcat.workers.tasks import Job, Task

type ImageSources = ImageSource | Iterable[ImageSource]
type ErrorHandler = Callable[[UnreadableImageError], None]
type BatchFunction[Result] = Callable[[Sequence[Sample]], Iterable[Result]]

# Threads contend for the GIL, but workers take a second to start. An input of this size takes
# about a second in threads.
_MAX_IMAGES_FOR_THREADS = 512
_MAX_BYTES_FOR_THREADS = 128 * 2**20
# Smaller images hold the GIL for most of their time: two threads were 18% slower than one at 14 KB.
_MIN_MEAN_BYTES_FOR_THREADS = 256 * 2**10
_MAX_SAMPLES_PER_CALL = 32
_CALLS_PER_THREAD = 4  # so that the threads finish together
_CONCURRENT_DOWNLOADS = 8
_BYTES_TYPES = bytes, bytearray, memoryview


class ImageInput(NamedTuple):
    """An image to read."""

    name: str  # the absolute path or URL, or "images[INDEX]"
    source: Any
    mask: Any = None
    directory: str | None = None  # the requested directory that contains the file

    @property
    def is_file(self) -> bool:
        """True if `source` is a path or URL other than stdin."""
        return isinstance(self.source, str) and self.source != STDIN

    def is_skipped(self, error: UnreadableImageError) -> bool:
        """Return True if `error` is for a file in `directory` that is not an image."""
        is_non_image = isinstance(error, NotAnImageError) and not has_image_extension(self.name)
        return is_non_image and self.directory is not None


def raise_error(error: UnreadableImageError) -> None:
    """Raise `error`. This is the default ErrorHandler."""
    raise error


def iter_sources(images: Any) -> Iterator[Any]:
    """Iterate over `images`, an NHWC array or other iterable. A single image is a batch of one.

    Raises:
        InvalidValueError: The shape of `images` is ambiguous, because its first axis has length 3.
    """
    shape = tuple(getattr(images, "shape", ()))
    is_single_array = len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)
    if len(shape) == 3 and shape[0] == 3 and not is_single_array:
        raise InvalidValueError(
            f"an array of shape {shape} is ambiguous: pass array.transpose(1, 2, 0) for one "
            "channels-first image, or array[..., None] for three grayscale images"
        )
    is_single_file = isinstance(images, (str, *_BYTES_TYPES)) or hasattr(images, "read")
    is_batch = isinstance(images, Iterable) and not is_single_array and not is_single_file
    return iter(images if is_batch else [images])


def iter_inputs(images: ImageSources) -> Iterator[ImageInput]:
    """Yield an input for each of `images`, replacing a directory with the files under it."""
    for index, source in enumerate(iter_sources(images)):
        if not isinstance(source, str | os.PathLike):
            yield ImageInput(f"images[{index}]", source)
        elif os.path.isdir(location := canonicalize_location(source)):
            yield from (ImageInput(path, path, directory=location) for path in list_files(location))
        else:
            yield ImageInput(location, location)


def map_images[Result](
    function: BatchFunction[Result],
    inputs: Iterable[ImageInput],
    jobs: int | None,
    *,
    in_process: bool = False,
) -> Iterator[tuple[ImageInput, Result | UnreadableImageError]]:
    """Decode `inputs` and apply `function` in parallel, and yield the outcomes in input order.

    Worker processes are used for a large input, and for the contents of a directory, where one
    file that crashes a decoder must not end the run. Threads are used otherwise.

    Args:
        function: Returns one result per sample. It must be picklable unless `in_process` is True.
        inputs: The images to read. An iterator is consumed gradually.
        jobs: The maximum number of threads or processes, or None for one per core.
        in_process: If True, never use worker processes.

    Yields:
        Each input, with `source` serialized, and the result or the read error.

    Raises:
        InvalidValueError: An image has an unsupported type, or an array or a mask is invalid.
    """
    sized_inputs = map(_serialize_input, inputs)
    buffered_inputs, total_size = [], 0
    for image, byte_count in sized_inputs:
        buffered_inputs.append((image, byte_count))
        total_size += byte_count
        is_large = (
            len(buffered_inputs) > _MAX_IMAGES_FOR_THREADS or total_size > _MAX_BYTES_FOR_THREADS
        )
        if (is_large or image.directory) and not in_process:
            all_inputs = chain(buffered_inputs, sized_inputs)
            return _map_in_workers(function, all_inputs, jobs or get_core_count())
    images = [image for image, _ in buffered_inputs]
    has_large_images = total_size > len(images) * _MIN_MEAN_BYTES_FOR_THREADS
    return _map_in_threads(function, images, (jobs or get_core_count()) if has_large_images else 1)


def _serialize_input(image: ImageInput) -> tuple[ImageInput, int]:
    """Return `image` with a pickled (source, mask) pair as `source`, and the input size in bytes.

    Pickling copies the pixels, which an iterator may overwrite with the next image. If the source
    cannot be read, the error is pickled instead, so that it is reported in input order.
    """
    mask = None if image.mask is None else np.asarray(image.mask)
    try:
        source = _to_portable_source(image)
    except UnreadableImageError as error:
        source = error
    payload = pickle.dumps((source, mask))
    fingerprint = read_local_fingerprint(source) if isinstance(source, str) else None
    byte_count = len(payload) + (fingerprint or NO_FINGERPRINT).size
    return image._replace(source=payload, mask=None), byte_count


def _to_portable_source(image: ImageInput) -> object:
    """Return `image.source` in a form that a worker process can read: a location or the content."""
    source = image.source
    if isinstance(source, str | os.PathLike):
        location = canonicalize_location(source)
        if location != STDIN and not Path(location).is_fifo():
            return location
        with open_location(location) as file:  # Workers inherit neither stdin nor other pipes.
            return file.read()
    try:
        if isinstance(source, Image.Image):
            source.load()
            return source
        if hasattr(source, "read") and not isinstance(source, io.TextIOBase):
            return buffer_pipe(ensure_seekable(source)).read()
    except Exception as error:  # Decoders raise arbitrary exception types on a corrupt file.
        raise classify_decode_error(error, image.name, required_bytes=0) from error
    if isinstance(source, _BYTES_TYPES):
        return bytes(source)
    if hasattr(source, "__array__"):
        return np.asarray(source)  # A worker should not have to import a tensor's library.
    raise InvalidValueError(
        f"{image.name} must be a path, bytes, a binary file, a PIL image or an array, "
        f"got {type(source).__name__}"
    )


def _map_in_threads[Result](
    function: BatchFunction[Result], images: list[ImageInput], thread_count: int
) -> Iterator[tuple[ImageInput, Result | UnreadableImageError]]:
    process_batch = partial(_process_images, function, resources=DEFAULT_RESOURCES)
    batch_size = min(len(images) // (_CALLS_PER_THREAD * thread_count) + 1, _MAX_SAMPLES_PER_CALL)
    batches = batched(images, batch_size, strict=False)
    if min(len(images), thread_count) <= 1:  # Only the main thread is interrupted by Ctrl-C.
        yield from zip(images, chain.from_iterable(map(process_batch, batches)), strict=True)
        return
    with ThreadPoolExecutor(thread_count) as executor:
        outcome_batches = executor.map(process_batch, batches, buffersize=2 * thread_count)
        yield from zip(images, chain.from_iterable(outcome_batches), strict=True)


def _map_in_workers[Result](
    function: BatchFunction[Result], inputs: Iterable[tuple[ImageInput, int]], worker_count: int
) -> Iterator[tuple[ImageInput, Result | UnreadableImageError]]:
    task = cast(Task, partial(_process_jobs, function))
    pending_images: deque[ImageInput] = deque()
    outcomes_by_name: dict[str, list[Any]] = defaultdict(list)

    def collect_outcomes() -> Iterator[tuple[ImageInput, Any]]:
        for job, outcome in dispatcher.collect_results():
            outcomes_by_name[job.location].append(
                UnreadableImageError(job.location, str(outcome.reason))
                if isinstance(outcome, ReadFailure)  # The worker crashed or timed out.
                else outcome
            )
        while pending_images and (outcomes := outcomes_by_name[pending_images[0].name]):
            yield pending_images.popleft(), outcomes.pop()

    with closing(ProcessPool(worker_count)) as pool:
        dispatcher = Dispatcher(pool, task)
        for image, byte_count in inputs:
            pending_images.append(image)
            fingerprint = NO_FINGERPRINT._replace(size=byte_count)
            dispatcher.add_job(task, Job(image.name, fingerprint, k=0, content=image.source))
            while dispatcher.is_full:
                yield from collect_outcomes()
        while dispatcher.is_busy:
            yield from collect_outcomes()


def _process_jobs[Result](
    function: BatchFunction[Result], jobs: Sequence[Job], resources: DecodeResources
) -> list[Result | UnreadableImageError]:
    images = (ImageInput(job.location, job.content) for job in jobs)
    batches = batched(images, _MAX_SAMPLES_PER_CALL, strict=False)
    return [outcome for batch in batches for outcome in _process_images(function, batch, resources)]


def _process_images[Result](
    function: BatchFunction[Result], images: Sequence[ImageInput], resources: DecodeResources
) -> list[Result | UnreadableImageError]:
    read_image = partial(_read_image, resources=resources)
    if any(is_url(image.name) for image in images):
        with ThreadPoolExecutor(_CONCURRENT_DOWNLOADS) as executor:
            samples = list(executor.map(read_image, images))
    else:
        samples = list(map(read_image, images))
    results = iter(function([sample for sample in samples if isinstance(sample, Sample)]))
    return [next(results) if isinstance(sample, Sample) else sample for sample in samples]


def _read_image(image: ImageInput, resources: DecodeResources) -> Sample | UnreadableImageError:
    source, mask = pickle.loads(image.source)
    if isinstance(source, UnreadableImageError):
        return source
    try:
        with open_image_source(source) as (decoder_source, location):
            name = location or image.name
            if mask is not None:
                decoder_source = _apply_mask(read_pixels(decoder_source, name=name), mask)
            return read_sample(decoder_source, name=name, resources=resources)
    except InvalidValueError as error:
        raise InvalidValueError(f"{image.name}: {error}") from None
    except UnreadableImageError as error:
        return error.with_traceback(None)


def _apply_mask(pixels: UInt8Array, mask: NDArray[Any]) -> UInt8Array:
    """Return RGB or RGBA `pixels` as RGBA, with the alpha channel multiplied by `mask`."""
    shape = pixels.shape[:2]
    if mask.shape not in (shape, (*shape, 1)) or mask.dtype.kind not in "buif":
        raise InvalidValueError(
            f"the mask must be numeric with shape {shape}, got {mask.dtype} with shape {mask.shape}"
        )
    weights = mask.reshape(shape) if mask.dtype.kind == "f" else mask.reshape(shape) != 0
    if not 0 <= weights.min() <= weights.max() <= 1:
        raise InvalidValueError(
            f"a float mask must be from 0 to 1, got {weights.min():g} to {weights.max():g}"
        )
    alpha = pixels[..., 3] if pixels.shape[2] == 4 else 255
    return np.dstack([pixels[..., :3], np.rint(alpha * weights).astype(np.uint8)])
