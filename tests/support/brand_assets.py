"""Synthetic brand assets."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

NAVY, ORANGE, TEAL, YELLOW, WHITE = "#14284b", "#f2622e", "#1a9c8f", "#ffc93c", "#ffffff"
BRAND_COLORS = [NAVY, ORANGE, TEAL, YELLOW, WHITE]
WIDTH, HEIGHT, SUPERSAMPLING = 320, 200, 3


def draw_banner(colors, background, seed=0, *, dot=None, caption=None, resample=Image.LANCZOS):
    """Return an image of antialiased shapes and text in `colors` on `background`.

    `dot` is an optional circle's (color, radius), and `caption` is an optional caption's color.
    `seed` selects the layout, and `resample` is the antialiasing filter.
    """
    rng, scale = np.random.default_rng(seed), SUPERSAMPLING
    image = Image.new("RGBA", (WIDTH * scale, HEIGHT * scale), background)
    draw = ImageDraw.Draw(image)
    for index, color in enumerate(colors * 2):
        x, y, size = scale * rng.integers([0, 0, 20], [190, 70, 70])
        draw_shape = (draw.ellipse, draw.rectangle)[index % 2]
        draw_shape((x, y, x + size, y + size), color)
        draw.line((scale * rng.integers(0, [250, 140, 250, 140])).tolist(), color, 2 + index)
    for y, size, color in ((110, 30, colors[0]), (150, 10, colors[-1]), (178, 12, caption)):
        if color:
            font = ImageFont.load_default(size * scale)
            draw.text((10 * scale, y * scale), "Quality goods since 1984", color, font)
    if dot:
        draw.circle((290 * scale, 60 * scale), dot[1] * scale, dot[0])
    return image.resize((WIDTH, HEIGHT), resample)


def encode_pixels(image, quality=None):
    """Return the RGBA pixels of `image`, after a 4:2:0 JPEG round trip if `quality` is set."""
    if quality:
        buffer = io.BytesIO()
        image.convert("RGB").save(buffer, "JPEG", quality=quality, subsampling="4:2:0")
        image = Image.open(buffer)
    return np.asarray(image.convert("RGBA"))
