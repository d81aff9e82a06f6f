"""Classification of decoder failures, and raster conversion."""

import errno
import io
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest

from colorcat.errors import UnavailableImageError, UnreadableImageError
from colorcat.imaging.reader import read_sample
from tests.support.image_encoders import (
    encode_bitfield_bmp,
    encode_heic,
    encode_jpeg_heif,
    encode_png,
    encode_psd,
    encode_tiff,
    encode_with_pillow,
)
from tests.support.scene import NOISE, SCENE

pytestmark = pytest.mark.filterwarnings("error")


def test_io_error_raises_unavailable_image_error(tmp_path):
    class FailingFile(io.BytesIO):
        def read(self, size=-1):
            if self.tell() > 0:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    with pytest.raises(UnavailableImageError, match="no such file"):
        read_sample(tmp_path / "missing.jpg")
    for image_format in "JPEG", "PNG", "TIFF":
        with pytest.raises(UnavailableImageError, match="input/output error"):
            read_sample(FailingFile(encode_with_pillow(SCENE, image_format)))


@pytest.mark.parametrize("image_format", ["PNG", "AVIF", "HEIC", "JPEG2000"])
def test_zero_filled_file_is_reported_as_truncated(image_format):
    file_bytes = (
        encode_heic(NOISE)
        if image_format == "HEIC"
        else encode_with_pillow(NOISE, image_format, speed=10)
    )
    with pytest.raises(UnreadableImageError, match="cut short"):
        read_sample(file_bytes[: len(file_bytes) // 2].ljust(len(file_bytes), b"\0"))


def test_corrupt_file_decodes_or_raises_without_printing(capfd):
    small_image, rng = NOISE[:32, :48], np.random.default_rng(1)
    encoded_files = [
        encode_with_pillow(small_image, image_format)
        for image_format in ("JPEG", "PNG", "GIF", "WEBP", "BMP", "ICO", "PPM")
    ]
    encoded_files += [
        encode_tiff(small_image, compression="zlib"),
        encode_psd(small_image, packed=True),
        encode_heic(small_image),
    ]
    rejected_count = 0
    for file_bytes in encoded_files:
        for offset in rng.integers(12, len(file_bytes), 12):
            try:
                read_sample(file_bytes[:offset] + rng.bytes(3) + file_bytes[offset + 3 :])
            except UnreadableImageError:
                rejected_count += 1
    assert rejected_count > 10
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS is enforced only on Linux")
def test_allocation_failure_is_not_reported_as_corruption(tmp_path):
    large_image = np.zeros((3000, 3000, 3), np.uint8)
    encoders = {
        "png": encode_png,
        "jpg": lambda pixels: encode_with_pillow(pixels, "JPEG", progressive=True),
        "tif": lambda pixels: encode_tiff(pixels, compression="zlib", tile=(256, 256)),
        "webp": lambda pixels: encode_with_pillow(
            pixels, "WEBP", lossless=True, method=0, quality=0
        ),
        "jp2": lambda pixels: encode_with_pillow(pixels[..., 0], "JPEG2000"),
        "jxl": lambda pixels: imagecodecs.jpegxl_encode(pixels, lossless=True, effort=1),
        "avif": lambda pixels: encode_with_pillow(pixels, "AVIF", speed=10),
        "heic": encode_heic,
    }
    for image_format, encode in encoders.items():
        (tmp_path / f"small.{image_format}").write_bytes(encode(SCENE))
        (tmp_path / f"large.{image_format}").write_bytes(encode(large_image))
    script = """if True:
        import glob, resource, psutil
        from colorcat.errors import UnavailableImageError
        from colorcat.imaging.reader import read_sample
        for path in glob.glob("small.*"):
            read_sample(path)
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**23, -1))
        for path in glob.glob("large.*"):
            try:
                read_sample(path)
            except UnavailableImageError as error:
                print(error.reason)
    """
    command = [sys.executable, "-c", script]
    process = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    assert set(process.stdout.splitlines()) == {"not enough memory"}


def test_unsupported_variant_is_named_in_error():
    for file_bytes, description in (
        (encode_jpeg_heif(SCENE, coding=b"vvc1"), "H.266 HEIF"),
        (encode_tiff(SCENE, compression="jpegxr"), "TIFF compression 34934"),
        (encode_bitfield_bmp(SCENE, [(8, 0)] * 3, compression=5), "a BMP that holds a JPEG or PNG"),
    ):
        with pytest.raises(UnreadableImageError, match=f": {description} is not supported"):
            read_sample(file_bytes)


def test_raster_clips_out_of_range_floats():
    float_pixels = np.array([[0.5, 0.5, 0.5, 0.5, -1, 9, np.inf, np.nan]], np.float32)
    red_values = read_sample(encode_tiff(float_pixels)).pixels[0, :, 0]
    assert red_values.tolist() == [128, 128, 128, 128, 0, 255, 255, 0]
