"""Enums, which are stored as a name or as a number, and shown as a name either way."""

from pakfs.assets.mappings import PropertyType
from pakfs.assets.properties.codec import BadValueError, Json, Stored, expected, show
from pakfs.assets.properties.cursor import Cursor
from pakfs.assets.properties.editor import Editor, suggestion
from pakfs.assets.properties.scalars import Integer, Scalar


class Enum(Scalar):
    def __init__(self, type_: PropertyType) -> None:
        self.type = type_

    def zero(self, cursor: Cursor) -> Json:
        return cursor.schemas.labels(self.type).get(0, 0)

    def _value(self, labels: dict[int, str], new: Json) -> int:
        """Find a member by its label, with or without the enum's name in front."""
        if not isinstance(new, str):
            raise expected(f"a member of {self.type.name}", new)
        for value, label in labels.items():
            if new.lower() in (label.lower(), label.lower().rpartition("::")[2]):
                return value
        some = ", ".join(label for _, label in sorted(labels.items())[:8])
        hint = f"; it has {some}{', ...' if len(labels) > 8 else ''}" if labels else "; give its number"
        raise BadValueError(
            f"{self.type.name} has no member {show(new)}{suggestion(new, labels.values()) or hint}"
        )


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
        value = new if type(new) in (int, float) else self._value(labels, new)
        if isinstance(new, str) and editor.cursor.schemas.guesses_values(self.type):
            editor.warn(f"the mappings lack the values of enums, so {show(new)} is taken to be {value}")
        data = self._number.write(editor, value, None)
        editor.will_show(labels.get(value, value))
        return data


class NamedEnum(Enum):
    """A tagged property, or an element of any container."""

    read = staticmethod(Cursor.name)  # type: ignore[assignment]

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        schemas = editor.cursor.schemas
        if not isinstance(new, str):
            raise expected("the name of an enum's member", new)
        # Only some enums have their own name in front of their members'; the stored one tells.
        prefix, separator, _ = (old.value if old and old.value != "None" else new).rpartition("::")
        enum = self.type if self.type.name else PropertyType("Enum", prefix)
        labels = schemas.labels(schemas.located(enum)) if enum.name else {}
        if labels:
            label = labels[NamedEnum(enum)._value(labels, new)]
        else:
            label = new
            if "::" in new and not new.lower().startswith(f"{prefix}::".lower()):
                raise expected(f"a member of {prefix or enum.name}", new)
        label = prefix + separator + label.rpartition("::")[2]
        if not labels and label not in editor.cursor.names.values():
            editor.warn(f"{show(label)} was not checked against its enum; --mappings would allow that")
        editor.will_show(label)
        return editor.name(label)
