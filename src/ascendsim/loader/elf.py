"""Reads sections and segments of 64-bit little-endian ELF images."""

import ctypes
import mmap
import struct

_MAGIC = b"\x7fELF\2\1"
_SECTION_TABLE_FIELDS = struct.Struct("<40xQ10xHHH")  # of the file header: e_shoff, e_shentsize, e_shnum, e_shstrndx
_SEGMENT_TABLE_FIELDS = struct.Struct("<32xQ16xH")  # of the file header: e_phoff, e_phnum
_SECTION_FIELDS = struct.Struct("<I20xQQ")  # sh_name, sh_offset, sh_size
# sh_size and sh_link of section 0, which hold e_shnum and e_shstrndx if those do not fit in 16 bits.
_EXTENDED_FIELDS = struct.Struct("<32xQI")
_SEGMENT_FIELDS = struct.Struct("<II8xQ16xQ8x")  # p_type, p_flags, p_vaddr, p_memsz
_SHN_XINDEX = 0xFFFF
_PT_LOAD = 1
_PF_W = 2


def read_section(image: bytes | mmap.mmap, name: str) -> bytes | None:
    """Return the contents of the section `name`, or None if `image` has none or is not an ELF file.

    A damaged image raises struct.error or IndexError.
    """
    if image[: len(_MAGIC)] != _MAGIC:
        return None
    table_offset, entry_size, section_count, names_index = _SECTION_TABLE_FIELDS.unpack_from(image)
    if table_offset == 0:
        return None
    extended_count, extended_names_index = _EXTENDED_FIELDS.unpack_from(image, table_offset)
    sections = [
        _SECTION_FIELDS.unpack_from(image, table_offset + index * entry_size)
        for index in range(section_count or extended_count)
    ]
    _, names_offset, _ = sections[extended_names_index if names_index == _SHN_XINDEX else names_index]
    encoded_name = name.encode() + b"\0"
    for name_offset, offset, size in sections:
        name_start = names_offset + name_offset
        if image[name_start : name_start + len(encoded_name)] == encoded_name:
            return image[offset : offset + size]
    return None


def get_read_only_size(base_address: int) -> int:
    """Return the distance from `base_address` to the end of the last read-only segment of the image loaded there."""
    header = ctypes.string_at(base_address, _SEGMENT_TABLE_FIELDS.size)
    table_offset, segment_count = _SEGMENT_TABLE_FIELDS.unpack(header)
    table = ctypes.string_at(base_address + table_offset, segment_count * _SEGMENT_FIELDS.size)
    ends: list[int] = [
        offset + size
        for segment_type, flags, offset, size in _SEGMENT_FIELDS.iter_unpack(table)
        if segment_type == _PT_LOAD and not flags & _PF_W
    ]
    return max(ends)
