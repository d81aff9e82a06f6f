"""A self-contained HTML chart of grouped statistics, without scripts or network requests."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from colorcat.api.statistics import GroupStats
from colorcat.color.conversions import rgb_to_hex
from colorcat.color.parser import TYPICAL_RGB
from colorcat.enums import ColorClass
from colorcat.export.html_pages import escape_html, render_head, render_palette_bar
from colorcat.export.overwrite_policy import open_export
from colorcat.export.tables import format_count
from colorcat.sources.locations import PathOrUrl

_MIN_LABELED_FRACTION = 0.07  # A percentage label does not fit in a narrower segment.
_LIGHT_COLORS = {"orange", "yellow", "pink", "white", "gray"}  # labeled with black text


def write_chart(
    groups: Sequence[GroupStats], path: PathOrUrl, *, title: str = "Colors", force: bool = False
) -> None:
    """Write an HTML chart of the image count, main color fractions and palette of `groups`.

    Args:
        groups: The return value of `Catalog.stats_by`.
        path: The file to write.
        title: The page's heading.
        force: Whether to replace a file that is not an unchanged export.

    Raises:
        ColorcatError: `path` may not be replaced or cannot be written.
    """
    total_text = format_count(sum(group.images for group in groups), "image")
    colors = [color for color in ColorClass if any(group.color_shares[color] for group in groups)]
    legend = "".join(
        f'<li><i style="background:{_get_hex(color)}"></i>{color}</li>' for color in colors
    )
    rows = "".join(map(_render_row, groups, format_group_names(groups), strict=True))
    page = (
        f"{render_head(title, 'chart.css')}<body><h1>{escape_html(title)}</h1>"
        f"<p>{total_text} in {format_count(len(groups), 'group')}. "
        f"{describe_file_dates(groups)}</p><ul>{legend}</ul>\n<table><thead><tr><td></td>"
        "<th>Images</th><th>Main colors</th><th>Palette</th></tr></thead>\n"
        f"<tbody>\n{rows}</tbody></table><footer>Made with colorcat</footer></body></html>\n"
    )
    with open_export(Path(path), force=force) as file:
        file.write(page.encode())


def format_group_names(groups: Sequence[GroupStats]) -> list[str]:
    """Return a name for each of `groups`, removing the common parent of absolute paths."""
    group_values = [group.value for group in groups if group.value is not None]
    prefix = ""
    if group_values and all(value.startswith(os.sep) for value in group_values):
        prefix = os.path.join(os.path.commonpath(list(map(os.path.dirname, group_values))), "")
    return [
        "(none)" if group.value is None else group.value.removeprefix(prefix) or group.value
        for group in groups
    ]


def describe_file_dates(groups: Iterable[GroupStats]) -> str:
    """Return a sentence with the count of images in `groups` dated by mtime, or "" if zero."""
    image_count = sum(group.dated_by_file or 0 for group in groups)
    if image_count == 1:
        return "1 image was dated only by its file's modification time."
    sentence = f"{image_count:,} images were dated only by their files' modification time."
    return sentence if image_count else ""


def _render_row(group: GroupStats, name: str) -> str:
    fractions = [(color, fraction) for color, fraction in group.color_shares.items() if fraction]
    segments_html = "".join(_render_bar_segment(color, fraction) for color, fraction in fractions)
    description = ", ".join(f"{fraction:.0%} {color}" for color, fraction in fractions)
    return (
        f'<tr><th scope="row"><bdi>{escape_html(name)}</bdi></th><td>{group.images:,}</td>'
        f'<td><div class="bar" role="img" aria-label="{description}">{segments_html}</div></td>'
        f"<td>{render_palette_bar(group.palette)}</td></tr>\n"
    )


def _render_bar_segment(color: ColorClass, fraction: float) -> str:
    text = f"{fraction:.0%}" if fraction >= _MIN_LABELED_FRACTION else ""
    text_color = "#000" if color in _LIGHT_COLORS else "#fff"
    style = f"flex:{100 * fraction:.2f};background:{_get_hex(color)};color:{text_color}"
    return f'<i style="{style}" title="{color}: {fraction:.1%}">{text}</i>'


def _get_hex(color: ColorClass) -> str:
    return rgb_to_hex(TYPICAL_RGB[color])
