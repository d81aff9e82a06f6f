"""Parsing of a HEIF file's items: images, thumbnails and metadata (ISO/IEC 23008-12)."""

import io
import struct
from dataclasses import dataclass, field

from colorcat.imaging.color_management.rgb_spaces import ColorProfile, create_cicp_space
from colorcat.imaging.containers import Box, find_box, iter_boxes
from colorcat.imaging.decoding import read_uint
from colorcat.imaging.pixels import Size

# The EXIF orientation, by the axis of a mirror (none, 0 or 1) and then by quarter turns.
_ORIENTATIONS_BY_MIRROR_AXIS = {None: (1, 8, 3, 6), 0: (4, 5, 2, 7), 1: (2, 7, 4, 5)}
_MONOCHROME, _FULL_RANGE = b"\xfc", 0x80  # in the boxes hvcC and nclx


@dataclass
class HeifItem:
    """One image, tile or metadata block, with its properties and its references to items."""

    item_id: int
    item_type: bytes  # such as hvc1, av01, grid or Exif
    # By box type. A colr box is keyed by its color type: nclx, prof or rICC.
    properties: dict[bytes, bytes] = field(default_factory=dict)
    extents: list[slice] = field(default_factory=list)
    references: dict[bytes, list[int]] = field(default_factory=dict)

    @property
    def coded_size(self) -> Size:
        return struct.unpack_from(">4xII", self.properties.get(b"ispe", bytes(12)))

    @property
    def size(self) -> Size:
        """The size after cropping and before rotation."""
        if b"clap" not in self.properties:
            return self.coded_size
        width, width_divisor, height, height_divisor = struct.unpack_from(
            ">4I", self.properties[b"clap"]
        )
        return round(width / width_divisor), round(height / height_divisor)

    @property
    def quarter_turns(self) -> int:
        """The counterclockwise rotation, in multiples of 90 degrees."""
        return self.properties.get(b"irot", b"\0")[0] & 3

    @property
    def orientation(self) -> int:
        """The EXIF orientation that equals the item's rotation and mirroring."""
        mirror_property = self.properties.get(b"imir")
        mirror_axis = mirror_property[0] & 1 if mirror_property else None
        return _ORIENTATIONS_BY_MIRROR_AXIS[mirror_axis][self.quarter_turns]

    @property
    def profile(self) -> ColorProfile:
        properties = self.properties
        if profile := properties.get(b"prof") or properties.get(b"rICC"):
            return profile
        if b"nclx" not in properties:
            return None
        primaries, transfer, flags = struct.unpack_from(">HH2xB", properties[b"nclx"])
        # libheif expands limited range only when it converts to RGB, so gray needs it here.
        is_gray_hevc = properties.get(b"hvcC", b"")[16:17] == _MONOCHROME
        is_limited_range = is_gray_hevc and not flags & _FULL_RANGE
        return create_cicp_space(primaries, transfer, limited_range=is_limited_range)


class HeifContainer:
    """The items of the HEIF file `file_bytes`. `primary` is None if it has no still image."""

    def __init__(self, file_bytes: bytes) -> None:
        self.file_bytes, self._file = file_bytes, io.BytesIO(file_bytes)
        meta_box = find_box(self._file, b"meta")
        child_boxes = iter_boxes(self._file, meta_box) if meta_box else ()
        self._meta_boxes = {box.box_type: box for box in child_boxes}
        self.items: dict[int, HeifItem] = {}
        self._thumbnail_reference_offsets: dict[int, int] = {}  # by item ID
        self.primary: HeifItem | None = None
        if {b"iinf", b"pitm", b"iloc", b"iprp"} <= self._meta_boxes.keys():
            self._read_item_types()
            self._read_properties()
            self._read_locations()
            self._read_references()
            primary_id = int.from_bytes(self._meta_boxes[b"pitm"].read(self._file)[4:])
            self.primary = self.items.get(primary_id)

    def read_content(self, item: HeifItem) -> bytes:
        return b"".join(self.file_bytes[extent] for extent in item.extents)

    def get_coded_items(self, item: HeifItem) -> list[HeifItem]:
        """Return the tiles from which `item` is derived, or `[item]` if `item` is coded itself."""
        coded_items = [item]
        for _ in range(2):  # A derived image may consist of grids.
            item_ids = (
                item_id
                for coded_item in coded_items
                for item_id in coded_item.references.get(b"dimg", [coded_item.item_id])
            )
            coded_items = [
                self.items[item_id] for item_id in dict.fromkeys(item_ids) if item_id in self.items
            ] or coded_items
        return coded_items

    def get_profile(self, item: HeifItem) -> ColorProfile:
        return item.profile or self.get_coded_items(item)[0].profile

    def find_referring_items(self, item: HeifItem, reference_type: bytes) -> list[HeifItem]:
        return [
            candidate
            for candidate in self.items.values()
            if item.item_id in candidate.references.get(reference_type, [])
        ]

    def promote_thumbnail(self, thumbnail: HeifItem) -> bytes:
        """Return a copy of the file's bytes in which `thumbnail` is the primary item."""
        patched_bytes, (_, start, end) = bytearray(self.file_bytes), self._meta_boxes[b"pitm"]
        patched_bytes[start + 4 : end] = thumbnail.item_id.to_bytes(end - start - 4)
        reference_offset = self._thumbnail_reference_offsets[thumbnail.item_id]
        patched_bytes[reference_offset - 4 : reference_offset] = b"free"
        return bytes(patched_bytes)

    def _read_uint(self, byte_count: int) -> int:
        return read_uint(self._file, byte_count)

    def _read_full_box_header(self, box: Box) -> tuple[int, int]:
        """Seek to `box`, and return its version and flags."""
        self._file.seek(box.start)
        return self._read_uint(1), self._read_uint(3)

    def _read_item_types(self) -> None:
        item_info_box = self._meta_boxes[b"iinf"]
        version, _ = self._read_full_box_header(item_info_box)
        entry_range = item_info_box._replace(start=item_info_box.start + (8 if version else 6))
        for box in iter_boxes(self._file, entry_range):
            version, _ = self._read_full_box_header(box)
            item_id = self._read_uint(4 if version > 2 else 2)
            self._read_uint(2)  # item_protection_index
            self.items[item_id] = HeifItem(item_id, self._file.read(4))

    def _read_properties(self) -> None:
        child_boxes = list(iter_boxes(self._file, self._meta_boxes[b"iprp"]))
        properties = [(b"", b"")]  # Property indices start at 1.
        for box in iter_boxes(self._file, child_boxes[0]):
            content = box.read(self._file)
            is_color = box.box_type == b"colr"
            properties.append((content[:4], content[4:]) if is_color else (box.box_type, content))
        for association_box in (box for box in child_boxes if box.box_type == b"ipma"):
            version, flags = self._read_full_box_header(association_box)
            index_size, index_mask = (2, 0x7FFF) if flags & 1 else (1, 0x7F)
            for _ in range(self._read_uint(4)):
                item = self._read_item_reference(4 if version else 2)
                for _ in range(self._read_uint(1)):
                    if (index := self._read_uint(index_size) & index_mask) < len(properties):
                        item.properties.update([properties[index]])

    def _read_locations(self) -> None:
        version, _ = self._read_full_box_header(self._meta_boxes[b"iloc"])
        offset_size, length_size = divmod(self._read_uint(1), 16)
        base_offset_size, index_size = divmod(self._read_uint(1), 16)
        id_size = 4 if version > 1 else 2
        for _ in range(self._read_uint(id_size)):
            item = self._read_item_reference(id_size)
            construction_method = self._read_uint(2 if version else 0)
            self._read_uint(2)  # data_reference_index
            base_offset = self._read_uint(base_offset_size)
            if construction_method & 1:
                base_offset += self._meta_boxes[b"idat"].start
            extent_count = self._read_uint(2)
            for _ in range(extent_count if length_size else min(extent_count, 1)):
                self._read_uint(index_size if version else 0)
                start = base_offset + self._read_uint(offset_size)
                length = self._read_uint(length_size)
                end = start + length if length else len(self.file_bytes)
                item.extents.append(slice(start, end))

    def _read_references(self) -> None:
        if reference_box := self._meta_boxes.get(b"iref"):
            id_size = 4 if self._read_full_box_header(reference_box)[0] else 2
            entry_range = reference_box._replace(start=reference_box.start + 4)
            for box in iter_boxes(self._file, entry_range):
                item, id_count = self._read_item_reference(id_size), self._read_uint(2)
                item.references[box.box_type] = [self._read_uint(id_size) for _ in range(id_count)]
                if box.box_type == b"thmb":
                    self._thumbnail_reference_offsets[item.item_id] = box.start

    def _read_item_reference(self, id_size: int) -> HeifItem:
        item_id = self._read_uint(id_size)
        return self.items.get(item_id) or HeifItem(item_id, b"")
