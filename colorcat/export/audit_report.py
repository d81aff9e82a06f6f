"""A self-contained HTML report of an audit, with an overlay for each foreign color."""

import io
import os
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from colorcat.api.auditing import LABEL_MAP_SIZE, AssetAudit
from colorcat.array_types import BoolArray
from colorcat.design.audit import ForeignColor
from colorcat.errors import UnreadableImageError
from colorcat.export.html_pages import render_head, render_legend_item
from colorcat.export.overwrite_policy import open_export
from colorcat.export.tables import escape_unprintable, format_count
from colorcat.export.thumbnails import encode_thumbnail, load_thumbnail, to_data_url
from colorcat.sources.locations import PathOrUrl

# RGBA for the area around a foreign color, for its outline, and for all other pixels
_OVERLAY_COLORS = np.array([[0, 0, 0, 0], [255, 214, 0, 255], [24, 24, 24, 185]], np.uint8)
_OUTLINE_RADII = 0.008, 0.016  # fractions of the longer edge


def write_audit_report(
    results: Sequence[AssetAudit], path: PathOrUrl, *, force: bool = False
) -> None:
    """Write the `results` of `audit` as a web page at `path`, with the failures first.

    Raises:
        ColorcatError: `path` may not be replaced. `force` permits replacing any file but an image
            or a database.
    """
    head = render_head("Brand audit", "audit_report.css")
    with open_export(Path(path).expanduser(), force=force) as file:
        file.write(f"{head}<body><h1>Brand audit</h1><p>{summarize_audit(results)}</p>\n".encode())
        path_prefix = _find_common_directory(results)
        for asset in sorted(results, key=lambda asset: asset.passed):
            file.write(_render_asset(asset, asset.path.removeprefix(path_prefix)).encode())
        file.write(b"</body></html>\n")


def summarize_audit(results: Sequence[AssetAudit]) -> str:
    """Summarize `results`, as in "3 assets: 1 passed, 1 failed, 1 could not be read"."""
    count_by_outcome = {
        "passed": sum(asset.passed for asset in results),
        "failed": sum(bool(asset.foreign_colors) for asset in results),
        "could not be read": sum(asset.error is not None for asset in results),
    }
    outcomes = ", ".join(
        f"{asset_count:,} {outcome}"
        for outcome, asset_count in count_by_outcome.items()
        if asset_count
    )
    return f"{format_count(len(results), 'asset')}: {outcomes or 'none passed'}"


def _find_common_directory(results: Sequence[AssetAudit]) -> str:
    """Return the common directory prefix of `results`, or "". The report omits the prefix."""
    with suppress(ValueError):  # There may be no path, or paths on several drives.
        return os.path.commonpath(os.path.dirname(asset.path) for asset in results) + os.sep
    return ""


def _render_asset(asset: AssetAudit, name: str) -> str:
    name = f"<bdi>{_escape_text(name)}</bdi>"
    if asset.passed:
        return f'<p class="passed"><b>Passed</b> {name}</p>\n'
    if asset.error is not None:
        return f"<h2>{name}</h2><p>Could not be read: {_escape_text(asset.error)}</p>\n"
    labels = np.asarray(Image.open(io.BytesIO(asset.label_map)))
    style = f"--ratio:{labels.shape[1]}/{labels.shape[0]}"
    with suppress(UnreadableImageError):  # The overlays still show the locations.
        thumbnail = encode_thumbnail(load_thumbnail(asset.path, LABEL_MAP_SIZE))
        style += f";--image:url({to_data_url(thumbnail)})"
    figures = "".join(
        _render_color(color, labels == label) for label, color in enumerate(asset.foreign_colors, 1)
    )
    color_count_text = format_count(len(asset.foreign_colors), "foreign color")
    return (
        f"<h2>{name} <small>{color_count_text}</small></h2>"
        f'<div class="grid" style="{style}"><figure><div class="asset"></div>'
        f"<figcaption>Original</figcaption></figure>{figures}</div>\n"
    )


def _render_color(color: ForeignColor, mask: BoolArray) -> str:
    foreign_swatch = render_legend_item(color.hex, f"{color.share:.2%} of the image")
    nearest_swatch = render_legend_item(
        color.nearest_brand_color, f"nearest, ΔE {color.delta_e:.1f}"
    )
    return (
        f'<figure><img class="asset" alt="Where {color.hex} lies" src="{_encode_overlay(mask)}">'
        f"<ul>{foreign_swatch}{nearest_swatch}</ul></figure>"
    )


def _encode_overlay(mask: BoolArray) -> str:
    """Return the data URL of an overlay that outlines `mask` and darkens the unmasked pixels."""
    radii = np.maximum(np.multiply(_OUTLINE_RADII, max(mask.shape)), (1, 2))
    distances = ndimage.distance_transform_edt(~mask) if mask.any() else np.full(mask.shape, np.inf)
    overlay = Image.fromarray(np.digitize(distances, radii).astype(np.uint8))
    overlay.putpalette(_OVERLAY_COLORS.tobytes(), "RGBA")
    overlay.save(buffer := io.BytesIO(), "PNG")
    return to_data_url(buffer.getvalue())


def _escape_text(text: str) -> str:
    return escape(escape_unprintable(text))
