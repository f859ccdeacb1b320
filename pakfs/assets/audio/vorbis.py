"""Fit an Ogg Vorbis file to the engine, without encoding it again."""

from pakfs.assets.audio import ogg
from pakfs.unreal.binary import U32

# The first chunk of a streamed sound has this size, and must hold all three header packets.
HEADERS_SIZE = 6144
_HEADER_PACKETS = 3
_NO_COMMENTS = b"\x03vorbis" + U32.pack(0) + U32.pack(0) + b"\x01"


def fitted(data: bytes) -> bytes | None:
    """Return the file, without its tags and cover art if they are too large; None if that does not do."""
    pages = ogg.read_pages(data)
    packets, count = _header_packets(pages)
    if len(packets) != _HEADER_PACKETS:  # audio shares a page with them
        return None
    if sum(page.size for page in pages[:count]) <= HEADERS_SIZE:
        return data[: sum(page.size for page in pages)]
    setup = packets[-1]
    second = ogg.Page(0, 0, ogg.lacing(len(_NO_COMMENTS)) + ogg.lacing(len(setup)), _NO_COMMENTS + setup)
    return (
        ogg.renumbered([pages[0], second, *pages[count:]])
        if pages[0].size + second.size <= HEADERS_SIZE
        else None
    )


def _header_packets(pages: list[ogg.Page]) -> tuple[list[bytes], int]:
    """Return the packets that begin on the pages of the headers, and the number of those pages."""
    packets, pending = [], bytearray()
    for count, page in enumerate(pages, 1):
        position = 0
        for size in page.segments:
            pending += page.body[position : position + size]
            position += size
            if size < ogg.SEGMENT_BYTES:
                packets.append(bytes(pending))
                pending.clear()
        if len(packets) >= _HEADER_PACKETS:
            return packets + [bytes(pending)] * bool(pending), count
    return packets, len(pages)
