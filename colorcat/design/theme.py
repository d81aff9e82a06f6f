"""A light and a dark interface theme, derived from an image's palette.

Colors are edited in OkLCh, where a change of lightness keeps the hue and gray stays exactly gray.
"""

import json
import math
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from textwrap import indent

import numpy as np
from coloraide import Color

from colorcat.errors import InvalidValueError
from colorcat.palette import Palette

THEME_PALETTE_SIZE = 24  # With fewer swatches, small vivid regions merge into duller ones.

# The keys of the JSON output, and the names of the CSS properties and design tokens.
_ROLES = (
    "background", "surface", "text", "muted_text", "primary", "on_primary", "accent", "on_accent",
)  # fmt: skip

# WCAG 2 contrast ratios: criteria 1.4.6, 1.4.3 and 1.4.11.
_TEXT_CONTRAST, _MIN_TEXT_CONTRAST, _COMPONENT_CONTRAST = 7.0, 4.5, 3.0

# The remaining constants are in Oklab units, and were chosen by inspecting rendered themes.
_LIGHTNESS_STEP = 0.01
_GRAY_CHROMA = 0.02
_SHIFT_SCALE = 0.12  # A swatch that must move this far to be legible scores 1/e as much.
_MIN_ACCENT_DISTANCE = 0.1

_measure_distance = partial(Color.delta_e, method="ok")


@dataclass(frozen=True)
class Theme:
    """The colors of an interface, each as #rrggbb."""

    background: str
    surface: str
    text: str
    muted_text: str
    primary: str
    on_primary: str
    accent: str
    on_accent: str


@dataclass(frozen=True)
class ThemePair:
    """A light and a dark theme of one image."""

    light: Theme
    dark: Theme

    def to_dict(self) -> dict[str, dict[str, str]]:
        """Return the hex color of each role, for "light" and for "dark"."""
        return {
            mode: {role: getattr(theme, role) for role in _ROLES}
            for mode, theme in (("light", self.light), ("dark", self.dark))
        }

    def to_css(self) -> str:
        """Return a style sheet that selects a theme by `prefers-color-scheme`."""
        light_rule, dark_rule = starmap(_format_css_rule, self.to_dict().items())
        return (
            f"{light_rule}\n@media (prefers-color-scheme: dark) {{\n{indent(dark_rule, '  ')}}}\n"
        )

    def to_tokens(self) -> str:
        """Return Design Tokens Community Group JSON (2025.10), with one group for each mode."""
        groups = {
            mode: {role: _create_token(hex_color) for role, hex_color in colors.items()}
            for mode, colors in self.to_dict().items()
        }
        return json.dumps(groups, indent=2) + "\n"


@dataclass(frozen=True)
class _Mode:
    """The (lightness, max chroma) of each neutral role, and the lightness range of the accents."""

    background: tuple[float, float]
    surface: tuple[float, float]
    text: tuple[float, float]
    muted_text: tuple[float, float]
    lightness_range: tuple[float, float]


_LIGHT_MODE = _Mode((0.975, 0.014), (0.935, 0.026), (0.24, 0.035), (0.47, 0.035), (0.36, 0.7))
_DARK_MODE = _Mode((0.2, 0.028), (0.265, 0.036), (0.95, 0.014), (0.76, 0.028), (0.6, 0.88))


def derive_themes(palette: Palette) -> ThemePair:
    """Return light and dark themes with tinted neutrals and accent colors derived from `palette`.

    On both `background` and `surface`, contrast is at least 7 for `text`, 4.5 for `muted_text` and
    3 for `primary` and `accent`. It is at least 4.5 for `on_primary` and `on_accent`.

    Raises:
        InvalidValueError: `palette` is empty.
    """
    if not palette:
        raise InvalidValueError("cannot create a theme: the image has no visible pixels")
    swatches = [Color("srgb", rgb).convert("oklch") for rgb in (palette.rgb / 255).tolist()]
    chroma = np.array([swatch["chroma"] for swatch in swatches])
    hues = np.radians([swatch.get("hue", nans=False) for swatch in swatches])

    # k-means splits one hue into several swatches, so weights are summed over similar hues.
    hue_similarity = np.exp(6 * (np.cos(hues[:, None] - hues) - 1))
    hue_weights = hue_similarity @ (palette.weights * chroma) + 1e-4
    scores = (chroma + _GRAY_CHROMA / 2) * hue_weights**0.4 * palette.weights**0.15
    dominant_index = int(np.argmax(hue_weights * (chroma + 1e-4) ** 0.1))
    tint_chroma, tint_hue = float(hue_weights[dominant_index]), math.degrees(hues[dominant_index])
    tint = Color("oklch", [0.5, tint_chroma, tint_hue])

    # Both modes take `primary` from one hue, so that they are visually consistent.
    primary_scores = scores * (hue_similarity[scores.argmax()] + 1e-3)
    light, dark = (
        _create_theme(mode, tint, swatches, primary_scores.tolist(), scores.tolist())
        for mode in (_LIGHT_MODE, _DARK_MODE)
    )
    return ThemePair(light, dark)


def _create_theme(
    mode: _Mode,
    tint: Color,
    swatches: list[Color],
    primary_scores: list[float],
    accent_scores: list[float],
) -> Theme:
    background, surface, text, muted_text = (
        _create_color(tint, *role)
        for role in (mode.background, mode.surface, mode.text, mode.muted_text)
    )
    min_lightness, max_lightness = mode.lightness_range

    # Every foreground has less contrast on `surface` than on `background`.
    def create_component_color(color: Color, lightness: float) -> Color:
        clamped_color = _create_color(color, min(max(lightness, min_lightness), max_lightness))
        return _enforce_contrast(clamped_color, surface, _COMPONENT_CONTRAST)

    candidates = [create_component_color(swatch, swatch["lightness"]) for swatch in swatches]
    color_shifts = list(map(_measure_distance, swatches, candidates, strict=True))
    fidelity = np.exp(-np.array(color_shifts) / _SHIFT_SCALE)
    primary = candidates[np.argmax(fidelity * primary_scores)]
    distinctness = [_compute_distinctness(candidate, primary) for candidate in candidates]
    accent = candidates[np.argmax(fidelity * accent_scores * distinctness)]
    if _measure_distance(accent, primary) < _MIN_ACCENT_DISTANCE:  # The image has one hue.
        lightness = primary.get("oklch.lightness")
        accent = max(
            (create_component_color(accent, lightness + step) for step in (-0.16, 0.16)),
            key=partial(_measure_distance, primary),
        )

    colors = (
        background,
        surface,
        _enforce_contrast(text, surface, _TEXT_CONTRAST),
        _enforce_contrast(muted_text, surface, _MIN_TEXT_CONTRAST),
        primary,
        _create_label_color(primary),
        accent,
        _create_label_color(accent),
    )
    return Theme(*(color.to_string(hex=True) for color in colors))


def _compute_distinctness(color: Color, primary: Color) -> float:
    """Score `color` in [0, 1]: high for a hue that differs from `primary`, otherwise low."""
    color_lch, primary_lch = (
        operand.convert("oklch").coords(nans=False) for operand in (color, primary)
    )
    hue_distance = min(abs((color_lch[2] - primary_lch[2] + 180) % 360 - 180) / 60, 1)
    has_hues = min(color_lch[1], primary_lch[1]) > _GRAY_CHROMA
    distance = min(_measure_distance(color, primary) / (1.5 * _MIN_ACCENT_DISTANCE), 1)
    return float(distance**2 * (0.1 + 0.9 * has_hues * hue_distance**2))


def _create_color(source: Color, lightness: float, max_chroma: float = math.inf) -> Color:
    """Return `source` at `lightness` with at most `max_chroma`, rounded to 8-bit sRGB."""
    _, chroma, hue = source.convert("oklch").coords(nans=False)
    color = Color("oklch", [lightness, min(chroma, max_chroma), hue]).convert("srgb")
    return Color(color.fit(method="raytrace", pspace="oklch").to_string(hex=True))


def _enforce_contrast(color: Color, background: Color, min_contrast: float) -> Color:
    """Lighten or darken `color` until the contrast with `background` reaches `min_contrast`.

    The loop ends because white or black has a contrast of at least 4.58 on any color.
    """
    is_dark = background.contrast("white") > background.contrast("black")
    lightness, adjusted_color = color.get("oklch.lightness"), color
    while adjusted_color.contrast(background) < min_contrast:
        lightness += _LIGHTNESS_STEP if is_dark else -_LIGHTNESS_STEP
        if not 0 < lightness < 1:
            return Color("white" if is_dark else "black")
        adjusted_color = _create_color(color, lightness)
    return adjusted_color


def _create_label_color(fill_color: Color) -> Color:
    is_dark = fill_color.contrast("white") >= _MIN_TEXT_CONTRAST
    label_color = _create_color(fill_color, *((0.99, 0.008) if is_dark else (0.18, 0.03)))
    return _enforce_contrast(label_color, fill_color, _MIN_TEXT_CONTRAST)


def _format_css_rule(color_scheme: str, colors: dict[str, str]) -> str:
    declarations = "".join(
        f"  --{role.replace('_', '-')}: {hex_color};\n" for role, hex_color in colors.items()
    )
    return f":root {{\n  color-scheme: {color_scheme};\n{declarations}}}\n"


def _create_token(hex_color: str) -> dict[str, object]:
    components = [round(channel / 255, 4) for channel in bytes.fromhex(hex_color[1:])]
    color = {"colorSpace": "srgb", "components": components, "hex": hex_color}
    return {"$type": "color", "$value": color}
