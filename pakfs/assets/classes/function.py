"""`UFunction`: a blueprint's function or event, with its parameters, locals and code."""

import struct
from typing import NamedTuple

from pakfs.assets.classes.struct import Field, fields_of, read_struct, skip_no_properties
from pakfs.assets.properties.cursor import RawCursor
from pakfs.unreal.binary import U32

NETWORKED = 0x40  # function flags
_PAIR = struct.Struct("<ii")


class Function(NamedTuple):
    data: bytes  # all of the export
    properties_end: int
    parent: str | None  # the function that it overrides
    fields: tuple[Field, ...]  # the parameters, and then the locals
    flags: int
    code_start: int  # where the code's two sizes are
    code: bytes
    memory_size: int
    # An event may name its place in the event graph here too, so that the engine need not run its code.
    graph: int  # a ref; mostly null
    graph_offset: int

    def with_code(self, code: bytes, memory_size: int, graph_offset: int) -> bytes:
        """Return the export's data with other code."""
        after = bytearray(self.data[self.code_start + _PAIR.size + len(self.code) :])
        _PAIR.pack_into(after, _graph_position(self.flags), self.graph, graph_offset)
        return self.data[: self.code_start] + _PAIR.pack(memory_size, len(code)) + code + after


def read_function(cursor: RawCursor) -> Function:
    """Read the export that the cursor is at the start of. It needs no mappings."""
    data = cursor.data
    properties_end = skip_no_properties(cursor)
    definition = read_struct(cursor)
    start, end = definition.code_start, cursor.position
    flags = U32.unpack_from(data, end)[0]
    return Function(
        data,
        properties_end,
        definition.parent,
        fields_of(cursor, definition),
        flags,
        start,
        data[start + _PAIR.size : end],
        _PAIR.unpack_from(data, start)[0],
        *_PAIR.unpack_from(data, end + _graph_position(flags)),
    )


def _graph_position(flags: int) -> int:
    """Return how far the event graph's ref is from the code's end: past the flags, and 2 unused bytes."""
    return 6 if flags & NETWORKED else 4
