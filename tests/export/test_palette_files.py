import io
import re
import struct

import pytest
from PIL import Image
from PIL.GimpPaletteFile import GimpPaletteFile
from scipy.spatial.distance import cdist

from colorcat import extract_palette
from colorcat.errors import InvalidValueError
from colorcat.export.palette_files import CARD_COMMENT, render_palettes
from colorcat.palette import Palette
from colorcat.retrieval.embedding import embed_palettes

RGB = [(0, 150, 209), (250, 250, 250), (7, 8, 9)]
PALETTE = Palette.from_colors(RGB, [5, 3, 2])
SPECIAL_NAME = "*/ }\n1 2 3 \udcff😀é.jpg"
NAMED_PALETTES = [
    ("/a/My Logo.png", PALETTE),
    ("/b/my-logo.jpg", PALETTE),
    (SPECIAL_NAME.replace("/", "\\"), PALETTE),
    ("clear.png", Palette(b"")),
]


def test_css_has_distinct_variable_for_each_color():
    css = re.sub(r"/\*.*?\*/", "", render_palettes(NAMED_PALETTES, "css").decode())
    assert re.fullmatch(r":root \{(\s*--[\w-]+: #[0-9a-f]{6};)*\s*\}\n", css)
    variables = dict(re.findall(r"(--\S+): (#\w+)", css))
    assert list(variables.values()) == ["#0096d1", "#fafafa", "#070809"] * 3
    assert variables["--my-logo-1"] == "#0096d1"


@pytest.mark.parametrize("palettes", [NAMED_PALETTES, NAMED_PALETTES[2:3]])
def test_gpl_is_readable_by_pillow(palettes):
    channel_values, _ = GimpPaletteFile(io.BytesIO(render_palettes(palettes, "gpl"))).getpalette()
    assert channel_values == b"".join(palette.rgb.tobytes() for _, palette in palettes)


def test_ase_has_group_for_each_palette():
    file = io.BytesIO(render_palettes(NAMED_PALETTES, "ase"))
    signature, block_count = struct.unpack(">8sI", file.read(12))
    block_types, colors = [], []
    for _ in range(block_count):
        block_type, length = struct.unpack(">HI", file.read(6))
        block = file.read(length)
        block_types.append(block_type)
        payload = block[2 + 2 * int.from_bytes(block[:2]) :]
        if block_type == 1:
            color_model, *channels, _ = struct.unpack(">4s3fH", payload)
            colors.append((color_model, tuple(round(255 * channel) for channel in channels)))
        else:
            assert payload == b""
    assert (signature, file.read()) == (b"ASEF\0\1\0\0", b"")
    assert block_types == [0xC001, 1, 1, 1, 0xC002] * 3 + [0xC001, 0xC002]
    assert colors == [(b"RGB ", rgb) for rgb in RGB] * 3


def test_card_shows_exact_colors():
    png_bytes = render_palettes(NAMED_PALETTES, "png")
    pixel_counts = {
        color: pixel_count
        for pixel_count, color in Image.open(io.BytesIO(png_bytes)).getcolors(2**16)
    }
    assert pixel_counts[RGB[0]] > pixel_counts[RGB[1]] > pixel_counts[RGB[2]] > 10_000
    assert CARD_COMMENT in png_bytes[:256]


def test_render_palettes_rejects_unknown_format_and_oversized_card():
    with pytest.raises(InvalidValueError, match="css, gpl, ase, png"):
        render_palettes(NAMED_PALETTES, "aco")
    with pytest.raises(InvalidValueError, match="too many colors"):
        render_palettes(NAMED_PALETTES * 1000, "png")


def test_card_is_nearest_to_its_source_image(sample_directory):
    palettes = [extract_palette(file, 16) for file in sorted(sample_directory.glob("*.jpg"))]
    card_palettes = [
        extract_palette(render_palettes([("a", palette)], "png"), 16) for palette in palettes
    ]

    nearest_indices = cdist(embed_palettes(card_palettes), embed_palettes(palettes)).argmin(axis=1)

    assert sum(index == nearest for index, nearest in enumerate(nearest_indices)) >= 0.9 * len(
        palettes
    )
