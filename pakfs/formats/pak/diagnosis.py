"""Say why a file has no footer or index that pakfs can read."""

import struct

from pakfs.formats.pak.footer import CORE, MAGIC, bytes_before_magic, bytes_from_magic
from pakfs.formats.pak.version import NEWEST, PakVersion
from pakfs.support.errors import CorruptError, NotAnArchiveError, PakError, UnsupportedError

HEAD_SIZE = 64
_COMPARE = "compare its size with the original's"
_RECORD_START = struct.Struct("<qqqB")
_PLAUSIBLE_VERSIONS = 64  # above this, the field holds a game's own value and not a later version
_PLAUSIBLE_SIZE = 1 << 40
_FOREIGN = (
    ((b"PK\x03\x04", b"PK\x05\x06"), "a zip archive; unzip it and look for a pak inside"),
    ((b"Rar!\x1a\x07",), "a RAR archive; unpack it and look for a pak inside"),
    ((b"7z\xbc\xaf\x27\x1c",), "a 7-Zip archive; unpack it and look for a pak inside"),
    ((b"PACK",), "a Quake pak, which only shares the extension"),
    ((b"LSPK",), "a Larian pak, which only shares the extension"),
    ((b"\x04\0\0\0", b"\x05\0\0\0"), "a Chromium resource pak, which only shares the extension"),
)


class ForeignFileError(NotAnArchiveError):
    """The file is of another known format."""


def foreign_format(head: bytes, tail: bytes) -> str | None:
    """Describe the file if it is of another known format. A pak inside a zip does not make that a pak."""
    for magics, description in _FOREIGN:
        if head.startswith(magics) or (b"LSPK" in magics and tail.endswith(magics)):
            return description if MAGIC not in tail or " archive;" in description else None
    return None


def is_cut_in_footer(number: int, distance: int) -> bool:
    """Tell whether a version of this number needs more bytes from the magic on than there are."""
    return any(distance < bytes_from_magic(version) for version in PakVersion if version.number == number)


def cut_in_footer() -> CorruptError:
    return CorruptError(f"the pak is cut short inside its footer; {_COMPARE}")


def unknown_layout(number: int, hashed: bool) -> UnsupportedError:
    state = "matches its hash but" if hashed else "has no hash and"
    return _too_new(number) or own_layout(f"the index {state} fits no pak version")


def own_layout(sign: str) -> UnsupportedError:
    return UnsupportedError(f"{sign}: the game has its own layout; it needs a tool made for this game")


def _too_new(number: int) -> UnsupportedError | None:
    if not NEWEST.number < number <= _PLAUSIBLE_VERSIONS:
        return None
    return UnsupportedError(
        f"pak version {number} is newer than {NEWEST.number}, the newest that pakfs knows; update pakfs"
    )


def diagnose(head: bytes, tail: bytes, size: int) -> PakError:
    """Return the error for a file that has no stock footer."""
    if not size:
        return NotAnArchiveError(f"not an Unreal pak: the file is empty; {_COMPARE}")
    if head.startswith(b"version https://git-lfs"):
        return UnsupportedError("not an Unreal pak: it is a Git LFS pointer; run `git lfs pull`")
    if description := foreign_format(head, tail):
        return ForeignFileError(f"not an Unreal pak: it is {description}")
    if MAGIC in tail:
        return _explain_magic(tail, size)
    if _has_footer_with_other_magic(tail, size):
        return _non_standard("its magic number is changed")
    if starts_like_a_pak(head):
        return CorruptError(
            "the pak starts like one but has no footer: it is cut short, or the game scrambles its footers;"
            f" {_COMPARE}"
        )
    return NotAnArchiveError("not an Unreal pak: it has no pak footer; name a .pak, a .utoc or a folder")


def _explain_magic(tail: bytes, size: int) -> PakError:
    at = tail.rfind(MAGIC)
    distance = len(tail) - at
    if distance < CORE.size:
        return cut_in_footer()
    _, number, offset, index_size, _ = CORE.unpack_from(tail, at)
    if too_new := _too_new(number):
        return too_new
    expected = [bytes_from_magic(version) for version in PakVersion if version.number == number]
    if not expected:
        return _non_standard(f"its version field holds {number}")
    if distance in expected:
        return CorruptError(
            "the index lies outside the file: the pak is cut short or damaged, or the game has its own"
            f" layout; {_COMPARE}"
        )
    if distance < max(expected) and 0 <= offset < offset + index_size < size:
        return cut_in_footer()
    return _non_standard(f"the magic of version {number} lies {distance} bytes from the end")


def _has_footer_with_other_magic(tail: bytes, size: int) -> bool:
    for version in PakVersion:
        distance = bytes_from_magic(version)
        if distance <= len(tail):
            _, number, offset, index_size, _ = CORE.unpack_from(tail, len(tail) - distance)
            start = size - distance - bytes_before_magic(version)
            adjoins = offset + index_size == start or version >= PakVersion.SPLIT_INDEX
            if number == version.number and 0 <= offset < offset + index_size <= start and adjoins:
                return True
    return any(name.ljust(32, b"\0") in tail for name in (b"Zlib", b"Oodle"))


def starts_like_a_pak(head: bytes) -> bool:
    if head[4:7] == b"../":  # a pak with no file starts with its mount point
        return True
    offset, stored_size, size, method = _RECORD_START.unpack_from(head.ljust(_RECORD_START.size, b"\0"))
    plausible = 0 <= stored_size < _PLAUSIBLE_SIZE and 0 <= size < _PLAUSIBLE_SIZE and method < 0x40
    return offset == 0 and plausible and any(head[8:48])


def _non_standard(how: str) -> UnsupportedError:
    return UnsupportedError(
        f"an Unreal pak with a non-standard footer ({how}); it needs a tool made for this game"
    )
