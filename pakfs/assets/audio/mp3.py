"""Take the frames out of a user's MP3 file, and head them with their number.

libsndfile stops without a word at the length that a file states or, if it states none, at a guess from the
first frame's bit rate. That can be a quarter of the sound. Its decoder also prints what it dislikes in tags.
"""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from pakfs.assets.source import EditError

# Layer III with a stated bit rate. libsndfile gets any other MPEG audio as it is.
_HEADER = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xef].", re.DOTALL)
_ID3 = re.compile(rb"ID3[\x02-\x04]..([\0-\x7f]{4})", re.DOTALL)
_HEADER_OR_ID3 = re.compile(_HEADER.pattern + b"|" + _ID3.pattern, re.DOTALL)
_OTHER_TAGS = (b"TAG", b"APETAGEX", b"LYRICS")
_RATES = (44_100, 48_000, 32_000, 0)  # of MPEG 1; MPEG 2 has half of each, and 2.5 a quarter
_KILOBITS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_LATER_KILOBITS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_LEAST_RUN = 3  # of frames, which other data does not form by chance
_SUMMARY = struct.Struct(">4sIII")  # Xing or Info, which fields follow, the frames, the bytes
_FRAMES_AND_BYTES = 3


class _Frame(NamedTuple):
    start: int
    end: int
    rate: int
    is_mono: bool

    @property
    def is_mpeg1(self) -> bool:
        return self.rate in _RATES

    @property
    def seconds(self) -> float:
        return (1152 if self.is_mpeg1 else 576) / self.rate

    @property
    def summary_at(self) -> int:
        """Where a first frame has its summary: after the header and the side information."""
        return ((36, 21) if self.is_mpeg1 else (21, 13))[self.is_mono]


def after_id3(data: bytes, at: int = 0) -> int:
    """Return where the ID3 tags that start at a position end."""
    while tag := _ID3.match(data, at):
        at = tag.end() + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[1])))
    return at


def counted(data: bytes) -> bytes:
    """Return an MP3 that has only frames and states their number; other data as it is. Raises `EditError`."""
    frames = list(_frames(data))
    if not frames:
        return data
    first = frames[0]
    summary = bytearray(data[first.start : first.end])
    name, fields, stated, _ = _SUMMARY.unpack_from(summary + bytes(64), first.summary_at)
    if name in (b"Xing", b"Info") and fields & _FRAMES_AND_BYTES == _FRAMES_AND_BYTES:
        if stated > len(frames):
            raise EditError(f"it is cut short after {len(frames) * first.seconds:.1f} seconds; copy it again")
        del frames[0]  # it is kept, as it also tells how much silence the encoder added
    else:
        name, fields, summary = b"Xing", _FRAMES_AND_BYTES, _silent_frame(summary)
    body = b"".join(data[frame.start : frame.end] for frame in frames)
    stated_now = _SUMMARY.pack(name, fields, len(frames), len(summary) + len(body))
    summary[first.summary_at : first.summary_at + _SUMMARY.size] = stated_now
    return bytes(summary) + body


def _silent_frame(model: bytearray) -> bytearray:
    """Return a frame with a model's rate and channels, no checksum, and the highest bit rate, for room."""
    header = bytes([model[0], model[1] | 1, model[2] & 0x0F | 0xE0, model[3]])
    return bytearray(header.ljust(next(_run(header, 0)).end, b"\0"))


def _frames(data: bytes) -> Iterator[_Frame]:
    """Yield the whole frames. Anything may come before and after them, and tags between: files get joined."""
    last, count, at = None, 0, 0
    while found := _HEADER_OR_ID3.search(data, at):
        run = [frame for frame in _run(data, found.start()) if frame.end <= len(data)]
        if len(run) < _LEAST_RUN:
            at = max(found.start() + 1, after_id3(data, found.start()))
            continue
        if last and not (after_id3(data, last.end) > last.end or data.startswith(_OTHER_TAGS, last.end)):
            raise EditError(f"it is damaged after {count * last.seconds:.1f} seconds; export it again")
        if len({(frame.rate, frame.is_mono) for frame in (*run, last or run[0])}) > 1:
            raise EditError("its parts differ in their rate or channels; export it again as one sound")
        yield from run
        last, count, at = run[-1], count + len(run), run[-1].end


def _run(data: bytes, at: int) -> Iterator[_Frame]:
    """Yield the frames that follow each other from a position. The last may pass the end."""
    while header := _HEADER.match(data, at):
        _, version, rates, mode = header[0]
        halvings = (2, 0, 1, 0)[version >> 3 & 3]
        if not (rate := _RATES[rates >> 2 & 3] >> halvings):
            return
        bits = 72_000 * _LATER_KILOBITS[rates >> 4] if halvings else 144_000 * _KILOBITS[rates >> 4]
        start, at = at, at + bits // rate + (rates >> 1 & 1)
        yield _Frame(start, at, rate, is_mono=mode >> 6 == 3)
