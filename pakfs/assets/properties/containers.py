"""Arrays, sets, maps, optionals, and lists that are shown as objects."""

import itertools
from collections.abc import Sequence

from pakfs.assets.properties.cursor import Json
from pakfs.assets.properties.problems import checked, show
from pakfs.assets.properties.serializer import Cursor, Editor, Serializer, Stored
from pakfs.assets.values.comparing import fingerprint
from pakfs.assets.values.elements import nearest_elements
from pakfs.unreal.binary import I32


class Array(Serializer):
    """`TArray`."""

    zero_type = list

    def __init__(self, element: Serializer) -> None:
        self.element = element

    def _count(self, cursor: Cursor) -> int:
        """Read what comes before the elements, and return their number."""
        return cursor.count()

    def read(self, cursor: Cursor) -> Json:
        count = self._count(cursor)
        if not count:
            return []
        cursor.enter()
        elements = self.element.read_many(cursor, count)
        cursor.leave(count)
        return elements

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        checked(new, list)
        stored: list[Stored] = []
        if old:
            cursor = editor.reread(old)
            stored = [self.element.stored(cursor) for _ in range(self._count(cursor))]
        olds = [element.value for element in stored]
        origins = range(len(new)) if editor.rebuild else nearest_elements(olds, new)
        problems = len(editor.problems)
        elements = [
            editor.write(self.element, value, None if origin is None else stored[origin], position)
            for position, (value, origin) in enumerate(zip(new, origins, strict=True))
        ]
        if not editor.rebuild and len(editor.problems) == problems:
            self._check(editor, [editor.as_shown(value, at) for at, value in enumerate(new)], olds)
        return I32.pack(len(new)) + b"".join(elements)

    def _check(self, editor: Editor, news: list[Json], olds: Sequence[Json]) -> None:
        self.element.check_many(editor, news)


class Set(Array):
    """`TSet`, and `TMap` as a set of pairs. The keys to remove from the inherited value are not shown."""

    def __init__(self, element: Serializer, key: Serializer) -> None:
        super().__init__(element)
        self._removed = Array(key)
        self._is_map = element is not key

    def _count(self, cursor: Cursor) -> int:
        self._removed.read(cursor)
        return cursor.count()

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        removed = editor.bytes_of(self._removed.stored(editor.reread(old))) if old else bytes(4)
        return removed + super().write(editor, new, old)

    def _check(self, editor: Editor, news: list[Json], olds: Sequence[Json]) -> None:
        # A key with members that are not stored can look like another, so repeats that were there may stay.
        stored = sorted(fingerprint(old["Key"] if self._is_map else old).lower() for old in olds)
        allowed = {key for key, following in itertools.pairwise(stored) if key == following}
        seen: dict[str, int] = {}
        for position, element in enumerate(news):
            shown = editor.as_shown(element["Key"], position, "Key") if self._is_map else element
            key = fingerprint(shown).lower()
            if seen.setdefault(key, position) != position and key not in allowed:
                what = f"the key {show(element['Key'])}" if self._is_map else show(element)
                editor.problem(f"repeats {what} of element {seen[key]}", position)


class Optional(Serializer):
    """`TOptional`."""

    def __init__(self, inner: Serializer) -> None:
        self._inner = inner

    def read(self, cursor: Cursor) -> Json:
        if not cursor.b32():
            return None
        cursor.enter()
        value = self._inner.read(cursor)
        cursor.leave(0)
        return value

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        stored = self._inner.stored(editor.cursor) if old and editor.reread(old).b32() else None
        if new is None and not (stored and stored.value is None):  # it may be set to a null reference
            return I32.pack(0)
        return I32.pack(1) + editor.write(self._inner, new, stored)


class Dictionary(Serializer):
    """A list of pairs that is shown as an object, such as a table's rows.

    Programs sort an object's keys, so their order is no edit: new ones go to the end.
    """

    zero_type = dict

    def __init__(
        self, key: Serializer, value: Serializer, after_count: bytes = b"", ignores_case: bool = True
    ) -> None:
        self._key = key
        self._value = value
        self._after_count = after_count
        self._ignores_case = ignores_case

    def _count(self, cursor: Cursor) -> int:
        count = cursor.count()
        cursor.take(len(self._after_count))
        return count

    def read(self, cursor: Cursor) -> Json:
        count, read_key, read_value = self._count(cursor), self._key.read, self._value.read
        cursor.enter()
        pairs = {read_key(cursor): read_value(cursor) for _ in range(count)}
        cursor.leave(count)
        return pairs

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        checked(new, dict)
        stored: dict[str, tuple[Stored | None, Stored | None]] = {}
        if old:
            cursor = editor.reread(old)
            for _ in range(self._count(cursor)):
                key = self._key.stored(cursor)
                stored[key.value] = key, self._value.stored(cursor)
        if self._ignores_case:
            editor.refuse_repeats(new, stored)
        pieces = [I32.pack(len(new)), self._after_count]
        for name in stored | new:
            if name in new:
                old_key, old_value = stored.get(name, (None, None))
                pieces.append(editor.write(self._key, name, old_key, name))
                pieces.append(editor.write(self._value, new[name], old_value, name))
        return b"".join(pieces)
