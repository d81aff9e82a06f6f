"""Draw the figures of docs/design.md. The audit figure requires Playwright's Chromium.

python -m tools.draw_design
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageDraw, ImageOps
from playwright.sync_api import sync_playwright

import colorcat
from tests.support.brand_assets import BRAND_COLORS, NAVY, ORANGE, TEAL, WHITE, draw_banner
from tests.support.browser import CHROMIUM, CHROMIUM_FLAGS

ROOT = Path(__file__).parent.parent
PANEL_SIZE, SPACING = (270, 180), 10


def load_sample(name: str) -> Image.Image:
    return Image.open(ROOT / "data" / f"{name}.jpg")


def save_grid(rows: list[list[Image.Image]], name: str) -> None:
    stride_x, stride_y = (length + SPACING for length in PANEL_SIZE)
    figure_size = len(rows[0]) * stride_x + SPACING, len(rows) * stride_y + SPACING
    figure = Image.new("RGB", figure_size, "white")
    for y, row in enumerate(rows):
        for x, panel in enumerate(row):
            resized_panel = ImageOps.fit(panel.convert("RGB"), PANEL_SIZE)
            figure.paste(resized_panel, (SPACING + x * stride_x, SPACING + y * stride_y))
    figure.save(ROOT / "docs" / "images" / f"{name}.webp", quality=85)


def draw_interface(theme: colorcat.Theme) -> Image.Image:
    image = Image.new("RGB", (540, 360), theme.background)
    draw = ImageDraw.Draw(image)
    draw.text((36, 30), "Text", theme.text, font_size=44)
    draw.rounded_rectangle((36, 104, 504, 216), 16, theme.surface)
    draw.text((60, 160), "Muted text on a surface", theme.muted_text, anchor="lm", font_size=30)
    buttons = {
        "Primary": (36, theme.primary, theme.on_primary),
        "Accent": (246, theme.accent, theme.on_accent),
    }
    for label, (left, fill, text_color) in buttons.items():
        draw.rounded_rectangle((left, 250, left + 186, 324), 37, fill)
        draw.text((left + 93, 287), label, text_color, anchor="mm", font_size=30)
    return image


def draw_themes() -> None:
    rows = []
    for image in map(load_sample, ("dahlia", "autumn-hills", "rocket")):
        themes = colorcat.create_theme(image)
        rows.append([image, draw_interface(themes.light), draw_interface(themes.dark)])
    save_grid(rows, "theme")


def draw_recoloring() -> None:
    rows = []
    for names in ("rocket", "dahlia"), ("mountain-path", "autumn-hills"):
        image, reference = map(load_sample, names)
        recolored_images = (
            colorcat.recolor(image, reference, strength=strength) for strength in (0.5, 1)
        )
        rows.append([image, reference, *recolored_images])
    save_grid(rows, "recolor")


def capture_audit_report(directory: Path) -> None:
    banner = draw_banner([NAVY, ORANGE, TEAL], WHITE, dot=("#1c3560", 14), caption="#d01090")
    banner.save(directory / "banner.png")
    draw_banner([NAVY, ORANGE], WHITE).save(directory / "header.png")
    audit_results = colorcat.audit(directory, colorcat.Palette.from_colors(BRAND_COLORS))
    colorcat.write_audit_report(audit_results, directory / "audit.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1080, "height": 100})
        page.set_content((directory / "audit.html").read_text("utf-8"))
        page.screenshot(path=directory / "page.png", full_page=True)
    Image.open(directory / "page.png").save(ROOT / "docs" / "images" / "audit.webp", quality=90)


if __name__ == "__main__":
    draw_themes()
    draw_recoloring()
    with TemporaryDirectory() as temporary_directory:
        capture_audit_report(Path(temporary_directory))
