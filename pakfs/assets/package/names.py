"""A package's name map, its legacy form, and the names (`FName`) that point into it."""

import struct
from collections.abc import Iterable, Sequence

from pakfs.assets.package.limits import MAX_EXPORT_NAME_TEXT, check_count, damaged
from pakfs.assets.source import EditError
from pakfs.unreal.binary import I32, Reader, narrow_text, pack_string, wide_text
from pakfs.unreal.hashes import legacy_name_hashes
from pakfs.unreal.name_batch import MAX_NAME_LENGTH, name_too_long, split_number

NAME = struct.Struct("<ii")  # as export data stores one: a position and a number
POSITION_BITS = 0x3FFF_FFFF  # of an `FMappedName`
_LONGEST_STORABLE = 1023  # the engine's own limit, in UTF-16 units
_MOST_SEARCHED = 1 << 27  # bytes


def name_text(names: Sequence[str], position: int, number: int) -> str:
    if not 0 <= position < len(names):
        raise damaged(f"refers to name {position} of {len(names)}")
    return f"{names[position]}_{number - 1}" if number else names[position]


def check_export_names(names: Sequence[str], positions: Sequence[int]) -> None:
    if len(positions) * MAX_NAME_LENGTH > MAX_EXPORT_NAME_TEXT:
        total = sum(len(name_text(names, position & POSITION_BITS, 0)) for position in positions)
        if total > MAX_EXPORT_NAME_TEXT:
            raise damaged(f"has export names past the limit of {MAX_EXPORT_NAME_TEXT} characters in all")


class NameMapBuilder:
    """A name map in which no text moves, so that every position in it stays right."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = list(texts)
        self.highest_given = -1  # of the positions that `add` had to look up
        self._positions = {text: position for position, text in reversed(list(enumerate(self.texts)))}

    def add(self, name: str, stored: tuple[int, int] | None = None) -> tuple[int, int]:
        """Return a name's position and number: `stored` if they spell it, as a text can be there twice."""
        text, number = split_number(name)
        position = stored[0] & POSITION_BITS if stored else len(self.texts)
        if stored and position < len(self.texts) and name_text(self.texts, position, stored[1]) == name:
            return stored
        position = self._positions.get(text, len(self.texts))
        if position == len(self.texts):
            self.texts.append(_storable(text))
            self._positions[text] = position
        self.highest_given = max(self.highest_given, position)
        return position, number

    def replace(self, position: int, text: str) -> None:
        """Change a text, and so every name that uses it."""
        if self._positions.get(self.texts[position]) == position:
            del self._positions[self.texts[position]]
        self.texts[position] = _storable(text)
        self._positions.setdefault(text, position)


def _storable(text: str) -> str:
    if len(text.encode("utf-16-le", "surrogatepass")) > 2 * _LONGEST_STORABLE:
        cause = f"is longer than the engine's {_LONGEST_STORABLE} characters"
        raise EditError(f"the name {text[:40]!r}... {cause}; shorten it")
    return text


def may_use_names(positions: range, data: bytes, before: bytes) -> bool:
    """Tell whether an edit of export data may have brought in one of these names. It errs towards yes."""
    if data == before:
        return False
    if 0 in positions or len(positions) * (len(data) + len(before)) > _MOST_SEARCHED:
        return True
    return any(_count_uses(stored, data) > _count_uses(stored, before) for stored in map(I32.pack, positions))


def _count_uses(position: bytes, data: bytes) -> int:
    """Count where a position is followed by a number that a name could have."""
    count, at = 0, data.find(position)
    while at >= 0:
        count += data.startswith(b"\0\0", at + 6)
        at = data.find(position, at + 1)
    return count


def read_legacy_names(reader: Reader, count: int) -> list[str]:
    check_count(count, "names")
    data, at, length_at = reader.data, reader.position, I32.unpack_from
    names = []
    for _ in range(count):
        if at + 8 > len(data):
            raise reader.malformed()
        (length,) = length_at(data, at)
        if not -MAX_NAME_LENGTH <= length <= MAX_NAME_LENGTH:
            raise name_too_long(reader)
        at += 4
        if length >= 0:
            names.append(narrow_text(data[at : at + length - 1]))
            at += length + 4
        elif at - 2 * length <= len(data):
            names.append(wide_text(data[at : at - 2 * length - 2]))
            at += 4 - 2 * length
        else:
            raise reader.malformed()
    reader.skip(at - reader.position)
    return names


def pack_legacy_names(texts: Iterable[str]) -> bytes:
    return b"".join(pack_string(text) + legacy_name_hashes(text) for text in texts)
