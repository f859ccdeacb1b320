"""Enums, which are stored as a name or as a number, and shown as a name either way."""

import functools
import operator
from collections.abc import Sequence

from pakfs.assets.mappings import PropertyType
from pakfs.assets.properties.cursor import Json
from pakfs.assets.properties.problems import BadValueError, expected, show
from pakfs.assets.properties.scalars import Integer, Scalar
from pakfs.assets.properties.serializer import Cursor, Editor, Labels, Stored


class Enum(Scalar):
    def __init__(self, type_: PropertyType) -> None:
        self.type = type_

    def zero(self, cursor: Cursor) -> Json:
        return cursor.schemas.labels(self.type).unique.get(0, 0)


def _members(new: Json, what: str) -> list[str]:
    """Split `A | B`, as an enum of flags is shown, into its members."""
    if not isinstance(new, str):
        raise expected(what, new)
    return [member.strip() for member in new.split("|")]


def _labels_of(labels: dict[int, str], number: int) -> list[str]:
    """Return the member that has a value, or else the flags that add up to it, if any do."""
    if number in labels:
        return [labels[number]]
    flags = sorted(flag for flag in labels if flag > 0 and flag.bit_count() == 1 and flag & number)
    # Only an enum of flags has a gap at 3. Any other would give two unrelated members.
    return [labels[flag] for flag in flags] if sum(flags) == number and 3 not in labels else []


def _values_named(labels: dict[int, str], name: str) -> list[int]:
    spelled = name.lower()
    return sorted(
        value
        for value, label in labels.items()
        if spelled in (label.lower(), label.lower().rpartition("::")[2])
    )


def _some(members: Sequence[object]) -> str:
    return ", ".join(map(str, members[:8])) + ", ..." * (len(members) > 8)


def _value(enum: PropertyType, all_labels: Labels, new: str) -> int:
    """Find a member by its label, with or without the enum's name in front."""
    if shared := _values_named(all_labels.shared, new):
        raise BadValueError(
            f"the mappings call {len(shared)} members {show(new)}; give the number of one: {_some(shared)}"
        )
    labels = all_labels.unique
    if values := _values_named(labels, new):
        return values[0]
    members = [labels.get(value, value) for value in sorted(labels | all_labels.shared)]
    hint = f"it has {_some(members)}" if members else "give its number, since its members are not known"
    raise BadValueError(f"{enum.name} has no member {show(new)}; {hint}")


class NumberedEnum(Enum):
    """An enum that is stored as a number: a property of an unversioned struct."""

    def __init__(self, type_: PropertyType, number: Integer) -> None:
        super().__init__(type_)
        self._number = number

    def read(self, cursor: Cursor) -> Json:
        value = self._number.read(cursor)
        return cursor.schemas.labels(self.type).unique.get(value, value)

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        labels = editor.cursor.schemas.labels(self.type)
        value = new
        if old and (old.value, new) in labels.shared.items():  # unedited, in a view of an earlier release
            value = old.value
        elif type(new) not in (int, float):
            members = _members(new, f"a member of {self.type.name}")
            value = functools.reduce(operator.or_, (_value(self.type, labels, member) for member in members))
        if isinstance(new, str) and labels.unique and editor.cursor.schemas.guesses_values(self.type):
            editor.warn(f"the mappings lack the values of enums, so {show(new)} is taken to be {value}")
        data = self._number.write(editor, value, None)
        editor.will_show(labels.unique.get(value, value))
        return data


class NamedEnum(Enum):
    """An enum that is stored as a name: a tagged property, or an element of any container."""

    read = staticmethod(Cursor.name)  # type: ignore[assignment]

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        schemas = editor.cursor.schemas
        was = old.value.partition(" | ")[0] if old else ""
        enum = self.type if self.type.name else PropertyType("Enum", was.rpartition("::")[0])
        members = []
        if type(new) is int and enum.name and not schemas.guesses_values(enum):
            members = _labels_of(schemas.labels(enum).unique, new)
        members = members or _members(new, "the name of an enum's member")
        # A stored `None` says nothing about how the members are spelled, unless it is one of them.
        model = was if was not in ("", "None") or members == [f"{enum.name}::{was}"] else members[0]
        name = " | ".join(self._spelled(editor, member, model) for member in members)
        editor.will_show(name)
        return editor.bytes_of(old) if old and name == old.value else editor.name(name)

    def _spelled(self, editor: Editor, member: str, model: str) -> str:
        """Spell a member like `model`, since only some enums put their own name in front."""
        schemas = editor.cursor.schemas
        prefix, separator, _ = model.rpartition("::")
        enum = self.type if self.type.name else PropertyType("Enum", prefix)
        labels = schemas.labels(enum) if enum.name else Labels({}, {})
        stem, _, number = member.rpartition("_")
        is_known = any(labels) and not (number.isdigit() and _values_named(labels.shared, stem))
        if is_known:
            member = labels.unique[_value(enum, labels, member)]
        elif not member or member.rpartition("::")[0].lower() not in ("", prefix.lower(), enum.name.lower()):
            raise expected(f"a member of {prefix or enum.name or 'the enum'}", member)
        name = prefix + separator + member.rpartition("::")[2]
        if not is_known and name not in editor.cursor.package.names:
            editor.warn(f"{show(name)} was not checked against its enum; --mappings would allow that")
        return name
