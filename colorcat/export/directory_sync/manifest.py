"""The manifest: a JSON file in an export directory that lists what colorcat created there.

A directory of copies may be sent to someone else, so its manifest has random tokens instead of
source paths. The user's state database maps the tokens to the paths.
"""

import json
import os
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from colorcat._utils.atomic_write import write_atomically
from colorcat.errors import ColorcatError
from colorcat.export.overwrite_policy import open_state_database
from colorcat.sources.exclusions import MANIFEST_FILENAME

_FORMAT_VERSION = 1
_TOKEN_PREFIX = "private:"  # No absolute path or URL starts with this prefix.
_PARENT_COMPONENT_PATTERN = re.compile(rf"(?:\A|[/\{os.sep}])\.\.(?:\Z|[/\{os.sep}])")

# The JSON keys are a stored format. `sources.exclusions` reads some of the entry keys too.
_ENTRY_FIELD_BY_KEY = {
    "source": "source",
    "slot": "planned_path",
    "place": "actual_path",
    "link": "is_link",
    "group": "cluster_name",
    "content": "content_hash",
    "inode": "inode",
    "stamp": "fingerprint",
    "source_stamp": "source_fingerprint",
}
_CLUSTERING_FIELD_BY_KEY = {"k": "k", "by": "by", "subject": "subject", "seed": "seed"}
_CLUSTER_FIELD_BY_KEY = {
    "folder": "directory",
    "center": "center",
    "first_size": "initial_size",
    "last_rank": "last_rank",
}

type EntryFingerprint = tuple[int, int]  # a file's size and mtime in ns, for detecting edits


@dataclass(slots=True)
class Entry:
    """A planned or existing link or copy.

    An entry is saved before its file is created, so that a crash leaves no untracked file.
    """

    source: str
    planned_path: str  # relative to the export directory
    actual_path: str = ""  # `planned_path`, or a numbered variant if that path was occupied
    is_link: bool = False  # whether a link was requested
    cluster_name: str | None = None
    content_hash: str = ""  # identifies the image after its original has moved
    inode: int | None = None  # None until the file is created
    fingerprint: EntryFingerprint | None = None  # of a copy, at its creation
    source_fingerprint: EntryFingerprint | None = None  # of the copy's local original, at that time
    is_moved: bool = False  # whether the user chose `planned_path`


@dataclass
class SavedCluster:
    """The state of one cluster that persists between exports."""

    directory: str  # relative to the export directory
    center: str | None
    initial_size: int  # determines the number of digits in a rank
    last_rank: int


@dataclass
class Clustering:
    """The parameters of `cluster`, and the resulting clusters by name."""

    k: int | None
    by: str
    subject: bool
    seed: int
    clusters: dict[str, SavedCluster] = field(default_factory=dict)


@dataclass
class Manifest:
    """The entries and subdirectories that colorcat created in one export directory."""

    is_shared: bool  # whether the directory held other files before the first export
    entries: list[Entry] = field(default_factory=list)
    subdirectories: list[str] = field(default_factory=list)
    clustering: Clustering | None = None


def read_manifest(directory: Path) -> Manifest:
    """Return the manifest of `directory`, or an empty manifest if the file does not exist.

    Raises:
        ColorcatError: The manifest is corrupt, or has a path outside `directory`.
    """
    path = directory / MANIFEST_FILENAME
    if not path.exists():
        names = os.listdir(directory) if directory.is_dir() else []
        return Manifest(is_shared=any(not name.startswith(".") for name in names))
    try:
        return _deserialize_manifest(json.loads(path.read_bytes()))
    except ValueError, TypeError, KeyError, AttributeError:
        raise ColorcatError(
            f"{path} is corrupt or from a newer colorcat; choose another directory, or delete it"
        ) from None


def write_manifest(directory: Path, manifest: Manifest) -> None:
    """Write `manifest` to `directory` atomically. If any entry is a copy, sources become tokens."""
    entries, clustering = manifest.entries, manifest.clustering
    has_copies = not all(entry.is_link for entry in entries)
    token_by_source = _create_source_tokens(entry.source for entry in entries) if has_copies else {}
    manifest_json = {
        "format": _FORMAT_VERSION,
        "shared": manifest.is_shared,
        "folders": manifest.subdirectories,
        "grouping": clustering and _serialize_clustering(clustering),
        "entries": [
            _serialize_fields(entry, _ENTRY_FIELD_BY_KEY)
            | {"source": token_by_source.get(entry.source, entry.source)}
            | ({"moved": True} if entry.is_moved else {})
            for entry in entries
        ],
    }
    write_atomically(directory / MANIFEST_FILENAME, json.dumps(manifest_json).encode())


def _deserialize_manifest(manifest_json: Any) -> Manifest:
    if manifest_json["format"] != _FORMAT_VERSION:
        raise ValueError(f"unknown manifest format {manifest_json['format']!r}")
    entries = [
        Entry(**_deserialize_fields(entry, _ENTRY_FIELD_BY_KEY), is_moved=entry.get("moved", False))
        for entry in manifest_json["entries"]
    ]
    location_by_token = _resolve_source_tokens(entry.source for entry in entries)
    for entry in entries:
        entry.source = location_by_token.get(entry.source, entry.source)
    manifest = Manifest(manifest_json["shared"], entries, manifest_json["folders"])
    paths = [path for entry in entries for path in (entry.actual_path, entry.planned_path)]
    if manifest_json["grouping"]:
        manifest.clustering = _deserialize_clustering(manifest_json["grouping"])
        paths += [cluster.directory for cluster in manifest.clustering.clusters.values()]
    for path in paths + manifest.subdirectories:
        drive, leading_separator, _ = os.path.splitroot(path)
        if drive or leading_separator or (".." in path and _PARENT_COMPONENT_PATTERN.search(path)):
            raise ValueError(f"{path} is outside the export directory")
    return manifest


def _serialize_clustering(clustering: Clustering) -> dict[str, Any]:
    clusters_json = {
        name: _serialize_fields(cluster, _CLUSTER_FIELD_BY_KEY)
        for name, cluster in clustering.clusters.items()
    }
    return _serialize_fields(clustering, _CLUSTERING_FIELD_BY_KEY) | {"groups": clusters_json}


def _deserialize_clustering(clustering_json: Any) -> Clustering:
    clusters = {
        name: SavedCluster(**_deserialize_fields(cluster_json, _CLUSTER_FIELD_BY_KEY))
        for name, cluster_json in clustering_json["groups"].items()
    }
    parameters = _deserialize_fields(clustering_json, _CLUSTERING_FIELD_BY_KEY)
    return Clustering(**parameters, clusters=clusters)


def _serialize_fields(instance: object, field_by_key: dict[str, str]) -> dict[str, Any]:
    return {key: getattr(instance, field_name) for key, field_name in field_by_key.items()}


def _deserialize_fields(json_object: Any, field_by_key: dict[str, str]) -> dict[str, Any]:
    """Return the values of `json_object` by the names in `field_by_key`, with arrays as tuples."""
    return {
        field_name: tuple(value) if type(value := json_object[key]) is list else value
        for key, field_name in field_by_key.items()
    }


def _create_source_tokens(sources: Iterable[str]) -> dict[str, str]:
    """Map each of `sources` that is not already a token to its stored token, or to a new one."""
    token_by_location = {
        source: _TOKEN_PREFIX + secrets.token_hex(12)
        for source in sources
        if not source.startswith(_TOKEN_PREFIX)
    }
    with open_state_database() as database:
        database.execute("BEGIN IMMEDIATE")
        for location, new_token in token_by_location.items():
            (token_by_location[location],) = database.execute(
                "INSERT INTO sources VALUES (?, ?)"
                " ON CONFLICT (location) DO UPDATE SET token = token RETURNING token",
                (new_token, os.fsencode(location)),
            ).fetchone()
        database.execute("COMMIT")
    return token_by_location


def _resolve_source_tokens(sources: Iterable[str]) -> dict[str, str]:
    """Map each known token in `sources` to its location.

    An unknown token, as on another machine, counts as a missing original, whose copy is kept.
    """
    location_by_token = {}
    if tokens := [source for source in sources if source.startswith(_TOKEN_PREFIX)]:
        with open_state_database() as database:
            database.execute("BEGIN")
            for token in tokens:
                query = "SELECT location FROM sources WHERE token = ?"
                if row := database.execute(query, [token]).fetchone():
                    location_by_token[token] = os.fsdecode(row[0])
    return location_by_token
