"""The table of bulk data that packages have from 5.2 on."""

from typing import NamedTuple

_NOT_INLINE = 0x101  # after the last export, or in another file


class BulkEntry(NamedTuple):
    """`FBulkDataMapEntry` in a Zen package, `FObjectDataResource` in a legacy one."""

    offset: int  # in the side file; for an inline payload, from the start of the export that owns it
    duplicate_offset: int
    size: int  # as stored
    flags: int
    cooked_index: int = 0  # n names the side file `.00n.ubulk`

    @property
    def inline(self) -> bool:
        return not self.flags & _NOT_INLINE
