"""Find the matching lines of one file, in bounded memory, as UTF-8 and as UTF-16."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, compress, takewhile

from pakfs.formats.blocks import Data
from pakfs.support.text import CONTROLS, as_text
from pakfs.tools.grep.excerpts import Hit, Picker, Showing, matches_alone, near_matches, strings_around
from pakfs.tools.grep.pattern import Pattern

PIECE_BYTES = 1 << 20
LONGEST_LINE = 4 << 20  # bytes; a longer line is searched in parts that overlap
LONGEST_MATCH = 64 << 10  # bytes that a match in such a line may span
_CONTEXT = 256  # characters before a part, for look-behind, and around a match in an excerpt
_CONTEXT_BYTES = 8 * _CONTEXT
_HEAD_BYTES = 4096  # how much of a file decides its encoding
_CUT = "[...]"
_NOT_PLAIN = re.compile(f"{CONTROLS.pattern}|\ufffd")
_Pieces = Iterable[tuple[bytes, bool]]
_Lines = Iterator[tuple[int, str, bool]]  # the number, the text, and whether it matches


def search_file(
    pattern: Pattern, pieces: Iterable[Data], size: int, showing: Showing
) -> Iterator[Hit] | None:
    """Return the matching lines; None, which is quicker, for a small file that plainly has none."""
    if size > PIECE_BYTES:
        return _search(pattern, _even_pieces(pieces), showing)
    data = b"".join(pieces)
    haystack = pattern.haystack(data)
    if (
        pattern.may_match(haystack, "utf-8")
        or pattern.may_match(haystack, "utf-16-le")
        or (json.detect_encoding(data).startswith("utf-16") and pattern.may_match(haystack, "utf-16-be"))
    ):
        return _search(pattern, [(data, True)], showing)
    return None


def _even_pieces(pieces: Iterable[Data]) -> Iterator[tuple[bytes, bool]]:
    """Yield pieces of even size whatever the block size is, each with whether it is the last."""
    waiting = bytearray()
    for piece in pieces:
        waiting += piece
        while len(waiting) > PIECE_BYTES:
            yield bytes(memoryview(waiting)[:PIECE_BYTES]), False
            del waiting[:PIECE_BYTES]
    yield bytes(waiting), True


def _search(pattern: Pattern, pieces: _Pieces, showing: Showing) -> Iterator[Hit]:
    pieces = iter(pieces)
    first = next(pieces)
    own = _LineScanner(pattern, *_encoding_of(first[0][:_HEAD_BYTES]), showing)
    search = _search_bytes if own.encoding == "utf-8" else _search_utf16
    hits = search(pattern, own, chain([first], pieces), showing)
    yield from near_matches(hits, showing) if showing.before or showing.after else hits


def _encoding_of(head: bytes) -> tuple[str, int]:
    """Return an encoding that can start in mid-file, and the length of the byte order mark to skip."""
    encoding = json.detect_encoding(head)
    if not encoding.startswith("utf-16") or as_text(head) is None:
        return "utf-8", len(codecs.BOM_UTF8) * (encoding == "utf-8-sig")
    if encoding == "utf-16":
        return "utf-16-be" if head.startswith(codecs.BOM_UTF16_BE) else "utf-16-le", 2
    return encoding, 0


def _decode(data: bytes, encoding: str) -> str:
    """Decode, and keep the bytes that are not UTF-8, so that they print as they were."""
    return data.decode(encoding, "surrogateescape" if encoding == "utf-8" else "replace")


def _inner_reading(pattern: Pattern, encoding: str, skip: int, showing: Showing) -> "_LineScanner":
    """Return a scanner for strings inside other data, which have no line numbers or context."""
    plain = Showing(only_matching=showing.only_matching)
    return _LineScanner(pattern, encoding, skip, plain, strings_around if showing.strings else None)


def _search_utf16(pattern: Pattern, own: "_LineScanner", pieces: _Pieces, showing: Showing) -> Iterator[Hit]:
    """Search a file that starts like UTF-16. If that finds nothing, try it as binary data."""
    # Misread text is noise, in which only plain ASCII strings are no accident.
    forms = [("utf-8", 0), ("utf-16-le", 1)] if pattern.is_ascii and pattern.has_strings else []
    others = [_inner_reading(pattern, encoding, skip, showing) for encoding, skip in forms]
    fallback = None
    for piece, last in pieces:
        for number, line, matches in own.feed(piece, last):
            if matches:
                others, fallback = [], None
            if matches and showing.strings and "\0" in line and not showing.only_matching:
                yield from (Hit(number, text, True) for text in strings_around(line, pattern.spans(line)))
            else:
                yield Hit(number, line, "\0" in line, matches)
        fallback = fallback or next((hit for reading in others for hit in reading.feed(piece, last)), None)
    if fallback:
        yield Hit(0, fallback[1], binary=True)


def _search_bytes(pattern: Pattern, own: "_LineScanner", pieces: _Pieces, showing: Showing) -> Iterator[Hit]:
    embedded: list[_LineScanner] = []  # UTF-16 strings inside other data, at even and at odd offsets
    utf8 = codecs.getincrementaldecoder("utf-8")("replace")
    binary = False
    before = b""
    for piece, last in pieces:
        binary = binary or b"\0" in piece
        for number, line, matches in own.feed(piece, last):
            yield Hit(number, line, binary or "\0" in line, matches)
        if not embedded:
            # Plain text is passed over: read as UTF-16, it looks like Chinese. ASCII in UTF-16 has zeros.
            if binary or (not pattern.is_ascii and _NOT_PLAIN.search(utf8.decode(piece, last))):
                embedded = [_inner_reading(pattern, "utf-16-le", skip, showing) for skip in (0, 1)]
                piece = before + piece
            before = piece[-LONGEST_MATCH:]
        for reading in embedded:
            for _, line, _ in reading.feed(piece, last):
                yield Hit(0, line, binary=True)


class _LineScanner:
    """A file's bytes, from some offset on, taken as lines in one encoding."""

    def __init__(
        self, pattern: Pattern, encoding: str, skip: int, showing: Showing, pick: Picker | None = None
    ) -> None:
        self._pattern = pattern
        self.encoding = encoding
        self._skip = skip
        self._numbered = showing.numbered
        self._context = max(showing.before, showing.after)
        self._pick = matches_alone if showing.only_matching else pick
        self._newline = "\n".encode(encoding)
        self._rest = b""  # the unfinished line, or the end of it
        self._number = 1
        self._line_is_cut = False
        self._line_is_done = False  # whether the cut line's excerpt has been given
        self._resume = 0  # where the search goes on in the next part of a cut line

    def feed(self, piece: bytes, last: bool) -> _Lines:
        """Yield the matching lines, and at least those lines of context that may lie near one."""
        data, self._skip = self._rest + piece[self._skip :], 0
        end = len(data) if last else self._end_of_lines(data)
        if end:
            yield from self._whole_lines(data[:end], last)
            self._line_is_cut = self._line_is_done = False
            self._resume = 0
        self._rest = data[end:]
        if len(self._rest) > LONGEST_LINE:
            kept = self._tail(LONGEST_MATCH + _CONTEXT_BYTES)
            if not self._line_is_done and self._may_match(self._rest):
                text = _decode(self._rest, self.encoding)
                # A match that starts in the overlap is left to the next part, which sees what follows it.
                overlap = len(_decode(self._tail(LONGEST_MATCH), self.encoding))
                yield from self._part_of_line(text, len(text) - overlap)
                self._resume -= len(text) - len(_decode(kept, self.encoding))
            else:
                self._resume = _CONTEXT
            self._rest = kept
            self._line_is_cut = True

    def _tail(self, size: int) -> bytes:
        return self._rest[(len(self._rest) - size) & ~1 :]

    def _end_of_lines(self, data: bytes) -> int:
        width = len(self._newline)
        position = data.rfind(self._newline)
        while position > 0 and position % width:
            position = data.rfind(self._newline, 0, position + 1)
        return position + width if position >= 0 else 0

    def _may_match(self, data: bytes) -> bool:
        return self._pattern.may_match(self._pattern.haystack(data), self.encoding)

    def _whole_lines(self, data: bytes, last: bool) -> _Lines:
        may_match = self._may_match(data)
        if not (may_match or self._context):
            if self._numbered and not last:
                self._number += (
                    data.count(b"\n")
                    if self.encoding == "utf-8"
                    else _decode(data, self.encoding).count("\n")
                )
            return
        lines = _decode(data, self.encoding).split("\n")
        if not lines[-1]:
            lines.pop()
        if self._line_is_cut:
            yield from self._end_of_cut_line(lines.pop(0))
        numbered = enumerate(lines, self._number)
        self._number += len(lines)
        # Line by line, so that no pattern sees past a line's end; the loop itself runs in C.
        matching = map(self._pattern.search, lines)
        if not self._context:
            for number, line in compress(numbered, matching):
                yield from self._picked(number, line) if self._pick else [(number, line, True)]
        elif may_match or len(lines) <= 2 * self._context:
            for (number, line), matches in zip(numbered, matching, strict=True):
                yield from self._picked(number, line) if matches else [(number, line, False)]
        else:  # only its ends can be near a match
            for index in chain(range(self._context), range(len(lines) - self._context, len(lines))):
                yield self._number - len(lines) + index, lines[index], False

    def _end_of_cut_line(self, text: str) -> _Lines:
        if not self._line_is_done:
            yield from self._part_of_line(text, len(text))
        if self._context and not self._line_is_done:
            yield self._number, _CUT, False
        self._number += 1

    def _picked(self, number: int, line: str) -> _Lines:
        for text in self._pick(line, self._pattern.spans(line)) if self._pick else [line]:
            yield number, text, True

    def _part_of_line(self, text: str, latest_start: int) -> _Lines:
        spans = takewhile(lambda span: span[0] <= latest_start, self._pattern.spans(text, self._resume))
        self._resume = latest_start + 1
        if self._pick:
            if taken := list(spans):
                self._resume = max(self._resume, taken[-1][1])
            yield from ((self._number, part, True) for part in self._pick(text, taken))
        elif span := next(spans, None):
            self._line_is_done = True
            start, stop = max(0, span[0] - _CONTEXT), min(span[1], span[0] + _CONTEXT) + _CONTEXT
            before = _CUT if start or self._line_is_cut else ""
            yield self._number, before + text[start:stop] + (_CUT if stop < len(text) else ""), True
