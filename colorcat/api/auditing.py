"""Audits of image files against a brand's palette, with no catalog."""

import io
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PIL import Image

from colorcat._utils.parallel import get_core_count
from colorcat.api.palettes import open_image_source
from colorcat.api.query_sources import QuerySource, load_query_palette
from colorcat.api.validation import PathsOrUrls, ensure_list, validate_job_count
from colorcat.array_types import Int8Array
from colorcat.design import DEFAULT_TOLERANCE
from colorcat.design.audit import ForeignColor, audit_pixels, validate_audit_options
from colorcat.enums import DEFAULT_K
from colorcat.errors import ColorcatError, MissingExtraError, NotAnImageError, UnreadableImageError
from colorcat.imaging.formats import has_image_extension
from colorcat.imaging.reader import read_pil_image
from colorcat.indexing.report import ProgressCallback, ignore_progress
from colorcat.palette import Palette
from colorcat.sources.local import list_files
from colorcat.sources.locations import canonicalize_location, redact_credentials

LABEL_MAP_SIZE = 480  # pixels on the longer edge, at most

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AssetAudit:
    """The result of auditing one file."""

    path: str
    foreign_colors: tuple[ForeignColor, ...] = ()  # largest share first
    canvas_colors: tuple[str, ...] = ()  # white or black, if accepted only as the background
    error: str | None = None  # why the file could not be read
    # A grayscale PNG of a failed image, in which foreign color i has the value i + 1
    label_map: bytes = field(default=b"", repr=False)

    @property
    def passed(self) -> bool:
        """True if the file was read, and has no foreign color."""
        return not self.foreign_colors and self.error is None


def audit(
    paths: PathsOrUrls,
    palette: QuerySource,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    jobs: int | None = None,
    progress: ProgressCallback | None = None,
) -> list[AssetAudit]:
    """Find the colors of each image that are not in a brand's `palette`.

    Args:
        paths: Files, directories or URLs. A directory's files that are not images are skipped,
            and their count is logged.
        palette: The brand's colors: a Palette, the path of a palette file, or colors as text.
        tolerance: The allowed CIEDE2000 between a color and the nearest of `palette`.
        jobs: The number of threads. The default is one for each core.
        progress: Called with the completed file count and the total.

    Returns:
        A result for each image. An unreadable file, or a directory with no image, has an `error`.

    Raises:
        ColorcatError: `palette` cannot be read, or an argument is out of range.
    """
    brand_palette = load_query_palette(palette, DEFAULT_K)
    validate_audit_options(brand_palette, tolerance)
    validate_job_count(jobs)
    files_by_argument = {
        location: list_files(location) if os.path.isdir(location) else [location]
        for location in map(canonicalize_location, ensure_list(paths))
    }
    locations = list(dict.fromkeys(path for files in files_by_argument.values() for path in files))
    audits_by_location: dict[str, AssetAudit] = {}
    with ThreadPoolExecutor(jobs or get_core_count()) as executor:
        audit_file = partial(_audit_file, brand=brand_palette, tolerance=tolerance)
        outcomes = zip(locations, executor.map(audit_file, locations), strict=True)
        for index, (location, (asset_audit, is_image)) in enumerate(outcomes):
            if is_image or location in files_by_argument:
                audits_by_location[location] = asset_audit
            (progress or ignore_progress)(index + 1, len(locations))
    for argument, files in files_by_argument.items():
        skipped_count = sum(path not in audits_by_location for path in files)
        if skipped_count == len(files):
            error = "there is no image in this directory"
            audits_by_location[argument] = AssetAudit(argument, error=error)
        elif skipped_count:
            _logger.info("Skipped non-image files in %s: %d", argument, skipped_count)
    return list(audits_by_location.values())


def _audit_file(location: str, brand: Palette, tolerance: float) -> tuple[AssetAudit, bool]:
    """Return the audit of the file at `location`, and whether the file is an image.

    `brand` and `tolerance` are as in `audit_pixels`.
    """
    path = redact_credentials(location)
    try:
        with open_image_source(location) as (source, name):
            rgba = np.asarray(read_pil_image(source, name=name).convert("RGBA"))
    except ColorcatError as error:
        reason = error.reason if isinstance(error, UnreadableImageError) else str(error)
        is_non_image_file = isinstance(error, NotAnImageError) and not has_image_extension(location)
        is_image = not is_non_image_file or isinstance(error, MissingExtraError)
        return AssetAudit(path, error=reason), is_image
    audit_result = audit_pixels(rgba, brand, tolerance)
    label_map = b"" if audit_result.passed else _encode_label_map(audit_result.labels)
    asset_audit = AssetAudit(
        path, audit_result.foreign_colors, audit_result.canvas_colors, label_map=label_map
    )
    return asset_audit, True


def _encode_label_map(labels: Int8Array) -> bytes:
    """Return `labels` as a PNG, max-pooled to at most LABEL_MAP_SIZE to preserve thin regions."""
    reduction_factor = -(-max(labels.shape) // LABEL_MAP_SIZE)
    for axis, length in enumerate(labels.shape):
        labels = np.maximum.reduceat(labels, range(0, length, reduction_factor), axis)
    Image.fromarray((labels + 1).astype(np.uint8)).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()
