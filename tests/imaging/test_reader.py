"""Decoding of the same scene from every supported format."""

import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from colorcat.errors import UnreadableImageError
from colorcat.imaging.reader import read_pil_image, read_sample
from tests.support.image_encoders import (
    assemble_png,
    create_indexed_image,
    encode_dng,
    encode_heic,
    encode_jpeg_xl,
    encode_psd,
    encode_tiff,
    encode_with_pillow,
    to_linear,
)
from tests.support.scene import (
    ALPHAS,
    BLOCK,
    COLORS,
    CUTOUT,
    GRAY_SCENE,
    GRAYS,
    SCENE,
    assert_shows_scene,
)

pytestmark = pytest.mark.filterwarnings("error")
SCENE_16_BIT, GRAY_16_BIT, CUTOUT_16_BIT = (
    pixels * np.uint16(257) for pixels in (SCENE, GRAY_SCENE, CUTOUT)
)
FLOAT_SCENE = SCENE / np.float32(255)
PLANAR_OPTIONS = {"photometric": "rgb", "planarconfig": "separate"}
MAGENTA_IMAGE = Image.new("RGB", (320, 192), "magenta")
EXTRA_FRAME_OPTIONS = {"save_all": True, "append_images": [MAGENTA_IMAGE]}
COLOR_TABLE = np.resize(COLORS, (256, 3)).T.tobytes()
SCENE_WITH_MASK = np.dstack([SCENE, GRAY_SCENE])
LOSSLESS_ENCODERS = {
    "png": lambda: encode_with_pillow(SCENE, "PNG"),
    "png palette": lambda: encode_with_pillow(create_indexed_image(BLOCK, COLORS), "PNG"),
    "png 16-bit": lambda: assemble_png((320, 192), 16, 2, [row.tobytes() for row in SCENE_16_BIT]),
    "png animated": lambda: encode_with_pillow(SCENE, "PNG", **EXTRA_FRAME_OPTIONS),
    "gif animated": lambda: encode_with_pillow(
        create_indexed_image(BLOCK, COLORS), "GIF", **EXTRA_FRAME_OPTIONS
    ),
    "webp animated": lambda: encode_with_pillow(
        SCENE, "WEBP", lossless=True, **EXTRA_FRAME_OPTIONS
    ),
    "bmp": lambda: encode_with_pillow(SCENE, "BMP"),
    "bmp palette": lambda: encode_with_pillow(create_indexed_image(BLOCK, COLORS), "BMP"),
    "ppm": lambda: encode_with_pillow(SCENE, "PPM"),
    "ppm 16-bit": lambda: b"P6 320 192 65535\n" + SCENE_16_BIT.tobytes(),
    "jp2": lambda: encode_with_pillow(SCENE, "JPEG2000"),
    "j2k": lambda: encode_with_pillow(SCENE, "JPEG2000", no_jp2=True),
    "jxl": lambda: encode_jpeg_xl(SCENE, lossless=True),
    "jxl boxed": lambda: encode_jpeg_xl(SCENE, lossless=True, usecontainer=True),
    "tiff lzw": lambda: encode_with_pillow(SCENE, "TIFF", compression="tiff_lzw"),
    "tiff strips": lambda: encode_tiff(SCENE, rowsperstrip=10),
    "tiff tiles": lambda: encode_tiff(SCENE, tile=(48, 48)),
    "tiff planes": lambda: encode_tiff(np.moveaxis(SCENE, 2, 0), **PLANAR_OPTIONS),
    "tiff pages": lambda: encode_tiff(np.array([SCENE, MAGENTA_IMAGE]), compression="zlib"),
    "tiff from a camera": lambda: encode_tiff(SCENE, extratags=[(271, "s", 0, "Canon")]),
    "tiff big-endian big": lambda: encode_tiff(SCENE, bigtiff=True, byteorder=">"),
    "tiff 16-bit": lambda: encode_tiff(SCENE_16_BIT, compression="zlib", predictor=True),
    "tiff 16-bit planes": lambda: encode_tiff(
        np.moveaxis(SCENE_16_BIT, 2, 0), rowsperstrip=50, **PLANAR_OPTIONS
    ),
    "tiff 32-bit": lambda: encode_tiff(
        SCENE_16_BIT * np.uint32(65537), photometric="rgb", compression=8, predictor=True
    ),
    "tiff half float": lambda: encode_tiff(FLOAT_SCENE.astype("f2"), photometric="rgb"),
    "tiff float tiles": lambda: encode_tiff(
        FLOAT_SCENE, photometric="rgb", tile=(48, 48), byteorder=">"
    ),
    "tiff float predicted": lambda: encode_tiff(
        FLOAT_SCENE, photometric="rgb", compression=8, predictor=3
    ),
    "tiff webp": lambda: encode_tiff(SCENE, compression="webp", compressionargs={"lossless": True}),
    "tiff zstd": lambda: encode_tiff(SCENE, compression="zstd", tile=(48, 48)),
    "tiff jpeg 2000": lambda: encode_tiff(
        SCENE_16_BIT, photometric="rgb", compression="jpeg2000", tile=(64, 64)
    ),
    "tiff jpeg xl": lambda: encode_tiff(
        SCENE, compression="jpegxl", compressionargs={"lossless": True}
    ),
    "tiff 12-bit": lambda: encode_tiff(SCENE_16_BIT >> 4, photometric="rgb", bitspersample=12),
    "psd": lambda: encode_psd(SCENE),
    "psd packed": lambda: encode_psd(SCENE, packed=True),
    "psd large": lambda: encode_psd(SCENE, packed=True, version=2),
    "psd 16-bit": lambda: encode_psd(SCENE_16_BIT, packed=True),
    "psd 32-bit": lambda: encode_psd(to_linear(SCENE).astype("f4")),
    "psd indexed": lambda: encode_psd(np.uint8(BLOCK[..., None]), mode=2, color_table=COLOR_TABLE),
    "psd with a selection": lambda: encode_psd(SCENE_WITH_MASK, resources={1006: b"\x07Alpha 1"}),
}
LOSSY_ENCODERS = {
    "jpeg": lambda: encode_with_pillow(SCENE, "JPEG", quality=95),
    "jpeg progressive": lambda: encode_with_pillow(SCENE, "JPEG", quality=95, progressive=True),
    "jpeg with a second image": lambda: encode_with_pillow(
        SCENE, "MPO", quality=95, **EXTRA_FRAME_OPTIONS
    ),
    "webp": lambda: encode_with_pillow(SCENE, "WEBP", quality=95),
    "avif": lambda: encode_with_pillow(SCENE, "AVIF", quality=95, speed=10),
    "heic": lambda: encode_heic(SCENE),
    "heic 10-bit": lambda: encode_heic(SCENE_16_BIT),
    "jxl from a jpeg": lambda: imagecodecs.jpegxl_encode_jpeg(
        encode_with_pillow(SCENE, "JPEG", quality=95)
    ),
    "dng": lambda: encode_dng(SCENE),
    "tiff jpeg": lambda: encode_tiff(SCENE, compression="jpeg", tile=(64, 64)),
    "tiff jpeg in rgb": lambda: encode_with_pillow(SCENE, "TIFF", compression="jpeg", quality=95),
    "tiff ycbcr": lambda: encode_with_pillow(Image.fromarray(SCENE).convert("YCbCr"), "TIFF"),
}
GRAY_ENCODERS = {
    "jpeg": lambda: encode_with_pillow(GRAY_SCENE, "JPEG", quality=100),
    "png": lambda: encode_with_pillow(GRAY_SCENE, "PNG"),
    "png 16-bit": lambda: encode_with_pillow(GRAY_16_BIT, "PNG"),
    "pgm 16-bit": lambda: encode_with_pillow(GRAY_16_BIT, "PPM"),
    "pgm 10-bit": lambda: b"P5 320 192 1020\n" + (GRAY_SCENE * np.uint16(4)).byteswap().tobytes(),
    "tiff big-endian": lambda: encode_tiff(GRAY_16_BIT, byteorder=">"),
    "tiff negative": lambda: encode_tiff(~GRAY_16_BIT, photometric="miniswhite"),
    "tiff float": lambda: encode_tiff(GRAY_SCENE / np.float32(255)),
    "tiff float levels": lambda: encode_tiff(GRAY_SCENE.astype("f4")),
    "heic 10-bit": lambda: encode_heic(GRAY_16_BIT),
    "psd": lambda: encode_psd(GRAY_SCENE[..., None], mode=1),
}
OPACITY = CUTOUT[..., 3:] / 255
MATTED_SCENE = np.rint(SCENE * OPACITY + 255 * (1 - OPACITY)).astype("u1")
MATTED_CUTOUT = np.dstack([MATTED_SCENE, CUTOUT[..., 3]])
PREMULTIPLIED_RGBA = np.dstack([FLOAT_SCENE * OPACITY, OPACITY]).astype("f4")
ALPHA_ENCODERS = {
    "png": lambda: encode_with_pillow(CUTOUT, "PNG"),
    "png palette": lambda: encode_with_pillow(
        create_indexed_image(BLOCK, COLORS), "PNG", transparency=ALPHAS.tobytes()
    ),
    "webp": lambda: encode_with_pillow(CUTOUT, "WEBP", lossless=True),
    "tiff jpeg": lambda: encode_with_pillow(CUTOUT, "TIFF", compression="jpeg", quality=100),
    "tiff 16-bit": lambda: encode_tiff(CUTOUT_16_BIT, photometric="rgb", extrasamples=[2]),
    "tiff premultiplied": lambda: encode_tiff(
        PREMULTIPLIED_RGBA, photometric="rgb", extrasamples=[1]
    ),
    "avif": lambda: encode_with_pillow(CUTOUT, "AVIF", quality=100, speed=10),
    "heic": lambda: encode_heic(CUTOUT),
    "jxl": lambda: encode_jpeg_xl(CUTOUT, lossless=True),
    "psd": lambda: encode_psd(MATTED_CUTOUT, layers=-1),
    "psd 16-bit": lambda: encode_psd(MATTED_CUTOUT * np.uint16(257), layers=-1),
    "psd unblended": lambda: encode_psd(CUTOUT, layers=-1),
}


@pytest.mark.parametrize("variant", LOSSLESS_ENCODERS)
def test_read_sample_decodes_lossless_formats_exactly(variant):
    assert_shows_scene(LOSSLESS_ENCODERS[variant]())


@pytest.mark.parametrize("variant", LOSSY_ENCODERS)
def test_read_sample_decodes_lossy_formats_within_tolerance(variant):
    assert_shows_scene(LOSSY_ENCODERS[variant](), tolerance=1.5)


@pytest.mark.parametrize("variant", GRAY_ENCODERS)
def test_read_sample_scales_gray_to_8_bits(variant):
    assert_shows_scene(GRAY_ENCODERS[variant](), colors=GRAYS, tolerance=0.5)


@pytest.mark.parametrize("variant", ALPHA_ENCODERS)
def test_read_sample_preserves_alpha(variant):
    assert_shows_scene(ALPHA_ENCODERS[variant](), alphas=ALPHAS, tolerance=1)


@pytest.mark.parametrize("variant", [*LOSSLESS_ENCODERS, *LOSSY_ENCODERS])
def test_read_sample_rejects_truncated_file(variant, capfd):
    file_bytes = (LOSSLESS_ENCODERS | LOSSY_ENCODERS)[variant]()
    has_second_frame = variant.endswith(("animated", "pages", "second image"))
    for fraction in (0.1, 0.3) if has_second_frame else (0.3, 0.7):
        with pytest.raises(UnreadableImageError, match="cut short"):
            read_sample(file_bytes[: int(len(file_bytes) * fraction)])
    assert capfd.readouterr().err == ""


def test_read_sample_of_jpeg_imports_no_other_decoder(tmp_path):
    (path := tmp_path / "scene.jpg").write_bytes(encode_with_pillow(SCENE, "JPEG"))
    script = """if True:
        import sys
        from colorcat.imaging.reader import read_sample
        read_sample(sys.argv[1])
        print(*sys.modules)
    """
    modules = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()

    prefix = "colorcat.imaging.decoders."
    decoders = {name.split(".")[3] for name in modules if name.startswith(prefix)}
    assert decoders == {"jpeg", "in_memory", "selection"}
    assert not {"imagecodecs", "lxml", "numba", "pillow_heif", "rawpy"} & set(modules)


def test_read_pil_image_selects_largest_icon():
    small_icon = Image.new("RGB", (16, 16), "magenta")
    icon_bytes = encode_with_pillow(
        SCENE[:64, :64], "ICO", sizes=[(16, 16), (64, 64)], append_images=[small_icon]
    )
    np.testing.assert_array_equal(read_pil_image(icon_bytes), SCENE[:64, :64])


def test_psd_without_merged_image_error_suggests_fix():
    with pytest.raises(UnreadableImageError, match="Maximize Compatibility"):
        read_sample(encode_psd(SCENE, resources={1057: b"\0\0\0\1\0"}))
