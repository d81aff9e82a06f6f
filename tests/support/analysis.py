"""Synthetic inputs and convenience wrappers for the analysis functions."""

from PIL import Image, ImageColor, ImageDraw

from colorcat.analysis.pipeline import compute_palette
from colorcat.analysis.tone import classify_tones
from colorcat.enums import DEFAULT_K, Tone
from colorcat.imaging.reader import read_sample
from colorcat.palette import Palette, PaletteBatch


def make_flat_palette(**weight_by_css_color):
    rgb = [ImageColor.getrgb(color) for color in weight_by_css_color]
    return Palette.from_colors(rgb, list(weight_by_css_color.values()))


def compute_image_palette(image, k=DEFAULT_K, **options):
    return compute_palette(read_sample(image), k, **options)


def classify_tone(palette):
    return list(Tone)[classify_tones(PaletteBatch.from_palettes([palette]))[0]]


def draw_disc(color, background, radius=30):
    image = Image.new("RGB", (160, 120), background)
    ImageDraw.Draw(image).circle((80, 60), radius, color)
    return image
