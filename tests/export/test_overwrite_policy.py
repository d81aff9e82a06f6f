import os

import pytest

from colorcat.errors import ColorcatError
from colorcat.export.overwrite_policy import is_unchanged_export, open_export


def write_export(path, content=b"export", **options):
    with open_export(path, **options) as stream:
        stream.write(content)


def test_open_export_replaces_export_and_keeps_permissions(tmp_path):
    path = tmp_path / "style.css"
    write_export(path, b"first")
    path.chmod(0o600)
    write_export(path, b"second")
    assert (path.read_bytes(), os.listdir(tmp_path)) == (b"second", ["style.css"])
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("was_exported", [False, True])
def test_open_export_replaces_user_file_only_with_force(tmp_path, was_exported):
    path = tmp_path / "style.css"
    if was_exported:
        write_export(path, b"ours")
    path.write_bytes(b"mine")

    with pytest.raises(ColorcatError, match="--force"):
        write_export(path)
    assert path.read_bytes() == b"mine"
    write_export(path, force=True)
    assert path.read_bytes() == b"export"


@pytest.mark.parametrize(
    ("name", "content"), [("photo.html", b"\xff\xd8\xff\xe0 photo"), ("cut.jpg", b"\0\0\0")]
)
def test_open_export_never_replaces_image(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    (tmp_path / "link.css").symlink_to(name)
    for target in name, "link.css":
        with pytest.raises(ColorcatError, match="image"):
            write_export(tmp_path / target, force=True)
    assert (tmp_path / name).read_bytes() == content


def test_failed_export_keeps_previous_file(tmp_path):
    write_export(tmp_path / "a.css")
    with pytest.raises(TypeError):
        write_export(tmp_path / "a.css", None)
    assert is_unchanged_export(tmp_path / "a.css")
    assert os.listdir(tmp_path) == ["a.css"]


def test_open_export_writes_new_file_without_state_database(tmp_path, monkeypatch):
    (tmp_path / "state").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    write_export(tmp_path / "a.css")
    assert (tmp_path / "a.css").read_bytes() == b"export"
    with pytest.raises(ColorcatError, match="--force"):
        write_export(tmp_path / "a.css")
