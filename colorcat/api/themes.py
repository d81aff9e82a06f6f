"""Interface themes from one image or palette, with no catalog."""

from colorcat.api.query_sources import QuerySource, load_query_palette
from colorcat.design.theme import THEME_PALETTE_SIZE, ThemePair, derive_themes


def create_theme(image: QuerySource) -> ThemePair:
    """Return a light and a dark interface theme derived from the colors of `image`.

    On `background` and `surface`, the WCAG contrast is at least 7 for `text`, 4.5 for `muted_text`
    and 3 for `primary` and `accent`. It is at least 4.5 for `on_primary` and `on_accent`.

    Args:
        image: An image in any form that `extract_palette` takes, a Palette, the path of a palette
            file, or colors as text.

    Raises:
        ColorcatError: `image` cannot be read, or has no visible pixels.
    """
    return derive_themes(load_query_palette(image, THEME_PALETTE_SIZE))
