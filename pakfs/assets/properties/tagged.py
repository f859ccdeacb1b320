"""Tagged properties: a run of tags and values, ended by the name `None`."""

import contextlib
from collections.abc import Iterable, Iterator

from pakfs.assets.mappings import PropertyType
from pakfs.assets.properties.cursor import DecodeError, Json, MissingSchemaError
from pakfs.assets.properties.problems import BadValueError, checked, suggestion
from pakfs.assets.properties.serializer import Cursor, Editor, Serializer, Stored, Tag, TagType, read_sized
from pakfs.assets.properties.tags import (
    UNNAMED,
    inner_tag,
    is_empty,
    make_tag,
    pack_property,
    read_new_tag,
    read_old_tag,
    split_key,
)
from pakfs.assets.properties.well_known import WELL_KNOWN
from pakfs.unreal.binary import U64

_u64 = U64.unpack_from


class Tagged(Serializer):
    zero_type = dict

    def __init__(self, type_: PropertyType) -> None:
        self.type = type_

    def read(self, cursor: Cursor, tags: dict[str, Tag] | None = None) -> Json:
        data, names, owner, limit = cursor.data, cursor.names, self.type.name, cursor.end
        read_tag = read_new_tag if cursor.since[5, 4] else read_old_tag
        if tags is None and cursor.siblings is not None:
            tags = {}
        values = {}
        cursor.enter()
        start = cursor.position
        while (key := names[_u64(data, start)[0]]) != "None":
            tag_type, index, at, end = read_tag(cursor, start, owner)
            if not at <= end <= limit or index < 0:
                raise DecodeError("a property has no room for its size")
            type_, serializers, _, is_partial = tag_type
            tried: Iterable[Serializer] = self._guesses(cursor, key, tag_type) if is_partial else serializers
            if index:
                key = f"{key}[{index}]"
            cursor.position = at
            serializer, values[key] = read_sized(cursor, tried, end, type_)
            if is_partial and values[key] != [] and not self._is_sure(cursor, key, tag_type, serializer):
                cursor.schemas.note(_guessed(f"{owner.removeprefix(UNNAMED)}.{key}"))
            if tags is not None:
                stored = Stored(serializer, at, end, values[key])
                tags[key] = Tag(data[start:at], tag_type, inner_tag(data, stored), stored)
            start = end
        cursor.position = start + 8
        cursor.leave(len(values))
        if tags and cursor.siblings is not None:
            known = cursor.siblings.setdefault(owner, {})
            known |= {key: tag for key, tag in tags.items() if key not in known or is_empty(known[key])}
        return values

    def _guesses(self, cursor: Cursor, name: str, tag_type: TagType) -> Iterator[Serializer]:
        """Yield the layouts that a set or map of unnamed structs may have, the surest first."""
        yield from tag_type.serializers
        yield from self._declared(cursor, name, tag_type)
        yield from cursor.schemas.serializers(tag_type.type, guess=True)[1:]

    def _is_sure(self, cursor: Cursor, name: str, tag_type: TagType, serializer: Serializer) -> bool:
        """Tell whether more than its size speaks for the layout of a set or map."""
        if serializer.is_leaf or serializer in tag_type.serializers:
            return True
        return serializer in self._declared(cursor, name, tag_type)

    def _declared(self, cursor: Cursor, name: str, tag_type: TagType) -> tuple[Serializer, ...]:
        """Return the layouts that the struct's schema gives a property, if it agrees with the tag."""
        try:
            member = cursor.schemas.members(self.type).get(name)
        except MissingSchemaError:
            return ()
        if member is None or member.type.kind != tag_type.type.kind:
            return ()
        return cursor.schemas.serializers(member.type)

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        checked(new, dict)
        tags: dict[str, Tag] = {}
        if old:
            self.read(editor.reread(old), tags)
        if new.keys() - tags.keys():
            new = editor.respell(new, self._known(editor, tags))
        editor.refuse_repeats(new, tags)
        if not editor.rebuild:
            editor.cursor.schemas.locate_members(self.type)
        added = [key for key in new if key not in tags]
        if added:  # in the order that the engine gave them elsewhere
            order = {key: rank for rank, key in enumerate(editor.siblings(self.type.name))}
            added.sort(key=lambda key: (order.get(key, len(order)), key))
        pieces = []
        for key in (*(key for key in tags if key in new), *added):
            try:
                tag = tags.get(key) or self._new_tag(editor, key)
                pieces.append(self._write_one(editor, key, new[key], tag))
            except BadValueError as error:
                editor.problem(str(error), key)
        return b"".join(pieces) + (editor.bytes_of(old)[-8:] if old else editor.name("None"))

    def _known(self, editor: Editor, tags: dict[str, Tag]) -> set[str]:
        """Return each property that can be written here, in the spelling that is nearest at hand."""
        declared: Iterable[str] = ()
        with contextlib.suppress(MissingSchemaError):
            declared = editor.cursor.schemas.members(self.type)
        keys = (*declared, *editor.siblings(self.type.name))
        return {*{key.lower(): key for key in (*keys, *tags)}.values(), *tags}

    def _write_one(self, editor: Editor, key: str, new: Json, tag: Tag) -> bytes:
        old = tag.value
        if old and (editor.keeps(old, new) or editor.keeps_undecoded(old, new, key)):
            return tag.data + editor.bytes_of(old)
        is_proved = editor.rebuild or not is_empty(tag)
        serializers = (old.serializer,) if old and is_proved else self._layouts(editor, key, tag, new)
        is_guess = tag.type.is_partial and not self._is_sure(editor.cursor, key, tag.type, serializers[0])
        if is_guess and new and not editor.rebuild:
            editor.warn(_guessed(key))
        problems = len(editor.problems)
        for serializer in serializers:
            del editor.problems[problems:]
            value = editor.write(serializer, new, old, key)
            if len(editor.problems) == problems:
                return pack_property(editor, tag, value, new is True)
        return b""

    def _layouts(self, editor: Editor, key: str, tag: Tag, new: Json) -> tuple[Serializer, ...]:
        """Return the layouts for a value that is new or was empty, so that no trial has proved one."""
        type_, serializers, _, is_partial = tag.type
        if len(serializers) == 1 and not is_partial:
            return serializers
        sibling = editor.siblings(self.type.name).get(key)
        if sibling and sibling.value and sibling.type.type == type_ and not is_empty(sibling):
            return (sibling.value.serializer,)
        is_vague = not editor.cursor.since[5, 4] and PropertyType("Byte") in type_.inner
        if (is_partial or is_vague) and (declared := self._declared(editor.cursor, key, tag.type)):
            return declared[:1]
        structs = [inner.name[1:] for inner in type_.inner if inner.kind == "Struct"]
        if is_partial and new != [] and not (structs and WELL_KNOWN.keys() >= set(structs)):
            filled = editor.borrow(self.type, key, filled=True)
            if not (filled and filled.value and filled.type.type.kind == type_.kind):
                raise BadValueError("nothing in the game tells the type of its elements; try --mappings")
            return (filled.value.serializer,)
        # An old tag does not say whether bytes are numbers or the names of an enum, but the value does.
        return serializers[::-1] if is_vague else serializers[:1]

    def _new_tag(self, editor: Editor, key: str) -> Tag:
        siblings = editor.siblings(self.type.name)
        if key in siblings:
            return siblings[key]._replace(value=None)
        schemas, (name, index) = editor.cursor.schemas, split_key(key)
        members, cause = {}, ""
        try:
            members = schemas.members(self.type)
        except MissingSchemaError as error:
            cause = str(error)
        if name in members and index < members[name].array_size:
            return make_tag(editor, name, index, members[name].type)
        is_certain = name in members or (not cause and schemas.has_all_members(self.type))
        if not is_certain and (tag := editor.borrow(self.type, key)):
            return tag
        what = "such struct" if self.type.name.startswith(UNNAMED) else self.type.name
        hint = suggestion(key, [*members, *siblings])
        if is_certain:
            raise BadValueError(f"{what} has no such property{hint}")
        cause = cause or "a C++ parent may have it, and mappings would tell; give the .usmap with --mappings"
        ending = hint if hint and not members else f": {cause}{hint}"
        raise BadValueError(
            f"no other {what} in the package or the game has this property, so its type is unknown{ending}"
        )


def _guessed(name: str) -> str:
    return f"the type of the structs in {name} was guessed from their size; --mappings would tell it"
