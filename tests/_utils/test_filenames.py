import os

import pytest

from colorcat._utils.filenames import sanitize_filename, split_filename


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("..", "__"),
        ("a/b:c?.jpg", "a_b_c_.jpg"),
        ("nul", "_nul"),
        ("Aux .tar.gz", "_Aux .tar.gz"),
        ("COM1.png", "_COM1.png"),
        ("photo.", "photo_"),
        ("photo ", "photo_"),
        ("concert.jpg", "concert.jpg"),
        ("my con.jpg", "my con.jpg"),
    ],
)
def test_sanitize_filename_returns_valid_windows_name(name, expected):
    assert sanitize_filename(name, portable=True) == expected


def test_sanitize_filename_keeps_characters_valid_on_posix():
    assert sanitize_filename("CON/a:b?.", portable=False) == "CON_a:b?."


@pytest.mark.parametrize("character", ["a", "é", "猫", "🐈"])
def test_split_filename_truncates_at_character_boundary(character):
    stem, extension = split_filename(character * 300 + ".jpeg")
    assert (set(stem), extension) == ({character}, ".jpeg")
    assert 241 < len(os.fsencode(stem + extension)) <= 245
