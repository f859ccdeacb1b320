"""Choose the serializers that a value of a given type may need."""

import functools
import itertools

from pakfs.assets.mappings import INNER_TYPES, PropertyType
from pakfs.assets.properties import scalars
from pakfs.assets.properties.containers import Array, Optional, Set
from pakfs.assets.properties.enums import NamedEnum, NumberedEnum
from pakfs.assets.properties.rare_natives import NATIVE_STRUCTS
from pakfs.assets.properties.records import Field, Record
from pakfs.assets.properties.scalars import NAME, REF, U8, Integer
from pakfs.assets.properties.serializer import Serializer, undecoded_for
from pakfs.assets.properties.tagged import Tagged
from pakfs.assets.properties.tags import UNNAMED
from pakfs.assets.properties.text import TEXT
from pakfs.assets.properties.unversioned import Unversioned
from pakfs.assets.properties.well_known import WELL_KNOWN

_CACHED_TYPES = 8192
_MOST_LAYOUTS = 100
_INTEGERS: dict[str, Integer] = {
    "Int8": scalars.I8,
    "Int16": scalars.I16,
    "Int": scalars.INT,
    "Int64": scalars.I64,
    "Byte": U8,
    "UInt16": scalars.U16,
    "UInt32": scalars.U32,
    "UInt64": scalars.U64,
}
_DELEGATE = Record(Field("Object", REF), Field("FunctionName", NAME))
_PLAIN: dict[str, Serializer] = {
    **_INTEGERS,
    "Bool": scalars.BOOL8,
    "Float": scalars.F32,
    "Double": scalars.F64,
    "LazyObject": scalars.GUID,
    "Name": NAME,
    "Str": scalars.STRING,
    "Utf8Str": scalars.UTF8,
    "AnsiStr": scalars.ANSI,
    "Text": TEXT,
    **dict.fromkeys(("Object", "ObjectPtr", "Class", "ClassPtr", "WeakObject", "Interface"), REF),
    **dict.fromkeys(("SoftObject", "SoftClass", "AssetObject", "AssetClass"), scalars.SOFT_PATH),
    "Delegate": _DELEGATE,
    **dict.fromkeys(
        ("MulticastDelegate", "MulticastInlineDelegate", "MulticastSparseDelegate"), Array(_DELEGATE)
    ),
    "FieldPath": Record(
        Field("Path", Array(NAME)), Field("ResolvedOwner", REF, lambda cursor, _: cursor.since[4, 25])
    ),
}
_GUESSES = ("Guid", "SoftObjectPath", "Vector", "IntPoint", "LinearColor", "Vector2D", "IntVector", "Color")


@functools.lru_cache(_CACHED_TYPES)
def properties_of(type_: PropertyType, tagged: bool) -> Serializer:
    return Tagged(type_) if tagged else Unversioned(type_)


@functools.lru_cache(_CACHED_TYPES)
def layouts_of(type_: PropertyType, tagged: bool, guess: bool = False) -> tuple[Serializer, ...]:
    """Return a type's serializers, likeliest first. Only tagged data has sizes, and can try several."""
    kind = type_.kind
    if kind == "Struct":
        properties = properties_of(type_, tagged)
        if type_.name.startswith(UNNAMED):
            others = properties, *(NATIVE_STRUCTS[name] for name in _GUESSES if guess)
            return (known, *others) if (known := WELL_KNOWN.get(type_.name[1:])) else others
        if type_.name in NATIVE_STRUCTS and not type_.path:
            return (NATIVE_STRUCTS[type_.name], properties) if tagged else (NATIVE_STRUCTS[type_.name],)
        return (properties,)
    if kind == "Enum" or (kind == "Byte" and type_.name):
        return (NamedEnum(type_),)
    if kind == "Byte" and tagged:  # an old tag does not name the enum of its elements
        return U8, NamedEnum(type_)
    if kind in _PLAIN:
        return (_PLAIN[kind],)
    if len(type_.inner) != INNER_TYPES.get(kind):
        return (undecoded_for(type_),)
    choices = itertools.product(*(layouts_of(inner, tagged, guess) for inner in type_.inner))
    return tuple(_container(kind, *inner) for inner in itertools.islice(choices, _MOST_LAYOUTS))


def _container(kind: str, first: Serializer, *rest: Serializer) -> Serializer:
    if kind == "Map":
        return Set(Record(Field("Key", first), Field("Value", rest[0])), first)
    return Set(first, first) if kind == "Set" else Array(first) if kind == "Array" else Optional(first)


def slot_layout(type_: PropertyType) -> Serializer:
    """Return the layout of an unversioned property. An enum is a number here, though a name as an element."""
    if type_.kind == "Enum" or (type_.kind == "Byte" and type_.name):
        number = _INTEGERS.get(type_.inner[0].kind) if type_.inner else U8
        return NumberedEnum(type_, number) if number else undecoded_for(type_)
    return layouts_of(type_, False)[0]
