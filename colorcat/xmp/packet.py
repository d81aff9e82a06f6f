"""Editing the lists of an XMP packet while preserving all other content."""

import re
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from itertools import chain

from lxml import etree
from xxhash import xxh3_64_hexdigest

from colorcat.imaging.metadata import create_xmp_parser
from colorcat.xmp.properties import Property

type Element = etree._Element

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_LIST_TAGS = (_RDF + "Bag", _RDF + "Seq")
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_INVALID_CHARACTER_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff\ufffe\uffff]")
_EMPTY_PACKET = b"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about=""/>
 </rdf:RDF>
</x:xmpmeta>
"""


class XmpError(Exception):
    """Raised for data that is not XMP or is not safe to edit."""


class Packet:
    """An XMP document.

    Args:
        packet_bytes: Serialized XMP. The default is an empty packet.
        lenient: Whether to recover what is parsable from malformed XML.

    Raises:
        XmpError: `packet_bytes` is malformed, has no RDF element or declares a DTD.
    """

    def __init__(self, packet_bytes: bytes = _EMPTY_PACKET, *, lenient: bool = False) -> None:
        try:
            root_element = etree.fromstring(packet_bytes, create_xmp_parser(recover=lenient))
        except etree.XMLSyntaxError as error:
            raise XmpError(f"not well-formed XML (line {error.lineno or 1})") from None
        rdf = None if root_element is None else next(root_element.iter(_RDF + "RDF"), None)
        if rdf is None or root_element.getroottree().docinfo.internalDTD is not None:
            raise XmpError("not XMP")
        self._tree, self._rdf = root_element.getroottree(), rdf
        self._has_declaration = packet_bytes.lstrip(b"\xef\xbb\xbf").startswith(b"<?xml ")

    def to_bytes(self) -> bytes:
        """Serialize the packet as UTF-8. An XML declaration is written only if one was parsed."""
        declaration = b'<?xml version="1.0" encoding="UTF-8"?>\n' if self._has_declaration else b""
        return declaration + etree.tostring(self._tree, encoding="utf-8") + b"\n"

    def compute_digest(self) -> str:
        """Return a hex digest of the packet's tags, attributes and text, ignoring indentation."""
        nodes = (node for node in self._tree.iter() if isinstance(node.tag, str))
        node_values = [
            (node.tag, sorted(node.items()), (node.text or "").strip()) for node in nodes
        ]
        return xxh3_64_hexdigest(ascii(node_values).encode())

    def get_namespaces(self) -> set[str]:
        """Return the namespaces that are declared for the top-level properties."""
        return {uri for element in self._iter_descriptions() for uri in element.nsmap.values()}

    def has_property(self, field: Property) -> bool:
        """Return True if `field` exists as an element or a non-empty attribute."""
        return bool(self._find_elements(field)) or any(self._iter_attribute_values(field))

    def get_items(self, field: Property) -> list[str]:
        """Return the non-blank items of `field`: one for a scalar, none if `field` is absent."""
        texts = chain(
            self._iter_attribute_values(field),
            *(element.itertext("{*}*") for element in self._find_elements(field)),
        )
        return [text.strip() for text in texts if text.strip()]

    def append_items(self, field: Property, items: Iterable[str]) -> None:
        """Append `items` to the list `field`, creating the list if necessary."""
        if items := list(items):
            array = self._ensure_array(field)
            for item in items:
                _add_child(array, _RDF + "li").text = item

    def discard_items(self, field: Property, items: Iterable[str]) -> None:
        """Remove the last occurrence of each of `items` from the list `field`."""
        for item in items:
            entries = (
                entry
                for element in self._find_elements(field)
                for entry in element.iter(_RDF + "li")
            )
            if matches := [entry for entry in entries if (entry.text or "").strip() == item]:
                _remove_element(matches[-1])

    def delete_property(self, field: Property) -> None:
        """Remove every element of `field`."""
        for element in self._find_elements(field):
            _remove_element(element)

    def set_default(self, field: Property, values: Iterable[str]) -> None:
        """Set `field` to the non-blank `values`, unless `field` exists or all values are blank.

        A Bag or Seq stores every value. Any other property stores only the first value.
        """
        texts = list(
            filter(None, (_INVALID_CHARACTER_PATTERN.sub("", value).strip() for value in values))
        )
        if not texts or self.has_property(field):
            return
        if field.array_type in ("Bag", "Seq"):
            self.append_items(field, texts)
            return
        element = _add_child(self._ensure_description(), field.tag, {field.prefix: field.namespace})
        if field.array_type == "Alt":
            element = _add_child(_add_child(element, _RDF + "Alt"), _RDF + "li")
            element.set(_XML_LANG, "x-default")
        element.text = texts[0]

    def copy_missing_from(self, source: Packet, accepts_tag: Callable[[str], bool]) -> None:
        """Copy each absent, non-empty property from `source` if `accepts_tag(tag)` is True."""
        existing_tags = {element.tag for element in self._iter_properties()}
        for element in source._iter_properties():
            if (
                element.tag not in existing_tags
                and accepts_tag(str(element.tag))
                and _is_copyable(element)
            ):
                existing_tags.add(element.tag)
                _append_indented(self._ensure_description(), deepcopy(element))

    def _iter_properties(self) -> Iterator[Element]:
        """Yield each top-level property. An attribute is converted to a detached element."""
        for description in self._iter_descriptions():
            yield from description.iterchildren("{*}*")
            prefix_by_namespace = {
                namespace: prefix for prefix, namespace in description.nsmap.items()
            }
            for tag, value in description.items():
                if (namespace := tag[1:].rpartition("}")[0]) in prefix_by_namespace:
                    detached_element = etree.Element(
                        tag, nsmap={prefix_by_namespace[namespace]: namespace}
                    )
                    detached_element.text = value
                    yield detached_element

    def _find_elements(self, field: Property) -> list[Element]:
        tag = field.tag
        return [
            element for description in self._rdf for element in description if element.tag == tag
        ]

    def _iter_attribute_values(self, field: Property) -> Iterator[str]:
        return (description.get(field.tag, "") for description in self._iter_descriptions())

    def _iter_descriptions(self) -> Iterator[Element]:
        return self._rdf.iterchildren("{*}*")

    def _ensure_description(self) -> Element:
        description = next(self._iter_descriptions(), None)
        if description is None:
            description = _add_child(self._rdf, _RDF + "Description")
            description.set(_RDF + "about", "")
        return description

    def _ensure_array(self, field: Property) -> Element:
        if not self.has_property(field):
            _add_child(self._ensure_description(), field.tag, {field.prefix: field.namespace})
        for element in self._find_elements(field):
            if (array := next(element.iter(_LIST_TAGS), None)) is not None:
                return array
            if not len(element) and not (element.text or "").strip():
                return _add_child(element, f"{_RDF}{field.array_type}")
        raise XmpError(f"{field.prefix}:{field.name} is not a list")


def _is_copyable(element: Element) -> bool:
    """Return True if `element` is non-empty and well-formed. Lenient parsing can violate both."""
    try:
        reparsed_element = etree.fromstring(
            etree.tostring(element, with_tail=False), create_xmp_parser()
        )
    except etree.XMLSyntaxError:
        return False
    return bool(reparsed_element.xpath("normalize-space() or .//@*[name() != 'xml:lang']"))


def _add_child(parent: Element, tag: str, namespaces: dict[str, str] | None = None) -> Element:
    return _append_indented(parent, parent.makeelement(tag, nsmap=namespaces))


def _append_indented(parent: Element, child: Element) -> Element:
    """Append `child` to `parent` on a new line, indented one space per level. Return `child`."""
    indent = "\n" + " " * len(list(parent.iterancestors()))
    if len(parent):
        child.tail, parent[-1].tail = parent[-1].tail, indent + " "
    else:
        child.tail, parent.text = indent, indent + " "
    parent.append(child)
    return child


def _remove_element(element: Element) -> None:
    parent, previous_sibling = element.getparent(), element.getprevious()
    assert parent is not None
    if previous_sibling is None:
        parent.text = element.tail
    else:
        previous_sibling.tail = element.tail
    parent.remove(element)
