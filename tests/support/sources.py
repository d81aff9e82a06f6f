"""Builders of directories and archives for the tests of `colorcat.sources`."""

import io
import tarfile
import zipfile

from PIL import Image

from colorcat.sources.exclusions import Exclusions
from colorcat.sources.opening import create_walker


def encode_png(number):
    """Encode a small PNG whose color is unique to `number`."""
    file = io.BytesIO()
    Image.new("RGB", (8, 6), (number % 256, number // 256, 99)).save(file, "PNG")
    return file.getvalue()


def write_files(directory, files):
    """Write `files`, a mapping from relative path to content, under `directory`."""
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


def write_tar(path, members):
    """Write `members`, (name, content) pairs, to a tar archive at `path`. Return `str(path)`.

    A member whose content is a str becomes a hard link to the member of that name.
    """
    with tarfile.open(path, {".gz": "w:gz", ".zst": "w:zst"}.get(path.suffix, "w")) as archive:
        for name, content in members:
            tar_info = tarfile.TarInfo(name)
            if isinstance(content, str):
                tar_info.type, tar_info.linkname, content = tarfile.LNKTYPE, content, b""
            tar_info.size = len(content)
            archive.addfile(tar_info, io.BytesIO(content))
    return str(path)


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members:
            archive.writestr(name, content)
    return str(path)


def walk_directory(root, exclude=()):
    """Walk `root` with the globs `exclude`. Return the walker and the sorted locations."""
    walker = create_walker(str(root), Exclusions(str(root), exclude), ())
    return walker, sorted(listing.prefix + name for listing in walker for name in listing.names)


def get_counts(report):
    """Return the added, skipped and failed counts of the IndexReport `report`."""
    return report.added, report.skipped, len(report.failed)
