"""The markup that the self-contained HTML exports share."""

from html import escape
from pathlib import Path

from colorcat._utils.filenames import replace_undecodable
from colorcat.palette import Palette

_CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_BASE_STYLESHEET = "contact_sheet.css"


def render_head(title: str, *stylesheets: str) -> str:
    """Return a page's markup up to `<body>`, with `title` and the inlined files `stylesheets`."""
    paths = map(Path(__file__).with_name, (_BASE_STYLESHEET, *stylesheets))
    style = "".join(path.read_text("utf-8") for path in paths)
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape_html(title)}</title><style>\n{style}</style></head>\n"
    )


def render_palette_bar(palette: Palette) -> str:
    """Return a bar with a segment for each swatch of `palette`, in proportion to its weight."""
    segments = "".join(
        f'<i style="flex:{100 * color.weight:.2f};background:{color.hex}" title="{color.hex}"></i>'
        for color in palette
    )
    return f'<div class="bar">{segments}</div>'


def render_legend_item(hex_color: str, caption: str = "") -> str:
    """Return a list item with a sample of `hex_color`, its hex code, and the HTML `caption`."""
    return f'<li><i style="background:{hex_color}"></i><code>{hex_color}</code>{caption}</li>'


def escape_html(text: str) -> str:
    """Escape `text` for HTML, replacing the undecodable bytes of a file name."""
    return escape(replace_undecodable(text))
