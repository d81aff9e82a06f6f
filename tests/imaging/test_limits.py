"""Size limits, the lock for large decodes, and non-seekable input."""

import io
import os
import struct
import subprocess
import sys
import tarfile
import threading
from functools import partial

import pytest
from PIL import Image

from colorcat.errors import UnavailableImageError, UnreadableImageError
from colorcat.imaging import decoding, limits
from colorcat.imaging.reader import read_sample
from tests.support.image_encoders import assemble_png, encode_tiff, encode_with_pillow
from tests.support.scene import NOISE, SCENE

pytestmark = pytest.mark.filterwarnings("error")


def encode_oversized_jpeg():
    file_bytes = encode_with_pillow(SCENE, "JPEG")
    return file_bytes.replace(struct.pack(">HH", 192, 320), struct.pack(">HH", 60_000, 60_000), 1)


def encode_oversized_tiff():
    file_bytes = encode_tiff(SCENE, compression="zlib")
    for tag, edge_length in (256, 320), (257, 192):
        file_bytes = file_bytes.replace(
            *(struct.pack("<HHII", tag, 4, 1, length) for length in (edge_length, 60_000))
        )
    return file_bytes


def encode_oversized_jpeg_xl():
    """Return default image and frame headers for 60000x60000, and an empty table of contents."""
    header = 2 << 1 | 59_999 << 3 | 1 << 21 | 3 << 24
    return b"\xff\x0a" + header.to_bytes(4, "little") + b"\1" + bytes(100_000)


OVERSIZED_ENCODERS = {
    "jpeg": encode_oversized_jpeg,
    "tiff": encode_oversized_tiff,
    "png": lambda: assemble_png((60_000, 60_000), 8, 2, [b""]),
    "gif": lambda: b"GIF89a" + struct.pack("<HH", 60_000, 60_000) + bytes(20),
    "bmp": lambda: struct.pack("<2s8xIIiiHH24x", b"BM", 54, 40, 60_000, 60_000, 1, 24),
    "ppm": lambda: b"P6 60000 60000 255\n",
    "psd": lambda: struct.pack(">4sH6xHIIHH", b"8BPS", 2, 3, 60_000, 60_000, 8, 3),
    "jxl": encode_oversized_jpeg_xl,
}


@pytest.mark.parametrize("image_format", OVERSIZED_ENCODERS)
def test_pixel_limit_is_enforced_from_header(image_format):
    with pytest.raises(UnreadableImageError, match=r"too large: 60000x60000 .* 300 megapixels"):
        read_sample(OVERSIZED_ENCODERS[image_format]())


def test_file_size_limit_is_enforced(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_SIZE", 1000)
    with pytest.raises(UnreadableImageError, match="too large"):
        read_sample(encode_with_pillow(NOISE, "PNG"))


def test_large_decode_acquires_and_releases_lock(monkeypatch):
    lock = threading.Lock()
    monkeypatch.setattr(decoding, "LARGE_DECODE_BYTES", 100_000)
    read_with_lock = partial(read_sample, resources=limits.DecodeResources(lock))
    decode_thread = threading.Thread(target=read_with_lock, args=[encode_with_pillow(SCENE, "PNG")])
    with lock:
        decode_thread.start()
        read_with_lock(encode_with_pillow(SCENE[:20], "PNG"))
        decode_thread.join(0.2)
        assert decode_thread.is_alive()
    decode_thread.join()
    with pytest.raises(UnreadableImageError):
        read_with_lock(encode_with_pillow(NOISE, "PNG")[:50_000])
    assert not lock.locked()


def test_read_sample_decodes_200_megapixels_without_warnings_or_global_settings(tmp_path):
    size = 16320, 12240
    Image.new("L", size, 90).save(tmp_path / "a.jpg")
    Image.new("1", size).save(tmp_path / "b.tif", compression="packbits")
    Image.new("L", (9, 9)).save(tmp_path / "c.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x09\0junk")
    script = """if True:
        import sys
        from PIL import Image, ImageFile
        before = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
        from colorcat.imaging.reader import read_sample
        print([read_sample(path).width for path in sys.argv[1:]])
        assert before == (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES)
    """
    command = [sys.executable, "-c", script, *sorted(tmp_path.iterdir())]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (process.stdout, process.stderr) == ("[16320, 16320, 9]\n", "")


def test_open_file_reads_named_pipe_or_times_out(tmp_path, monkeypatch):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer_thread = threading.Timer(0.05, pipe.write_bytes, [encode_with_pillow(NOISE, "PNG")])
    writer_thread.start()
    assert read_sample(pipe).width == 320
    writer_thread.join()
    monkeypatch.setattr(limits, "_PIPE_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(UnavailableImageError, match="nothing is writing to this pipe"):
        read_sample(pipe)


@pytest.mark.parametrize("variant", ["PNG", "JPEG", "GIF", "TIFF", "BMP", "PPM", "ICO", "JPEG2000"])
def test_read_sample_accepts_stream_without_file_descriptor(variant):
    file_bytes, archive = encode_with_pillow(SCENE[:64, :64], variant), io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        member = tarfile.TarInfo("a")
        member.size = len(file_bytes)
        tar.addfile(member, io.BytesIO(file_bytes))
    archive.seek(0)
    with tarfile.open(fileobj=archive) as tar:
        assert read_sample(tar.extractfile("a")).width == 64
