"""From an entry's method number to a codec: by the footer's names, or up to version 7 by flags."""

from pakfs.formats.archive import STORED
from pakfs.formats.pak.footer import Footer
from pakfs.formats.pak.version import PakVersion

METHOD_BITS = {"Zlib": 1, "Gzip": 2, "Oodle": 4}  # `ECompressionFlags`; the lowest bit decides
HINT_BITS = 0x30  # for the compressor: favour memory, favour speed
_OODLE_MARK = 0x0C


def method_names(footer: Footer) -> dict[int, str]:
    """Return the numbers whose meaning is beyond doubt."""
    if footer.version >= PakVersion.METHOD_NAMES:
        return dict(enumerate((STORED, *footer.methods)))
    return {0: STORED, 1: "Zlib", 0x11: "Zlib", 0x21: "Zlib"}


def unknown_method(number: int) -> str:
    return f"method {number}"


def method_of_flags(flags: int) -> str | None:
    """Return the codec that the engine means by these flags."""
    return next((name for name, bit in METHOD_BITS.items() if flags & bit), None)


def can_start(method: str, block: bytes) -> bool:
    """Tell whether a block of this method can begin with these bytes."""
    if method == "Zlib":
        return block[0] & 0x0F == 8 and int.from_bytes(block[:2]) % 31 == 0
    if method == "Gzip":
        return block.startswith(b"\x1f\x8b")
    return method != "Oodle" or block[0] & 0x0F == _OODLE_MARK
