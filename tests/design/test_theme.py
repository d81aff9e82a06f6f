import json
from dataclasses import asdict

import numpy as np
import pytest
from coloraide import Color
from hypothesis import example, given, settings
from hypothesis import strategies as st

from colorcat.design.theme import derive_themes
from colorcat.errors import InvalidValueError
from colorcat.palette import Palette

MIN_CONTRASTS = [
    *(
        (role, background, min_ratio)
        for role, min_ratio in {"text": 7, "muted_text": 4.5, "primary": 3, "accent": 3}.items()
        for background in ("background", "surface")
    ),
    ("on_primary", "primary", 4.5),
    ("on_accent", "accent", 4.5),
]
SWATCHES = st.tuples(st.tuples(*[st.integers(0, 255)] * 3), st.floats(0.001, 1))


def compute_wcag_luminance(hex_color):
    srgb_values = np.array(list(bytes.fromhex(hex_color[1:]))) / 255
    linear_rgb = np.where(
        srgb_values <= 0.04045, srgb_values / 12.92, ((srgb_values + 0.055) / 1.055) ** 2.4
    )
    return linear_rgb @ [0.2126, 0.7152, 0.0722]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(SWATCHES, min_size=1, max_size=4))
@example([((255, 255, 255), 1)])
@example([((119, 119, 119), 1)])
@example([((255, 255, 0), 1)])
@example([((0, 0, 255), 1)])
def test_derive_themes_meets_contrast_limits(swatches):
    themes = derive_themes(Palette.from_colors(*zip(*swatches, strict=True)))
    for theme in asdict(themes).values():
        assert theme["primary"] != theme["accent"]
        for foreground, background, min_ratio in MIN_CONTRASTS:
            min_luminance, max_luminance = sorted(
                compute_wcag_luminance(theme[role]) for role in (foreground, background)
            )
            assert (max_luminance + 0.05) / (min_luminance + 0.05) >= min_ratio


def test_derive_themes_takes_both_hues_from_palette():
    themes = derive_themes(Palette.from_colors(["#999999", "#1f6fd0", "#d0501f"], [60, 35, 5]))
    assert (themes.light.primary, themes.light.accent) == ("#1f6fd0", "#d0501f")
    for theme_color, source_color in (
        (themes.dark.primary, "#1f6fd0"),
        (themes.dark.background, "#1f6fd0"),
    ):
        assert Color(theme_color).get("oklch.h") == pytest.approx(
            Color(source_color).get("oklch.h"), abs=10
        )


def test_derive_themes_keeps_gray_palette_gray():
    for theme in asdict(derive_themes(Palette.from_colors(["#222222", "#aaaaaa"]))).values():
        assert all(color[1:3] == color[3:5] == color[5:] for color in theme.values())


def test_derive_themes_rejects_empty_palette():
    with pytest.raises(InvalidValueError, match="no visible pixels"):
        derive_themes(Palette(b""))


def test_theme_formats_contain_both_modes():
    themes = derive_themes(Palette.from_colors(["#1f6fd0", "#d0501f"]))
    light_css, dark_css = themes.to_css().split("@media (prefers-color-scheme: dark)")
    assert f"--muted-text: {themes.light.muted_text};" in light_css
    assert f"--on-accent: {themes.dark.on_accent};" in dark_css
    token_value = json.loads(themes.to_tokens())["dark"]["primary"]["$value"]
    assert Color("srgb", token_value["components"]).to_string(hex=True) == themes.dark.primary
