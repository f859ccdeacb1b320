"""The start of a legacy header (`FPackageFileSummary`): one table of fields that both reads and writes it."""

import functools
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from pakfs.assets.package.versions import FileVersion, too_old
from pakfs.support.errors import UnsupportedError
from pakfs.unreal.binary import I32, U32, Reader
from pakfs.unreal.packages import MAGIC

COOKED = 0x8000_0000  # a package flag: editor data was stripped
WHAT = "the package's header"
_LATEST_LAYOUT = -9

Skip = Callable[[Reader], object]
Summary = dict[str, Any]  # numbers by name; a field that pakfs never changes may be its stored bytes


class Preamble(NamedTuple):
    """The fields that say how the rest is laid out."""

    layout: int  # the legacy file version: -7 in UE4, -8 from 5.0, -9 from 5.6
    stored_name: bytes
    flags: int
    header_size: int = 0
    ue3: int = 0
    version: FileVersion = FileVersion(0)  # zero in nearly every shipped game
    licensee: int = 0
    saved_hash: bytes = bytes(20)
    custom_versions: bytes = bytes(4)  # as stored, with their count

    @property
    def name(self) -> str:
        return Reader(self.stored_name, WHAT).string()

    def pack(self) -> bytes:
        numbers = self.layout, self.ue3, *self.version[: 1 if self.layout == -7 else 2], self.licensee
        size, custom = I32.pack(self.header_size), self.custom_versions
        middle = self.saved_hash + size + custom if self.layout == -9 else custom + size
        return MAGIC + b"".join(map(I32.pack, numbers)) + middle + self.stored_name + U32.pack(self.flags)


def layout_number(version: FileVersion) -> int:
    return -9 if version.ue5 >= 1016 else -8 if version.ue5 else -7


def read_preamble(reader: Reader) -> Preamble:
    reader.skip(4)
    layout = reader.i32()
    if -7 < layout < 0:
        raise too_old()
    if not 2 * _LATEST_LAYOUT < layout < 0:
        raise reader.malformed("has nonsense after its first four bytes")
    if layout < _LATEST_LAYOUT:
        raise UnsupportedError(f"the package has layout {layout}: a newer engine's, or the game's own")
    ue3, version = reader.i32(), FileVersion(reader.i32(), reader.i32() if layout <= -8 else 0)
    licensee = reader.i32()
    saved_hash, size = (reader.take(20), reader.i32()) if layout == -9 else (b"", 0)
    custom_versions = _stored(reader, lambda reader: reader.array(20))
    size = size if layout == -9 else reader.i32()
    name = _stored(reader, Reader.string)
    return Preamble(layout, name, reader.u32(), size, ue3, version, licensee, saved_hash, custom_versions)


def _stored(reader: Reader, skip: Skip) -> bytes:
    start = reader.position
    skip(reader)
    return reader.data[start : reader.position]


def _skip_strings(reader: Reader) -> None:
    for _ in range(reader.count(4, 10_000)):
        reader.string()


def _skip_numbers(reader: Reader) -> None:
    reader.array(4)


def _skip_older_generations(reader: Reader) -> None:
    count = reader.count(8)
    if not count:
        raise reader.malformed("has no generation")
    reader.skip(8 * (count - 1))


def _fields(version: FileVersion, cooked: bool) -> list[tuple[str, str | Skip]]:
    """List the fields after the preamble, each with a `struct` code or a function that steps over it."""
    ue4, ue5 = version
    editor_guids = 0 if cooked or ue4 < 518 else 1 if ue4 >= 520 else 2

    def numbers(names: str, present: bool = True, code: str = "i") -> list[tuple[str, str | Skip]]:
        return [(name, code) for name in names.split() if present]

    return [
        *numbers("name_count name_offset"),
        *numbers("soft_path_count soft_path_offset", ue5 >= 1008),
        *([("localization_id", Reader.string)] if not cooked and ue4 >= 516 else []),
        *numbers("text_count text_offset export_count export_offset import_count import_offset"),
        *numbers("cell_export_count cell_export_offset cell_import_count cell_import_offset", ue5 >= 1015),
        *numbers("metadata_offset", ue5 >= 1014),
        *numbers("depends_offset soft_package_count soft_package_offset"),
        *numbers("searchable_names_offset", ue4 >= 510),
        *numbers("thumbnail_offset"),
        *numbers("hierarchy_count hierarchy_offset", ue5 >= 1018),
        ("guids", f"{16 * ((ue5 < 1016) + editor_guids)}s"),
        ("generations", _skip_older_generations),
        *numbers("generation_exports generation_names"),
        ("saved_by", "10s"),
        ("saved_by_branch", Reader.string),
        ("compatible", "10s"),
        ("compatible_branch", Reader.string),
        *numbers("compression_flags compressed_chunks source"),
        ("additional_packages", _skip_strings),
        *numbers("registry_offset"),
        *numbers("bulk_start", code="q"),
        *numbers("tile_offset"),
        ("chunk_ids", _skip_numbers),
        *numbers("dependency_count dependency_offset"),
        *numbers("used_names", ue5 >= 1001),
        *numbers("payload_table", ue5 >= 1002, "q"),
        *numbers("resource_offset", ue5 >= 1009),
    ]


@functools.lru_cache(maxsize=64)
def summary_layout(version: FileVersion, cooked: bool) -> tuple[tuple[tuple[str, ...], str | Skip], ...]:
    """Return the fields, with neighbours of fixed size joined under one `struct` format."""
    steps: list[tuple[tuple[str, ...], str | Skip]] = []
    for name, code in _fields(version, cooked):
        if steps and isinstance(code, str) and isinstance(steps[-1][1], str):
            steps[-1] = (*steps[-1][0], name), steps[-1][1] + code
        else:
            steps.append(((name,), "<" + code if isinstance(code, str) else code))
    return tuple(steps)


def read_summary(reader: Reader, version: FileVersion, cooked: bool) -> Summary:
    """Read the fields that follow the preamble."""
    summary: Summary = {}
    for names, code in summary_layout(version, cooked):
        if isinstance(code, str):
            values = struct.unpack_from(code, reader.data, reader.skip(struct.calcsize(code)))
            summary.update(zip(names, values, strict=True))
        else:
            summary[names[0]] = _stored(reader, code)
    return summary


def pack_summary(preamble: Preamble, version: FileVersion, summary: Summary) -> bytes:
    return preamble.pack() + b"".join(
        struct.pack(code, *map(summary.get, names)) if isinstance(code, str) else summary[names[0]]
        for names, code in summary_layout(version, bool(preamble.flags & COOKED))
    )


def blank_summary(version: FileVersion) -> Summary:
    """Return the summary of a cooked package with every number 0, and one generation."""
    blank = {
        name: bytes(4) if not isinstance(code, str) else b"" if code.endswith("s") else 0
        for name, code in _fields(version, cooked=True)
    }
    return blank | {"generations": I32.pack(1), "payload_table": -1, "resource_offset": -1}
