"""Palette extraction speed for each format, against its fastest decoder, on one core."""

import io
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pyvips
import rawpy
import tifffile
from PIL import Image

from benchmarks.harness import limit_cores, print_heading, print_result, time_best_runs
from colorcat import extract_palette
from tests.support.image_encoders import (
    assemble_heif,
    encode_dng,
    encode_heic,
    encode_psd,
    encode_tiff,
    encode_with_pillow,
    extract_heif_item,
)
from tools.datasets import list_images, parse_data_directory

IMAGE_SIZE = 3264, 2448

type Decode = Callable[[Path], object]


class Case(NamedTuple):
    """One encoded file, and the decoders that its palette extraction is compared with."""

    filename: str  # Its extension is the codec's name in imagecodecs.
    content: bytes
    peers: list[Decode]
    min_speedup: float | None


def decode_with_vips(path: Path) -> object:
    return pyvips.Image.thumbnail(str(path), 192).write_to_memory()


def decode_with_imagecodecs(path: Path) -> object:
    file_bytes = path.read_bytes()
    return getattr(imagecodecs, f"{path.suffix[1:]}_decode")(file_bytes)


def decode_with_opencv(path: Path) -> object:
    return cv2.imread(str(path))


def decode_with_pillow(path: Path) -> object:
    with Image.open(path) as image:
        return image.load()


def decode_with_libheif(path: Path) -> object:
    return pillow_heif.read_heif(path)


def decode_with_libraw(path: Path) -> object:
    with rawpy.imread(str(path)) as raw_file:
        return raw_file.postprocess(half_size=True)


def encode_jpeg_pyramid(image: Image.Image) -> bytes:
    file, options = io.BytesIO(), {"tile": (256, 256), "compression": "jpeg"}
    with tifffile.TiffWriter(file) as writer:
        writer.write(np.asarray(image), **options)
        for level in range(1, 5):
            writer.write(np.asarray(image.reduce(2**level)), subfiletype=1, **options)
    return file.getvalue()


def generate_cases(image: Image.Image) -> Iterator[Case]:
    """Yield one `Case` per file format, containing `image` encoded in that format."""
    pixels = np.asarray(image)
    general_peers = [decode_with_vips, decode_with_imagecodecs, decode_with_opencv]
    rgba = np.dstack([pixels, Image.radial_gradient("L").resize(image.size)])
    low_bytes = np.random.default_rng(0).integers(0, 256, pixels.shape, "u2")
    pixels_16_bit = pixels * np.uint16(256) + low_bytes

    heic = encode_heic(pixels, thumbnails=[320], quality=60)
    yield Case("HEIC with a thumbnail.heic", heic, [decode_with_libheif], 20)
    yield Case("PNG.png", imagecodecs.png_encode(pixels, 3), general_peers, 1)
    yield Case("PNG with alpha.png", imagecodecs.png_encode(rgba, 1), general_peers, 1)
    yield Case("WebP.webp", encode_with_pillow(image, "WEBP", method=0), [decode_with_vips], 1)
    lossless_webp = encode_with_pillow(image, "WEBP", lossless=True, method=0, quality=0)
    yield Case("WebP, lossless.webp", lossless_webp, [decode_with_vips], 1)
    for variant, content in {
        "LZW": encode_with_pillow(image, "TIFF", compression="tiff_lzw"),
        "deflate": encode_tiff(pixels, compression=8, predictor=True),
        "16 bits, deflate": encode_tiff(pixels_16_bit, photometric="rgb", compression=8),
        "deflate in tiles": encode_tiff(pixels, compression=8, tile=(256, 256)),
        "a JPEG pyramid": encode_jpeg_pyramid(image),
    }.items():
        yield Case(f"TIFF, {variant}.tiff", content, general_peers, 1)
    yield Case("TIFF, uncompressed.tiff", encode_tiff(pixels), general_peers, None)
    jpeg2000 = encode_with_pillow(image, "JPEG2000", quality_layers=[20])
    yield Case("JPEG 2000.jpeg2k", jpeg2000, [decode_with_imagecodecs, decode_with_opencv], 1)
    avif = encode_with_pillow(image, "AVIF", speed=10)
    yield Case("AVIF.avif", avif, general_peers, 1)
    thumbnail = encode_with_pillow(image.resize((320, 240)), "AVIF", speed=10)
    avif = assemble_heif([extract_heif_item(avif), extract_heif_item(thumbnail)])
    yield Case("AVIF with a thumbnail.avif", avif, general_peers, 1)
    jpeg_xl = imagecodecs.jpegxl_encode(pixels, 90, effort=1)
    yield Case("JPEG XL.jpegxl", jpeg_xl, [decode_with_imagecodecs], None)
    bmp = encode_with_pillow(image, "BMP")
    yield Case("BMP.bmp", bmp, [decode_with_imagecodecs, decode_with_opencv], None)
    yield Case("PSD.psd", encode_psd(pixels), [decode_with_pillow], None)
    yield Case("RAW, developed.dng", encode_dng(pixels), [decode_with_libraw], None)


def compare_speed(path: Path, peers: list[Decode], min_speedup: float | None) -> None:
    functions = partial(extract_palette, path, k=16), *(partial(peer, path) for peer in peers)
    palette_seconds, *peer_seconds = time_best_runs(*functions, rounds=4)
    fastest_index = int(np.argmin(peer_seconds))
    peer_name = peers[fastest_index].__name__.removeprefix("decode_with_")
    palette_ms, peer_ms = 1000 * palette_seconds, 1000 * peer_seconds[fastest_index]
    detail = f"{palette_ms:.3g} ms against {peer_ms:.3g} ms for {peer_name}"
    print_result(
        path.stem, peer_seconds[fastest_index] / palette_seconds, minimum=min_speedup, detail=detail
    )


def main() -> None:
    data_directory = parse_data_directory(__doc__)
    pyvips.cache_set_max(0)  # libvips would cache the thumbnail across rounds.
    image = Image.open(list_images(data_directory / "camera")[0]).convert("RGB").resize(IMAGE_SIZE)
    print_heading("Speed of a palette of an 8 MP photo, against the fastest decoder alone")
    with tempfile.TemporaryDirectory() as directory:
        for case in generate_cases(image):
            path = Path(directory, case.filename)
            path.write_bytes(case.content)
            with limit_cores(1):
                compare_speed(path, case.peers, case.min_speedup)
            path.unlink()


if __name__ == "__main__":
    main()
