"""Random image edits and synthetic images for the duplicate detection tests and benchmark."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from colorcat.analysis.segmentation.borders import find_content_window
from colorcat.duplicates.signature import SIGNATURE_DTYPE, compute_signature
from colorcat.duplicates.table import SignatureTable
from colorcat.imaging.reader import read_sample


def encode_image(image, image_format="JPEG", quality=90):
    buffer = io.BytesIO()
    image.save(buffer, image_format, quality=quality)
    return buffer.getvalue()


def parse_signatures(blobs):
    return np.frombuffer(bytearray().join(blobs), SIGNATURE_DTYPE)


def compute_file_signature(content):
    """Return the signature and (width, height, file size) of the encoded image `content`."""
    sample = read_sample(io.BytesIO(content))
    signature = compute_signature(sample, find_content_window(sample.pixels))
    return signature, (sample.width, sample.height, len(content))


def resize_image(image, rng):
    scale = rng.uniform(max(0.25, 48 / min(image.size)), 0.9)
    return image.resize([round(scale * length) for length in image.size], Image.Resampling.LANCZOS)


def recompress_image(image, rng):
    image_format = rng.choice(["JPEG", "JPEG", "WEBP"])
    return Image.open(io.BytesIO(encode_image(image, image_format, int(rng.integers(20, 70)))))


def mirror_image(image, rng):
    return ImageOps.mirror(image) if rng.random() < 0.7 else ImageOps.flip(image)


def rotate_image(image, rng):
    return image.rotate(90 * rng.integers(1, 4), expand=True)


def crop_image(image, fractions, offsets):
    size = np.array(image.size)
    crop_origin = size * (1 - np.array(fractions)) * offsets
    return image.crop(
        np.rint([*crop_origin, *(crop_origin + size * fractions)]).astype(int).tolist()
    )


def crop_center(image, rng):
    return crop_image(image, [rng.uniform(0.8, 0.96)] * 2, 0.5)


def crop_off_center(image, rng):
    return crop_image(image, rng.uniform(0.8, 0.96, 2), rng.uniform(-0.2, 1.2, 2).clip(0, 1))


def crop_one_axis(image, rng):
    return crop_image(image, rng.permutation([1, rng.uniform(0.8, 0.95)]), rng.random(2))


def change_brightness(image, rng):
    factor = rng.uniform(1.1, 1.4) if rng.random() < 0.75 else rng.uniform(0.7, 0.9)
    return ImageEnhance.Brightness(image).enhance(factor)


def change_white_balance(image, rng):
    gain_offset = rng.uniform(0.04, 0.16) * rng.choice([-1, 1])
    pixels = np.asarray(image) * np.float32([1 + gain_offset, 1, 1 - gain_offset])
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def convert_to_gray(image, rng):
    return image.convert("L")


def add_watermark(image, rng):
    layer = Image.new("RGBA", image.size)
    font = ImageFont.load_default(rng.uniform(0.05, 0.12) * min(image.size))
    x, y, anchor = [(0.97, 0.97, "rd"), (0.03, 0.97, "ld"), (0.5, 0.5, "mm")][rng.integers(3)]
    fill = 255, 255, 255, int(rng.integers(100, 256))
    position = x * image.width, y * image.height
    ImageDraw.Draw(layer).text(position, "© Example Studio", fill, font, anchor)
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def add_border(image, rng):
    color = ["white", "black", tuple(rng.integers(0, 256, 3).tolist())][rng.integers(3)]
    return ImageOps.expand(image, round(rng.uniform(0.02, 0.12) * min(image.size)), color)


EDITS = {
    "resized": resize_image,
    "recompressed": recompress_image,
    "mirrored": mirror_image,
    "rotated": rotate_image,
    "cropped at the center": crop_center,
    "cropped off center": crop_off_center,
    "cropped on one axis": crop_one_axis,
    "brightness": change_brightness,
    "white balance": change_white_balance,
    "grayscale": convert_to_gray,
    "watermarked": add_watermark,
    "framed": add_border,
}


def make_natural_image(rng, size=(240, 160)):
    """Return noise from `rng` as an image of `size`, with a natural 1 / frequency spectrum."""
    frequencies = np.hypot(np.fft.fftfreq(size[1])[:, None], np.fft.rfftfreq(size[0]))
    spectrum = np.fft.rfft2(rng.standard_normal((3, size[1], size[0]))) / (frequencies + 0.005)
    planes = np.fft.irfft2(spectrum, size[::-1])
    planes = (planes - planes.mean(axis=(1, 2), keepdims=True)) / planes.std()
    pixels = 115 + 38 * planes[0] + 14 * planes[[1, 0, 2]]
    return Image.fromarray(pixels.transpose(1, 2, 0).clip(0, 255).astype(np.uint8))


def make_text_line(rng, length):
    return "".join(rng.choice(list("etaoinshrdlucm   "), length))


def make_blank_page(rng):
    """Return a scan of an empty page: a fixed horizontal gradient plus noise from `rng`."""
    pixels = 240 - 12 * np.linspace(0, 1, 210) ** 4 + rng.normal(0, 2, (297, 210))
    return Image.fromarray(pixels.astype(np.uint8))


def make_flat_image(rng):
    return Image.new("RGB", (120, 80), tuple(rng.integers(0, 256, 3).tolist()))


def make_text_page(rng):
    page = Image.new("L", (420, 594), 255)
    draw = ImageDraw.Draw(page)
    for y in range(50, 540, 14):
        draw.text((45, y), make_text_line(rng, 68), 0)
    return page


def make_screenshot(rng):
    """Return a screenshot with a constant toolbar and sidebar, and text lines from `rng`."""
    screenshot = Image.new("RGB", (640, 400), "white")
    draw = ImageDraw.Draw(screenshot)
    draw.rectangle((0, 0, 640, 36), (40, 60, 110))
    draw.rectangle((0, 37, 140, 400), (225, 228, 235))
    for row in range(9):
        draw.rectangle((10, 52 + 36 * row, 28, 70 + 36 * row), (200, 25 * row, 60))
        draw.text((38, 55 + 36 * row), f"Menu item {row}", "black")
    for row in range(rng.integers(2, 12)):
        draw.text((160, 55 + 18 * row), make_text_line(rng, rng.integers(20, 80)), "black")
    return screenshot


def make_product(color):
    """Return an image of a shaded rounded rectangle, tinted with `color`, on white."""
    shading = (
        np.asarray(make_natural_image(np.random.default_rng(0), (120, 160)).convert("L")) / 160
    )
    pixels = (shading[..., None] * color).clip(0, 255).astype(np.uint8)
    mask = Image.new("L", (120, 160))
    ImageDraw.Draw(mask).rounded_rectangle((28, 30, 92, 135), 20, 255)
    return Image.composite(Image.fromarray(pixels), Image.new("RGB", mask.size, "white"), mask)


def build_table(records, capture_times=None):
    """Return a table of `records` from `compute_file_signature`, with optional `capture_times`.

    Each file is one second newer than the previous file.
    """
    columns = np.array([properties for _, properties in records], np.int64).reshape(-1, 3).T
    capture_timestamps = (
        np.full(len(records), np.nan) if capture_times is None else np.array(capture_times, float)
    )
    return SignatureTable(
        parse_signatures(signature for signature, _ in records),
        *columns,
        capture_timestamps,
        np.arange(len(records), dtype=float),
        *np.zeros((2, len(records)), bool),
    )


GRAPHICS = {
    "blank pages": make_blank_page,
    "flat images": make_flat_image,
    "text pages": make_text_page,
    "screenshots": make_screenshot,
}
