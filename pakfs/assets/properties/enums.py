"""Enums, which are stored as a name or as a number, and shown as a name either way."""

from pakfs.assets.mappings import PropertyType
from pakfs.assets.properties.codec import BadValueError, Json, Stored, expected, show
from pakfs.assets.properties.cursor import Cursor
from pakfs.assets.properties.editor import Editor
from pakfs.assets.properties.scalars import Integer, Scalar


class Enum(Scalar):
    def __init__(self, type_: PropertyType) -> None:
        self.type = type_

    def zero(self, cursor: Cursor) -> Json:
        return cursor.schemas.labels(self.type).get(0, 0)


def _value(enum: PropertyType, labels: dict[int, str], new: Json) -> int:
    """Find a member by its label, with or without the enum's name in front."""
    if not isinstance(new, str):
        raise expected(f"a member of {enum.name}", new)
    for value, label in labels.items():
        if new.lower() in (label.lower(), label.lower().rpartition("::")[2]):
            return value
    some = ", ".join(label for _, label in sorted(labels.items())[:8]) + ", ..." * (len(labels) > 8)
    hint = f"it has {some}" if labels else "give its number, since its members are not known"
    raise BadValueError(f"{enum.name} has no member {show(new)}; {hint}")


class NumberedEnum(Enum):
    """A property of an unversioned struct."""

    def __init__(self, type_: PropertyType, number: Integer) -> None:
        super().__init__(type_)
        self._number = number

    def read(self, cursor: Cursor) -> Json:
        value = self._number.read(cursor)
        return cursor.schemas.labels(self.type).get(value, value)

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        labels = editor.cursor.schemas.labels(self.type)
        value = new if type(new) in (int, float) else _value(self.type, labels, new)
        if isinstance(new, str) and labels and editor.cursor.schemas.guesses_values(self.type):
            editor.warn(f"the mappings lack the values of enums, so {show(new)} is taken to be {value}")
        data = self._number.write(editor, value, None)
        editor.will_show(labels.get(value, value))
        return data


class NamedEnum(Enum):
    """A tagged property, or an element of any container."""

    read = staticmethod(Cursor.name)  # type: ignore[assignment]

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        if not isinstance(new, str):
            raise expected("the name of an enum's member", new)
        model = old.value if old and old.value != "None" else new
        # An enum of flags stores all that are set, as `A | B`.
        members = (self._spelled(editor, one.strip(), model.partition(" | ")[0]) for one in new.split("|"))
        name = " | ".join(members)
        editor.will_show(name)
        return editor.name(name)

    def _spelled(self, editor: Editor, member: str, model: str) -> str:
        """Only some enums have their own name in front of their members'; `model` tells."""
        schemas = editor.cursor.schemas
        prefix, separator, _ = model.rpartition("::")
        enum = self.type if self.type.name else PropertyType("Enum", prefix)
        labels = schemas.labels(schemas.located(enum)) if enum.name else {}
        if labels:
            member = labels[_value(enum, labels, member)]
        elif not member or ("::" in member and not member.lower().startswith(f"{prefix}::".lower())):
            raise expected(f"a member of {prefix or enum.name or 'the enum'}", member)
        name = prefix + separator + member.rpartition("::")[2]
        if not labels and name not in schemas.package.names:
            editor.warn(f"{show(name)} was not checked against its enum; --mappings would allow that")
        return name
