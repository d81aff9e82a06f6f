import json
import os

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import ExifTags, Image, ImageColor

from tests.support.brand_assets import BRAND_COLORS, NAVY, ORANGE, WHITE, draw_banner

BRAND = " ".join(BRAND_COLORS)


@pytest.fixture
def assets(tmp_path):
    directory = tmp_path / "assets"
    (directory / "nested").mkdir(parents=True)
    draw_banner([NAVY, ORANGE], WHITE).convert("RGB").save(directory / "clean.jpg")
    draw_banner([NAVY], WHITE, dot=("#ff00ff", 14)).save(directory / "nested" / "<b>dot.png")
    (directory / "notes.txt").write_text("not an image")
    return directory


@pytest.fixture
def translucent_path(tmp_path, sample_directory):
    image = Image.open(sample_directory / "cat.jpg").resize((90, 60))
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image.save(path := tmp_path / "translucent.png", exif=exif)
    return path


def test_audit_reports_each_image_of_directory(run_cli, assets):
    result = run_cli("audit", assets, "--palette", BRAND, "--json", "--html", "audit.html")
    clean_result, dot_result = json.loads(result.stdout)
    assert result.status == 3
    assert (clean_result["passed"], clean_result["foreign_colors"], dot_result["passed"]) == (
        True,
        [],
        False,
    )
    (color,) = dot_result["foreign_colors"]
    assert (color["hex"], color["share"]) == ("#ff00ff", pytest.approx(0.01, rel=0.1))
    page = BeautifulSoup((assets.parent / "audit.html").read_text("utf-8"), "lxml")
    assert [name.text for name in page("bdi")] == [f"nested{os.sep}<b>dot.png", "clean.jpg"]
    assert [image["alt"] for image in page("img")] == ["Where #ff00ff lies"]


def test_audit_exits_with_zero_within_tolerance(run_cli, assets):
    rows = run_cli("audit", assets, "--palette", BRAND, "--tolerance", 60).rows
    assert [row[0] for row in rows] == ["pass", "pass"]


@pytest.mark.parametrize("name", ["notes.txt", "missing.png", "truncated", "empty"])
def test_audit_never_passes_unreadable_input(run_cli, assets, name):
    for directory_name in "empty", "truncated":
        (assets / directory_name).mkdir()
    (assets / "truncated" / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    result = run_cli("audit", assets / "clean.jpg", assets / name, "--palette", BRAND, "--json")
    assert result.status == 1
    assert [record["passed"] for record in json.loads(result.stdout)] == [True, False]
    assert str(assets / name) in result.stderr


@pytest.mark.parametrize(("fill", "expected"), [(ORANGE, []), ("#1c3560", ["#1c3560"])])
def test_audit_reads_svg_colors_exactly(run_cli, tmp_path, fill, expected):
    (tmp_path / "logo.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="24" height="24">'
        f'<circle cx="12" cy="12" r="11" fill="{NAVY}"/>'
        f'<path d="M6 13l4 4 8-9" fill="none" stroke="{fill}" stroke-width="1.5"/></svg>'
    )
    (asset,) = json.loads(run_cli("audit", "logo.svg", "--palette", BRAND, "--json").stdout)
    assert [color["hex"] for color in asset["foreign_colors"]] == expected
    assert asset["passed"] == (not expected)


def test_theme_writes_same_colors_in_each_format(run_cli, red_image_path, tmp_path):
    primary = run_cli("theme", red_image_path, "--json", "-o", "theme.css").json["dark"]["primary"]
    assert f"--primary: {primary};" in (tmp_path / "theme.css").read_text()
    tokens = run_cli("theme", red_image_path, "--format", "tokens").json
    assert tokens["dark"]["primary"]["$value"]["hex"] == primary
    assert ["dark", "primary", primary] in run_cli("theme", red_image_path).rows


@pytest.mark.parametrize("name", ["new.png", "new.webp", "new.tiff"])
def test_recolor_keeps_size_orientation_and_alpha(run_cli, translucent_path, name):
    [[path]] = run_cli("recolor", translucent_path, "--like", "navy teal", "-o", name).rows
    actual, expected = np.asarray(Image.open(path)), np.rot90(Image.open(translucent_path), -1)
    np.testing.assert_array_equal(actual[..., 3], expected[..., 3])
    assert actual[..., 2].mean() > actual[..., 0].mean()


def test_recolor_never_replaces_image(run_cli, translucent_path, red_image_path):
    arguments = "recolor", translucent_path, "--like", red_image_path, "--force", "-o"
    assert run_cli(*arguments, "new.png").status == 0
    original_bytes = translucent_path.read_bytes()
    translucent_path.with_name("link.cube").symlink_to(translucent_path)
    for name in "new.png", translucent_path, "link.cube":
        result = run_cli(*arguments, name)
        assert (result.status, "never replaced" in result.stderr) == (1, True)
    assert translucent_path.read_bytes() == original_bytes


@pytest.mark.parametrize(("name", "message"), [("new.jpg", "transparency"), ("new.doc", ".cube")])
def test_recolor_rejects_unsuitable_format(run_cli, translucent_path, name, message):
    result = run_cli("recolor", translucent_path, "--like", "navy", "-o", name)
    assert (result.status, message in result.stderr) == (2, True)
    assert not os.path.exists(name)


def test_recolor_writes_identity_cube_at_zero_strength(run_cli, red_image_path):
    run_cli("recolor", red_image_path, "--like", "navy", "--strength", 0, "-o", "look.cube")
    expected = np.indices((33, 33, 33))[::-1].reshape(3, -1).T / 32
    np.testing.assert_allclose(np.loadtxt("look.cube", skiprows=1), expected, atol=1e-6)


@pytest.mark.parametrize("options", [[], ["--dither"]])
def test_preview_uses_only_palette_colors(run_cli, translucent_path, options):
    [[path]] = run_cli("preview", translucent_path, "--palette", BRAND, *options).rows
    pixels = np.asarray(Image.open(path).convert("RGBA"))
    colors = set(map(tuple, pixels[pixels[..., 3] > 0, :3].tolist()))
    assert path.endswith("translucent-palette.png")
    assert len(colors) > 1
    assert colors <= set(map(ImageColor.getrgb, BRAND_COLORS))
