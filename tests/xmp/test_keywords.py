import subprocess
from xml.etree.ElementTree import canonicalize

import pytest

from colorcat.xmp.keywords import update_keywords
from colorcat.xmp.packet import Packet, XmpError
from colorcat.xmp.properties import HIERARCHY, TAGS_LIST
from tests.support.xmp import (
    ADOBE,
    DARKTABLE,
    EXIFTOOL,
    SAMPLE_SIDECARS,
    read_with_exiftool,
    read_with_exiv2,
    requires_xmp_tools,
    run_exiftool,
)

KEYWORDS = ["blue", "warm"]
RATING_ONLY = ADOBE.replace(b"camera-raw-settings", b"other")


def apply_keywords(sidecar_bytes, keywords=KEYWORDS, embedded_xmp=None):
    return update_keywords(
        sidecar_bytes, keywords, lambda: Packet(embedded_xmp) if embedded_xmp else Packet()
    )


def canonicalize_xml(sidecar_bytes):
    return canonicalize(sidecar_bytes, with_comments=True)


@pytest.fixture
def write_sidecar(tmp_path):
    def write_file(sidecar_bytes):
        (tmp_path / "a.xmp").write_bytes(sidecar_bytes)
        return tmp_path / "a.xmp"

    return write_file


@requires_xmp_tools
@pytest.mark.parametrize(
    ("sidecar", "flat_keywords", "nested_keywords"),
    [
        (DARKTABLE, ["blue", "places", "Zürich", "warm"], ["blue", "places|Zürich"]),
        (ADOBE, KEYWORDS, []),
        (EXIFTOOL, ["Blue", "dog", "warm"], ["Blue", "dog"]),
    ],
    ids=SAMPLE_SIDECARS,
)
def test_update_keywords_preserves_user_keywords_and_other_properties(
    write_sidecar, sidecar, flat_keywords, nested_keywords
):
    old_tags = read_with_exiftool(write_sidecar(sidecar)), read_with_exiv2(write_sidecar(sidecar))
    new_tags = (
        read_with_exiftool(path := write_sidecar(apply_keywords(sidecar))),
        read_with_exiv2(path),
    )
    nested_keywords = [*nested_keywords, "colorcat|blue", "colorcat|warm"]
    slash_separated_keywords = [item.replace("|", "/") for item in nested_keywords]

    del new_tags[0]["Added"], new_tags[1]["Xmp.colorcat.added"]
    expected = {
        ("Subject", "Xmp.dc.subject"): flat_keywords,
        ("HierarchicalSubject", "Xmp.lr.hierarchicalSubject"): nested_keywords,
    }
    if sidecar is not DARKTABLE:  # darktable would export a copy of the user's keywords.
        expected["TagsList", "Xmp.digiKam.TagsList"] = slash_separated_keywords
    assert new_tags[0] == old_tags[0] | {tag: items for (tag, _), items in expected.items()}
    assert new_tags[1] == old_tags[1] | {
        key: ", ".join(items) for (_, key), items in expected.items()
    }


def test_update_keywords_removes_parent_added_by_darktable():
    rewritten_sidecar = apply_keywords(DARKTABLE).replace(
        b"<rdf:li>warm", b"<rdf:li>colorcat</rdf:li><rdf:li>warm"
    )

    assert apply_keywords(rewritten_sidecar) is rewritten_sidecar
    assert canonicalize_xml(apply_keywords(rewritten_sidecar, [])) == canonicalize_xml(DARKTABLE)


@pytest.mark.parametrize(
    "sidecar", [*SAMPLE_SIDECARS.values(), RATING_ONLY], ids=[*SAMPLE_SIDECARS, "rating"]
)
def test_update_keywords_is_idempotent_and_reversible(sidecar):
    tagged_sidecar = apply_keywords(sidecar, embedded_xmp=DARKTABLE)

    assert apply_keywords(tagged_sidecar, embedded_xmp=DARKTABLE) is tagged_sidecar
    assert canonicalize_xml(apply_keywords(tagged_sidecar, ["red"], DARKTABLE)) == canonicalize_xml(
        apply_keywords(sidecar, ["red"], DARKTABLE)
    )
    assert canonicalize_xml(apply_keywords(tagged_sidecar, [])) == canonicalize_xml(sidecar)
    assert apply_keywords(sidecar, []) is sidecar


def test_update_keywords_copies_embedded_keywords_unless_sidecar_is_from_editor():
    assert "places|Zürich".encode() in apply_keywords(RATING_ONLY, embedded_xmp=DARKTABLE)
    assert "places|Zürich".encode() in apply_keywords(EXIFTOOL, embedded_xmp=DARKTABLE)
    assert b"places" not in apply_keywords(ADOBE, embedded_xmp=DARKTABLE)


@pytest.mark.parametrize("embedded_xmp", [None, EXIFTOOL])
def test_update_keywords_deletes_generated_sidecar_unless_edited(embedded_xmp):
    generated_sidecar = apply_keywords(None, embedded_xmp=embedded_xmp)
    assert apply_keywords(generated_sidecar, embedded_xmp=embedded_xmp) is generated_sidecar
    assert apply_keywords(generated_sidecar, []) is None

    edited_sidecar = generated_sidecar.replace(
        b"<rdf:li>warm", b"<rdf:li>mine</rdf:li><rdf:li>warm"
    )
    assert b"mine" in apply_keywords(edited_sidecar, [])
    assert b"warm" not in apply_keywords(edited_sidecar, [])


@requires_xmp_tools
def test_update_keywords_reverts_after_external_rewrite(write_sidecar):
    path = write_sidecar(apply_keywords(ADOBE))
    run_exiftool("-overwrite_original", "-XMP:Subject+=cat", "-HierarchicalSubject+=sea|blue", path)
    subprocess.run(["exiv2", "-M", "set Xmp.xmp.Rating 2", path], check=True)

    reverted_xmp = read_with_exiftool(write_sidecar(apply_keywords(path.read_bytes(), [])))
    assert (reverted_xmp["Subject"], reverted_xmp["HierarchicalSubject"]) == (
        ["blue", "cat"],
        ["sea|blue"],
    )
    assert (reverted_xmp["Rating"], reverted_xmp["Exposure2012"]) == (2, "+0.35")
    assert not reverted_xmp.keys() & {"TagsList", "Added"}


def test_update_keywords_removes_only_color_paths_without_record():
    sidecar_without_record = apply_keywords(ADOBE).replace(b"urn:colorcat", b"urn:other")
    edited_sidecar = sidecar_without_record.replace(
        b"<rdf:li>colorcat|warm", b"<rdf:li>colorcat|best</rdf:li><rdf:li>x"
    )

    reverted_xmp = apply_keywords(edited_sidecar, [])
    assert b"<rdf:li>blue<" in reverted_xmp
    assert b"<rdf:li>colorcat|best<" in reverted_xmp
    assert b"<rdf:li>colorcat|blue<" not in reverted_xmp


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "iso-8859-1"])
def test_update_keywords_reads_other_encodings(encoding):
    declared_encoding = encoding.removesuffix("-sig")
    sidecar_bytes = DARKTABLE.decode().replace("UTF-8", declared_encoding).encode(encoding)

    assert canonicalize_xml(apply_keywords(sidecar_bytes)) == canonicalize_xml(
        apply_keywords(DARKTABLE)
    )


@pytest.mark.parametrize(
    "sidecar_bytes",
    [
        b"",
        DARKTABLE[:-40],
        b"<html/>",
        b'<!DOCTYPE x [<!ENTITY e "text">]>' + ADOBE,
        EXIFTOOL.replace(b"<rdf:Bag><rdf:li>Blue</rdf:li><rdf:li>dog</rdf:li></rdf:Bag>", b"dog"),
    ],
    ids=["empty", "truncated", "other XML", "entities", "no list"],
)
def test_update_keywords_rejects_unsafe_sidecar(sidecar_bytes):
    with pytest.raises(XmpError):
        apply_keywords(sidecar_bytes)


@pytest.mark.parametrize(
    ("keyword", "used_field", "omitted_field"),
    [("AC/DC", HIERARCHY, TAGS_LIST), ("either|or", TAGS_LIST, HIERARCHY)],
)
def test_update_keywords_omits_list_that_would_split_keyword(keyword, used_field, omitted_field):
    original_sidecar = EXIFTOOL.replace(b"dog", keyword.encode())

    packet = Packet(tagged_sidecar := apply_keywords(original_sidecar))
    assert keyword in packet.get_items(used_field)
    assert not packet.has_property(omitted_field)
    assert canonicalize_xml(apply_keywords(tagged_sidecar, [])) == canonicalize_xml(
        original_sidecar
    )
