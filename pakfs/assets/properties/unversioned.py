"""Unversioned properties: a header (`FUnversionedHeader`) that says which slots of a schema follow."""

from collections.abc import Iterator

from pakfs.assets.mappings import PropertyType
from pakfs.assets.properties.cursor import DecodeError, Json
from pakfs.assets.properties.problems import checked, suggestion
from pakfs.assets.properties.serializer import Cursor, Editor, Serializer, Stored, is_undecoded
from pakfs.assets.values.comparing import same
from pakfs.unreal.binary import U16

_OTHER_VERSION = "the mappings are of another version of the game, so some values may be wrong"
_MASKED = -1  # as the start of a stored value
_NO_BITS: Iterator[str] = iter(())
_MOST = 0x7F  # slots that a fragment skips, and values that it has
_HAS_ZEROS, _IS_LAST, _COUNT_SHIFT = 0x80, 0x100, 9
_u16 = U16.unpack_from


class Unversioned(Serializer):
    def __init__(self, type_: PropertyType) -> None:
        self.type = type_

    def read(self, cursor: Cursor, stored: dict[str, Stored] | None = None) -> Json:
        start = cursor.position
        runs, mask = _read_header(cursor)
        if not runs:
            # With no values the header still counts the slots, and no schema is needed to show that.
            known = cursor.schemas.slot_count(self.type)
            if known is not None and cursor.data[start : cursor.position] != _pack_header({}, known):
                cursor.doubt = _OTHER_VERSION
            return {}
        slots = cursor.schemas.slots(self.type)
        if runs[-1][1] > len(slots):
            raise DecodeError(f"{self.type.name} has more properties than its schema")
        values = {}
        cursor.enter()
        for first, end, has_zeros in runs:
            for key, serializer in slots[first:end]:
                if not key:
                    raise DecodeError(f"{self.type.name} has a property that its schema lacks")
                start = cursor.position
                if has_zeros and next(mask) == "1":
                    values[key] = serializer.zero(cursor)
                    start = _MASKED
                else:
                    values[key] = serializer.read(cursor)
                if stored is not None:
                    stored[key] = Stored(serializer, start, cursor.position, values[key])
        cursor.leave(len(values))
        return values

    def zero(self, cursor: Cursor) -> Json:
        cursor.enter()
        values = {key: serializer.zero(cursor) for key, serializer in cursor.schemas.slots(self.type) if key}
        cursor.leave(len(cursor.schemas.slots(self.type)))
        return values

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        checked(new, dict)
        stored: dict[str, Stored] = {}
        if old:
            self.read(editor.reread(old), stored)
            if not new and not stored and editor.cursor.schemas.slot_count(self.type) is None:
                return editor.bytes_of(old)
        slots = editor.cursor.schemas.slots(self.type)
        numbers = editor.cursor.schemas.slot_numbers(self.type)
        new = editor.respell(new, numbers)
        for key in new:
            if key not in numbers:
                editor.problem(f"{self.type.name} has no such property{suggestion(key, numbers)}", key)
        masks: dict[int, bool] = {}
        pieces = []
        for number in sorted(numbers[key] for key in new if key in numbers):
            key, serializer = slots[number]
            was = stored.get(key)
            zero = was if was and was.start == _MASKED else None
            if zero and is_undecoded(new[key]):  # the view is from a run that could decode less
                new = {**new, key: editor.normalized.setdefault((*editor.place, key), zero.value)}
            # The mappings do not say which types may be masked, so only what was masked stays so.
            masks[number] = zero is not None and same(zero.value, new[key])
            if not masks[number]:
                data = editor.write(serializer, new[key], None if zero else was, key)
                # It may be the zero in another spelling, such as an enum's.
                shown = editor.as_shown(new[key], key)
                masks[number] = zero is not None and same(zero.value, shown)
                pieces.append(b"" if masks[number] else data)
        return _pack_header(masks, len(slots)) + b"".join(pieces)


def _read_header(cursor: Cursor) -> tuple[list[tuple[int, int, int]], Iterator[str]]:
    """Return the runs of slots as (first, end, has zeros), and the mask's bits."""
    data, position = cursor.data, cursor.position
    runs = []
    slot = bits = fragment = 0
    while not fragment & _IS_LAST:
        (fragment,) = _u16(data, position)
        position += 2
        slot += fragment & _MOST
        if count := fragment >> _COUNT_SHIFT:
            runs.append((slot, slot + count, fragment & _HAS_ZEROS))
            slot += count
            bits += count if fragment & _HAS_ZEROS else 0
        elif (fragment != _MOST and not fragment & _IS_LAST) or position > cursor.end:
            # The engine writes no such fragment. Zeros here are what a wrong schema left over.
            raise DecodeError("a header of properties is malformed")
    cursor.position = position
    if not bits:
        return runs, _NO_BITS
    return runs, reversed(f"{int.from_bytes(cursor.take(_mask_size(bits)), 'little'):0{bits}b}")


def _mask_size(bits: int) -> int:
    return (bits + 7) // 8 if bits <= 16 else (bits + 31) // 32 * 4


def _pack_header(masks: dict[int, bool], slot_count: int) -> bytes:
    """Return the header as the engine writes it, given for each slot with a value whether it is masked."""
    if not masks:
        return U16.pack(min(slot_count, _MOST) | _IS_LAST)
    runs: list[list[int]] = []
    for slot in masks:
        if runs and runs[-1][-1] == slot - 1 and len(runs[-1]) < _MOST:
            runs[-1].append(slot)
        else:
            runs.append([slot])
    fragments: list[int] = []
    bits: list[bool] = []
    end = 0
    for run in runs:
        skip, end = run[0] - end, run[-1] + 1
        while skip > _MOST:
            fragments.append(_MOST)
            skip -= _MOST
        has_zeros = any(masks[slot] for slot in run)
        fragments.append(skip | _HAS_ZEROS * has_zeros | len(run) << _COUNT_SHIFT)
        bits += [masks[slot] for slot in run] if has_zeros else []
    fragments[-1] |= _IS_LAST
    mask = sum(bit << position for position, bit in enumerate(bits))
    return b"".join(map(U16.pack, fragments)) + mask.to_bytes(_mask_size(len(bits)), "little")
