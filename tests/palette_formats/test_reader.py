import json
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms

from colorcat.errors import InvalidValueError
from colorcat.imaging.reader import read_sample
from colorcat.palette import Palette
from colorcat.palette_formats.ase import write_ase
from colorcat.palette_formats.css import write_css
from colorcat.palette_formats.gpl import write_gpl
from colorcat.palette_formats.reader import decode_palette, parse_palette, read_palette_file

INK, SEA, SAND = (0x26, 0x46, 0x53), (0x2A, 0x9D, 0x8F), (0xE9, 0xC4, 0x6A)


def pack_ase(*swatches):
    blocks = []
    for name, color_model, *channel_values in swatches:
        name_bytes = f"{name}\0".encode("utf-16-be")
        body = struct.pack(
            f">H{len(name_bytes)}s4s{len(channel_values)}fH",
            len(name_bytes) // 2,
            name_bytes,
            color_model,
            *channel_values,
            2,
        )
        blocks.append(struct.pack(">HI", 1, len(body)) + body)
    return b"ASEF" + struct.pack(">HHI", 1, 0, len(blocks)) + b"".join(blocks)


@pytest.mark.parametrize(
    "text",
    [
        "#264653 #2a9d8f #e9c46a",
        "#264653, #2A9D8F, #E9C46A,",
        "#264653#2a9d8f#e9c46a",
        "264653-2a9d8f-e9c46a",
        "#264653-#2a9d8f-#e9c46a",
        "264653,2a9d8f,e9c46a",
        "264653 2a9d8f e9c46a",
        "https://coolors.co/palette/264653-2a9d8f-e9c46a",
        '["#264653", "#2a9d8f", "#e9c46a"]',
        "#264653;\n#2a9d8f\u00a0and\t#e9c46a\r\n",
        "rgb(38, 70, 83) rgb(42 157 143 / 50%), #e9c46a",
        "#264653 rgb(42, 157, 143) (233, 196, 106)",
        "38, 70, 83; 42, 157, 143; 233, 196, 106",
        "#264653 #2a9d8f #e9c46a #264653",
    ],
)
def test_parse_palette_accepts_any_separator(text):
    colors = parse_palette(text)
    assert [color.rgb for color in colors] == [INK, SEA, SAND]
    assert [color.weight for color in colors] == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("navy:60, gold:20, dusty rose", {"navy": 0.6, "gold": 0.2, "dusty rose": 0.2}),
        ("navy 60% gold (30%) dusty rose", {"navy": 0.6, "gold": 0.3, "dusty rose": 0.1}),
        ("navy:3,gold:1", {"navy": 0.75, "gold": 0.25}),
        ("navy:0.5 gold tan", {"navy": 0.5, "gold": 0.25, "tan": 0.25}),
        ("navy:300 gold:100 tan", {"navy": 0.6, "gold": 0.2, "tan": 0.2}),
        ("red green blue sky blue", dict.fromkeys(["red", "green", "blue", "sky blue"], 0.25)),
        ("blue green", {"blue green": 1}),
    ],
)
def test_parse_palette_returns_names_and_weights(text, weights):
    assert {color.name: color.weight for color in parse_palette(text)} == pytest.approx(weights)


SAMPLE_FILES = {
    "gimp": "GIMP Palette\nName: Shop\nColumns: 4\n#\n"
    " 38  70  83\tInk\n 42 157 143\tSea\n233 196 106\tCrème\n",
    "aseprite": "GIMP Palette\nChannels: RGBA\n"
    "38 70 83 255 Ink\n42 157 143 255 Sea\n233 196 106 255 Crème",
    "css": ":root {\n --Ink: #264653; /* --old: red; */\n --gap: 4px;\n --Sea: rgb(42, 157, 143);\n"
    " --shadow: 0 1px #000;\n --Crème: 233, 196, 106\n}\n#fade a:hover { color: var(--Ink) }",
    "scss": "// Shop\n$Ink: #264653 !default;\n$Sea: #2a9d8f;\n"
    "$Crème: #e9c46a;\n$b: rgba($Ink, .5);",
    "list": "Our colors\n\n# Spring\nInk: #264653\n- #2a9d8f Sea\nCrème = e9c46a\n",
    "channels": "38 70 83 Ink\nSea: 42, 157, 143\nCrème rgb(233, 196, 106)",
    "csv": "Shop colors,,\n\nNo,Color Name,Hex Code\n"
    "1,Ink,#264653\n,,\n2,Sea,2A9D8F\n3,Crème,#e9c46a\n",
    "total_row": "name,r,g,b\nInk,38,70,83\nSea,42,157,143\nCrème,233,196,106\nTotal,313,423,332",
    "markdown": '```json\n// Shop\n{"Ink": "#264653", "Sea": "#2a9d8f", "Crème": "#e9c46a"}\n```',
    "semicolons": 'Colour;R;G;B\n"Ink";38;70;83\nSea;42;157;143\nCrème;233;196;106',
    "no_header": '1,Ink,#264653\n2,"Sea","#2a9d8f"\n3,Crème,#e9c46a,233,196,106',
    "json": '{"Ink": "#264653", "more": {"Sea": {"$value": "#2a9d8f"}}, "Crème": [233, 196, 106]}',
}


@pytest.mark.parametrize("format_name", SAMPLE_FILES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_decode_palette_preserves_names(format_name, encoding):
    colors = decode_palette(SAMPLE_FILES[format_name].replace("\n", "\r\n").encode(encoding))
    assert {color.name: color.rgb for color in colors} == {"Ink": INK, "Sea": SEA, "Crème": SAND}
    assert [color.weight for color in colors] == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize(
    "text",
    [
        "hex,weight\n#264653,0.75\n#2a9d8f,0.25",
        "hex;share\n#264653;0,75\n#2a9d8f;0,25",
        "#264653\t0.7500\tslate\t/a/1.jpg\n#2a9d8f\t0.2500\tteal\t/a/1.jpg",
        "Ink #264653 75%\nSea #2a9d8f 25%",
        "#264653:75\n#2a9d8f",
        "r,g,b,weight\n0.149,0.275,0.325,7.5E-01\n42,157,143,0.25",
        "#264653,75\n#2a9d8f,25",
        json.dumps(
            [{"path": "#1.jpg", "colors": [{"hex": "#264653", "weight": 0.75}, {"hex": "#2a9d8f"}]}]
        ),
    ],
)
def test_decode_palette_preserves_weights(text):
    assert {c.rgb: c.weight for c in decode_palette(text.encode())} == pytest.approx(
        {INK: 0.75, SEA: 0.25}
    )


@pytest.mark.parametrize("write_palettes", [write_gpl, write_css, write_ase])
def test_writer_output_round_trips(write_palettes, tmp_path):
    palette = Palette.from_colors([INK, SEA, SAND], [6, 3, 1])
    (tmp_path / "file").write_bytes(write_palettes([("beach", palette.to_named_colors())]))
    colors = read_palette_file(tmp_path / "file")
    assert [color.rgb for color in colors] == [INK, SEA, SAND]
    weights = [1 / 3] * 3 if write_palettes is write_ase else [0.6, 0.3, 0.1]
    assert [color.weight for color in colors] == pytest.approx(weights)


def test_read_gpl_keeps_percentage_in_tint_name():
    colors = decode_palette(b"GIMP Palette\n25 25 25 Black 90%\n230 230 230 Black 10%")
    assert [(color.name, color.weight) for color in colors] == [
        ("Black 90%", 0.5),
        ("Black 10%", 0.5),
    ]


def test_read_css_returns_property_colors_if_no_variables():
    css = b"#bad, .red { color: red; border: 1px solid #00F; background: url(a#fff) rgba(0,0,0,0) }"
    assert [color.rgb for color in decode_palette(css)] == [(255, 0, 0), (0, 0, 255)]


def test_read_ase_matches_image_conversion_for_each_model():
    cmyk, lab = (204, 51, 0, 26), (153, 40, 226)  # Pillow's a and b are signed bytes.
    to_srgb = ImageCms.buildTransform(
        ImageCms.createProfile("LAB"), ImageCms.createProfile("sRGB"), "LAB", "RGB"
    )
    colors = decode_palette(
        pack_ase(
            ("Ink", b"RGB ", *np.divide(INK, 255)),
            ("Print", b"CMYK", *np.divide(cmyk, 255)),
            ("Spot", b"LAB ", 0.6, 40, -30),
            ("Fog", b"Gray", 0.8),
        )
    )
    expected_cmyk = read_sample(Image.new("CMYK", (4, 4), cmyk)).pixels[0, 0, :3]
    expected_lab = to_srgb.apply(Image.frombytes("LAB", (1, 1), bytes(lab))).getpixel((0, 0))
    assert [color.name for color in colors] == ["Ink", "Print", "Spot", "Fog"]
    np.testing.assert_allclose(
        [c.rgb for c in colors], [INK, expected_cmyk, expected_lab, (204,) * 3], atol=3
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no colors"),
        (b"GIMP Palette\n1 2 3\n4 5\n", "line 3: expected three"),
        (b"GIMP Palette\n1 2 300\n", "line 2: .* out of range"),
        (b"#264653\n\n#2a9d8\n", "line 3: .*3 or 6"),
        (b"#26465\n#2a9d8f\n", "line 1: .*3 or 6"),
        (b"nvy\ngold\n", "line 1: .*did you mean navy"),
        (b"name,hex\nInk,#264653\nSea,\n", "line 3: this row has no color"),
        (b"1,38,70,83\n2,42,157,143", "line 1: .*Add a header"),
        (b"name,hex\n", "no colors"),
        (b"hex,share\n#264653,n/a\n", "line 2: the weight"),
        (b"name,hex\nNavy,80\n", "line 2: .*leading zeros"),
        (b":root {\n/* a\n*/ --a: #12;\n}", "line 3: .*3 or 6"),
        (b'["#264653",\n oops]', "line 2: not valid JSON"),
        (b"[" * 100_000, "nested"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not a palette"),
        (pack_ase(("Ink", b"RGB ", 0, 0, 0), ("Sea", b"RGB ", 0, 1, 1))[:-5], "after 1 colors"),
        (pack_ase(("Ink", b"HSB ", 0, 0, 0)), "unknown color model"),
        (pack_ase(("Ink", b"RGB ", 0, float("nan"), 0)), "out of range"),
        (b"red\n" * 2_000_000, "at most 4 MB"),
    ],
    ids=lambda value: repr(value[:16]),
)
def test_decode_palette_error_names_line_or_cause(content, cause):
    with pytest.raises(InvalidValueError, match=f"^brand: .*{cause}"):
        decode_palette(content, "brand")


def test_decode_palette_returns_colors_or_invalid_value_error_for_corrupt_file():
    rng = np.random.default_rng(0)
    for content in [
        *map(str.encode, SAMPLE_FILES.values()),
        pack_ase(("Spot", b"LAB ", 0.6, 40, -30)),
    ] * 40:
        corrupt_bytes = np.frombuffer(content, np.uint8).copy()
        corrupt_bytes[rng.integers(len(content), size=3)] = rng.choice(corrupt_bytes, 3)
        try:
            colors = decode_palette(corrupt_bytes.tobytes())
        except InvalidValueError:
            continue
        assert sum(color.weight for color in colors) == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("Name,Brand Color\nNavy,#264653\nGold,#e9c46a", [0.5, 0.5]),
        ("Navy #264653 hsl(197, 37%, 24%)\nGold #e9c46a", [0.5, 0.5]),
        ("60% #264653\n40% #e9c46a", [0.6, 0.4]),
        ("Ocean\nNavy\n#264653\nGold\n#e9c46a", [0.5, 0.5]),
        (";Colors: 2\nFF264653\nFFE9C46A", [0.5, 0.5]),
        ("/* brand */\n#264653\n#e9c46a", [0.5, 0.5]),
        ('{"color": "#264653", "accent": "#e9c46a"}', [0.5, 0.5]),
        (":root {\n  --navy: #264653\n  --gold: #e9c46a;\n}", [0.5, 0.5]),
        (
            'name,colors,weights\n"a.jpg","#264653 #e9c46a #000000","0.7500 0.2500 0.0000"',
            [0.75, 0.25],
        ),
    ],
)
def test_decode_palette_prefers_value_to_adjacent_name(text, weights):
    colors = decode_palette(text.encode())
    assert [color.rgb for color in colors] == [(0x26, 0x46, 0x53), (0xE9, 0xC4, 0x6A)]
    assert [color.weight for color in colors] == pytest.approx(weights)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('["#264653", "nayv"]', "nayv"),
        ("Navy HSL 197, 37, 24\n#e9c46a", "line 1"),
        ("name,C,M,Y,K\nNavy,90,60,40,30", "hex"),
    ],
)
def test_decode_palette_rejects_ambiguous_input(text, cause):
    with pytest.raises(InvalidValueError, match=cause):
        decode_palette(text.encode())


def test_decode_palette_reads_short_utf8_file_as_utf8():
    colors = decode_palette("name,r,g,b\n楞皆斑拜,1,0,0\nCrème,0.9,0.8,0.4\n".encode())
    assert [color.name for color in colors] == ["楞皆斑拜", "Crème"]
