"""Adding and removing a sidecar's color keywords without changing the user's keywords.

A sidecar stores a record of the additions, since a user's "blue" is indistinguishable from
colorcat's. Each update first reverts the previous update, so stale keywords do not accumulate.
"""

from collections.abc import Callable, Sequence
from itertools import chain

from xxhash import xxh3_64_hexdigest

from colorcat.enums import ColorClass, Mood
from colorcat.xmp.packet import Packet
from colorcat.xmp.properties import (
    DARKTABLE_NAMESPACE,
    EDITOR_NAMESPACES,
    KEYWORD_FIELDS,
    SEPARATOR_BY_FIELD,
    SUBJECT,
    TAGS_LIST,
    Property,
)

PARENT_KEYWORD = "colorcat"

# The record lists what colorcat added, as KEY=VALUE items:
#   word=KEYWORD     a flat keyword that was added
#   list=NAME        a list that was created
#   NAME=DIGEST      the user's keywords that were copied into the list NAME
#   sidecar=DIGEST   the initial content of a sidecar that colorcat created
# The record has digests instead of keywords because exported images may include the record.
_RECORD = Property(PARENT_KEYWORD, "urn:colorcat:xmp/1.0/", "added", "Bag")
_COLOR_KEYWORDS = frozenset(chain(ColorClass, Mood))

type KeywordPath = tuple[str, ...]  # a keyword's ancestors, then the keyword


def update_keywords(
    sidecar_bytes: bytes | None, keywords: Sequence[str], read_embedded: Callable[[], Packet]
) -> bytes | None:
    """Return a sidecar in which colorcat's keywords are `keywords`.

    Args:
        sidecar_bytes: The current sidecar, or None if there is none.
        keywords: The color keywords. If empty, colorcat's additions are removed.
        read_embedded: Returns the image's embedded metadata. Called only if needed.

    Returns:
        The new content, `sidecar_bytes` if no keyword changes, or None if no sidecar should exist.

    Raises:
        XmpError: `sidecar_bytes` is not XMP that is safe to edit.
    """
    packet = None if sidecar_bytes is None else Packet(sidecar_bytes)
    original_keywords = _get_keyword_sets(packet)
    if packet and _revert_changes(packet):
        packet = None
    if keywords:
        packet = _add_keywords(packet, keywords, read_embedded)
    if packet is None:
        return None
    return sidecar_bytes if _get_keyword_sets(packet) == original_keywords else packet.to_bytes()


def has_record(sidecar_bytes: bytes) -> bool:
    """Return True if `sidecar_bytes` contains the record's namespace. The XML is not parsed."""
    return _RECORD.namespace.encode() in sidecar_bytes


def is_generated(sidecar_bytes: bytes) -> bool:
    """Return True if `sidecar_bytes` was created by colorcat and not edited by another program."""
    return has_record(sidecar_bytes) and _revert_changes(Packet(sidecar_bytes))


def _get_keyword_sets(packet: Packet | None) -> list[set[str]]:
    fields = (*KEYWORD_FIELDS, _RECORD)
    return [{*packet.get_items(field)} - {PARENT_KEYWORD} for field in fields] if packet else []


def _add_keywords(
    packet: Packet | None, keywords: Sequence[str], read_embedded: Callable[[], Packet]
) -> Packet:
    if packet is None:
        source_packet = packet = read_embedded()
        record = [f"sidecar={packet.compute_digest()}"]
    else:
        source_packet = (
            packet
            if packet.get_namespaces() & EDITOR_NAMESPACES
            else _overlay_keywords(read_embedded(), packet)
        )
        record = []
    copies_by_field = _select_keywords_to_copy(packet, source_packet)
    existing_keywords = {
        keyword.casefold() for keyword in packet.get_items(SUBJECT) + copies_by_field[SUBJECT]
    }
    # darktable and Lightroom will add the parent as a flat keyword, which must be removed too.
    record += [
        f"word={keyword}"
        for keyword in (*keywords, PARENT_KEYWORD)
        if keyword not in existing_keywords
    ]
    for field, copied_keywords in copies_by_field.items():
        record += [] if packet.has_property(field) else [f"list={field.name}"]
        record += [f"{field.name}={_hash_items(copied_keywords)}"] if copied_keywords else []
        if field == SUBJECT:
            added_keywords = [keyword for keyword in keywords if keyword not in existing_keywords]
        else:
            added_keywords = [
                PARENT_KEYWORD + SEPARATOR_BY_FIELD[field] + keyword for keyword in keywords
            ]
        packet.append_items(field, copied_keywords + added_keywords)
    packet.append_items(_RECORD, record)
    return packet


def _overlay_keywords(embedded_packet: Packet, sidecar: Packet) -> Packet:
    """Overwrite each keyword list of `embedded_packet` that `sidecar` defines.

    Programs that read sidecars apply the same precedence. Return `embedded_packet`.
    """
    for field in filter(sidecar.has_property, KEYWORD_FIELDS):
        embedded_packet.delete_property(field)
        embedded_packet.append_items(field, sidecar.get_items(field))
    return embedded_packet


def _select_keywords_to_copy(packet: Packet, source_packet: Packet) -> dict[Property, list[str]]:
    """Return the keywords to copy from `source_packet`, by the field of `packet` to extend.

    Programs read only the first non-empty list, so an empty list must receive every keyword.
    """
    paths = _list_keyword_paths(source_packet)
    user_keywords = {SUBJECT: source_packet.get_items(SUBJECT) or [path[-1] for path in paths]}
    user_keywords |= {
        field: list(map(separator.join, paths)) for field, separator in SEPARATOR_BY_FIELD.items()
    }
    copies_by_field = {
        field: [] if packet.get_items(field) else list(dict.fromkeys(items))
        for field, items in user_keywords.items()
    }
    for field, separator in SEPARATOR_BY_FIELD.items():
        # A separator has no escape: "AC/DC" would become two levels. Programs use the next list.
        is_ambiguous = any(separator in keyword for path in paths for keyword in path)
        # darktable would put this list in its exports, including private keywords.
        is_exported = field == TAGS_LIST and DARKTABLE_NAMESPACE in packet.get_namespaces()
        if copies_by_field[field] and (is_ambiguous or is_exported):
            del copies_by_field[field]
    return copies_by_field


def _list_keyword_paths(packet: Packet) -> list[KeywordPath]:
    """List the keyword paths in `packet`, omitting flat keywords that are components of a path."""
    paths = _list_hierarchical_paths(packet)
    components = set(chain.from_iterable(paths))
    return paths + [
        (keyword,) for keyword in packet.get_items(SUBJECT) if keyword not in components
    ]


def _list_hierarchical_paths(packet: Packet) -> list[KeywordPath]:
    paths = (
        tuple(item.split(separator))
        for field, separator in SEPARATOR_BY_FIELD.items()
        for item in packet.get_items(field)
    )
    return list(dict.fromkeys(paths))


def _revert_changes(packet: Packet) -> bool:
    """Remove colorcat's additions from `packet`.

    Return True if colorcat created `packet` and no other program has edited the content.
    """
    record = packet.get_items(_RECORD)
    packet.delete_property(_RECORD)
    for field in SEPARATOR_BY_FIELD:
        packet.discard_items(field, filter(_is_color_path, packet.get_items(field)))
        _remove_copied_keywords(packet, field, record)
    # A keyword that now appears in another hierarchy was later assigned by the user.
    user_keywords = set(chain.from_iterable(_list_hierarchical_paths(packet)))
    packet.discard_items(
        SUBJECT,
        (keyword for keyword in _get_record_values(record, "word") if keyword not in user_keywords),
    )
    _remove_copied_keywords(packet, SUBJECT, record)
    return any(
        digest == packet.compute_digest() for digest in _get_record_values(record, "sidecar")
    )


def _remove_copied_keywords(packet: Packet, field: Property, record: list[str]) -> None:
    """Remove the keywords copied into `field` of `packet`, if `record` shows no later edit.

    Delete `field` if the list is empty and was created by colorcat.
    """
    if f"{field.name}={_hash_items(packet.get_items(field))}" in record:
        packet.discard_items(field, packet.get_items(field))
    if f"list={field.name}" in record and not packet.get_items(field):
        packet.delete_property(field)


def _hash_items(items: list[str]) -> str:
    return xxh3_64_hexdigest("\n".join(sorted(items)).encode())


def _get_record_values(record: list[str], key: str) -> list[str]:
    return [item.removeprefix(f"{key}=") for item in record if item.startswith(f"{key}=")]


def _is_color_path(item: str) -> bool:
    """Return True if `item` is a color keyword under PARENT_KEYWORD."""
    parent, _, keyword = item.replace("/", "|").partition("|")
    return parent == PARENT_KEYWORD and keyword in _COLOR_KEYWORDS
