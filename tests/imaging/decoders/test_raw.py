"""Camera RAW decoding."""

import io

import numpy as np
import pytest
import rawpy
import tifffile
from PIL import Image

from colorcat.errors import UnreadableImageError
from colorcat.imaging.reader import read_pil_image, read_pixels, read_sample
from tests.support.image_encoders import encode_dng, to_linear
from tests.support.scene import COLORS, SCENE, assert_shows_scene, compute_delta_e

pytestmark = pytest.mark.filterwarnings("error")


def encode_jpeg_xl_dng(*, with_preview):
    file, camera_tags = io.BytesIO(), [(271, "s", 0, "Test"), (50706, "B", 4, (1, 7, 0, 0))]
    with tifffile.TiffWriter(file) as writer:
        if with_preview:
            writer.write(
                SCENE[::2, ::2],
                compression="jpegxl",
                subfiletype=1,
                subifds=1,
                extratags=camera_tags,
            )
        sensor_data = np.zeros((192, 320, 3), np.uint16)
        writer.write(
            sensor_data,
            photometric=34892,
            planarconfig="contig",
            compression=52546,
            extratags=camera_tags,
        )
    return file.getvalue()


def test_decode_raw_uses_preview_only_if_large_enough():
    dng_bytes = encode_dng(
        np.full((800, 1200, 3), COLORS[0]), preview=Image.new("RGB", (600, 400), tuple(COLORS[1]))
    )
    sample, full_size_pixels = read_sample(dng_bytes), read_pixels(dng_bytes)
    assert (sample.width, sample.height) == full_size_pixels.shape[1::-1] == (1200, 800)
    assert compute_delta_e(sample.pixels[9, 9, :3], COLORS[1]) < 1
    assert compute_delta_e(read_pixels(dng_bytes, max_size=600)[9, 9, :3], COLORS[1]) < 1
    assert compute_delta_e(full_size_pixels[9, 9], COLORS[0]) < 1


def test_decode_raw_prefers_sensor_data_to_tiff_thumbnail():
    thumbnail = np.zeros((120, 160, 3), np.uint8)
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        camera_tags = [(271, "s", 0, "NIKON CORPORATION"), (272, "s", 0, "NIKON D700")]
        writer.write(thumbnail, subfiletype=1, subifds=1, extratags=camera_tags)
        writer.write(np.full((400, 600), 3000, np.uint16), photometric="cfa")
    sample = read_sample(file)
    assert sample.width > 590
    assert sample.pixels[..., :3].min() > 0
    with pytest.raises(UnreadableImageError, match="cut short"):
        read_sample(file.getvalue()[:-200_000])


def test_unsupported_dng_uses_preview_or_raises():
    dng_bytes = encode_jpeg_xl_dng(with_preview=True)
    assert (read_sample(dng_bytes).width, read_sample(dng_bytes).height) == (320, 192)
    assert np.abs(read_pil_image(dng_bytes).getpixel((9, 9)) - COLORS[0].astype(int)).max() < 4
    assert read_pil_image(dng_bytes, max_size=40).size == (40, 24)
    with pytest.raises(UnreadableImageError, match="DNG with JPEG XL data"):
        read_sample(encode_jpeg_xl_dng(with_preview=False))


def test_decode_raw_develops_file_with_unsupported_preview(monkeypatch):
    class RawWithH265Preview(rawpy.RawPy):
        def extract_thumb(self):
            raise NotImplementedError("thumbnail type: 6")

    def open_raw_file(file):
        raw_file = RawWithH265Preview()
        raw_file.open_buffer(file)
        return raw_file

    monkeypatch.setattr(rawpy, "imread", open_raw_file)
    assert_shows_scene(encode_dng(SCENE), tolerance=1.5)


@pytest.mark.parametrize("stops", [-1, 2])
def test_decode_raw_applies_dng_baseline_exposure(stops):
    expected = np.uint8(COLORS[1] * 0.8)
    stored_values = 255 * (1.055 * (to_linear(expected) / 2**stops) ** (1 / 2.4) - 0.055)
    dng_bytes = encode_dng(
        np.full((64, 64, 3), np.rint(stored_values), np.uint8), tags=[(50730, "2i", 1, (stops, 1))]
    )
    assert compute_delta_e(read_pil_image(dng_bytes).getpixel((30, 30)), expected) < 1
