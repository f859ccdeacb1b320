"""The start of a legacy header (`FPackageFileSummary`): one table of fields that both reads and writes it."""

import functools
import itertools
import struct
from collections.abc import Callable
from typing import NamedTuple

from pakfs.assets.package.versions import FileVersion, too_old
from pakfs.support.errors import UnsupportedError
from pakfs.unreal.binary import I32, Reader

COOKED = 0x8000_0000  # a package flag: editor data was stripped
WHAT = "the package's header"
_LATEST_LAYOUT = -9


class Preamble(NamedTuple):
    """The fields that say how the rest is laid out."""

    layout: int  # the legacy file version: -7 in UE4, -8 from 5.0, -9 from 5.6
    version: FileVersion  # zero in nearly every shipped game
    licensee: int
    saved_hash: bytes
    custom_versions: bytes  # as stored, with their count
    header_size: int
    header_size_at: int
    name: str
    flags: int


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
    reader.skip(4)
    version = FileVersion(reader.i32(), reader.i32() if layout <= -8 else 0)
    licensee = reader.i32()
    saved_hash = reader.take(20 if layout == -9 else 0)
    size_at = reader.skip(4 if layout == -9 else 0)
    start = reader.position
    reader.skip(20 * reader.count(20))
    custom_versions = reader.data[start : reader.position]
    if layout != -9:
        size_at = reader.skip(4)
    (size,) = I32.unpack_from(reader.data, size_at)
    name, flags = reader.string(), reader.u32()
    return Preamble(layout, version, licensee, saved_hash, custom_versions, size, size_at, name, flags)


def _skip_string(reader: Reader) -> None:
    length = reader.i32()
    reader.skip(length if length >= 0 else -2 * length)


def _skip_strings(reader: Reader) -> None:
    for _ in range(reader.count(4, 10_000)):
        _skip_string(reader)


def _skip_numbers(reader: Reader) -> None:
    reader.skip(4 * reader.count(4))


def _skip_older_generations(reader: Reader) -> None:
    count = reader.count(8)
    if not count:
        raise reader.malformed("has no generation")
    reader.skip(8 * (count - 1))


Skip = Callable[[Reader], None]


def _fields(version: FileVersion, cooked: bool) -> list[tuple[str, str | Skip]]:
    """The fields after the preamble. Each has a `struct` code, or a way to step over it."""
    ue4, ue5 = version
    editor_guids = 0 if cooked or ue4 < 518 else 1 if ue4 >= 520 else 2

    def numbers(names: str, present: bool = True, code: str = "i") -> list[tuple[str, str | Skip]]:
        return [(name, code) for name in names.split() if present]

    return [
        *numbers("name_count name_offset"),
        *numbers("soft_path_count soft_path_offset", ue5 >= 1008),
        *([("localization_id", _skip_string)] if not cooked and ue4 >= 516 else []),
        *numbers("text_count text_offset export_count export_offset import_count import_offset"),
        *numbers("cell_export_count cell_export_offset cell_import_count cell_import_offset", ue5 >= 1015),
        *numbers("metadata_offset", ue5 >= 1014),
        *numbers("depends_offset soft_package_count soft_package_offset"),
        *numbers("searchable_names_offset", ue4 >= 510),
        *numbers("thumbnail_offset"),
        *numbers("hierarchy_count hierarchy_offset", ue5 >= 1018),
        ("", f"{16 * ((ue5 < 1016) + editor_guids)}x"),
        ("generations", _skip_older_generations),
        *numbers("generation_exports generation_names"),
        ("", "10x"),
        ("saved_by_branch", _skip_string),
        ("", "10x"),
        ("compatible_branch", _skip_string),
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


class _Run(NamedTuple):
    """Neighbouring fields of fixed size."""

    layout: struct.Struct
    names: tuple[str, ...]
    codes: tuple[str, ...]


@functools.lru_cache(maxsize=64)
def summary_layout(version: FileVersion, cooked: bool) -> tuple[_Run | Skip, ...]:
    steps: list[_Run | Skip] = []
    for _, group in itertools.groupby(_fields(version, cooked), lambda field: isinstance(field[1], str)):
        fields = list(group)
        steps += [code for _, code in fields if not isinstance(code, str)]
        if codes := tuple(code for _, code in fields if isinstance(code, str)):
            names = tuple(name for name, _ in fields if name)
            steps.append(_Run(struct.Struct("<" + "".join(codes)), names, codes))
    return tuple(steps)


def read_summary(reader: Reader, version: FileVersion, cooked: bool) -> dict[str, int]:
    """Read the numbers that follow the preamble, by name."""
    summary: dict[str, int] = {}
    for step in summary_layout(version, cooked):
        if isinstance(step, _Run):
            summary.update(zip(step.names, reader.unpack(step.layout), strict=True))
        else:
            step(reader)
    return summary


def patch_summary(header: bytes, version: FileVersion, summary: dict[str, int], size: int) -> bytes:
    """Return the summary of `header` with these numbers and this header size, and all else as it was."""
    reader = Reader(header, WHAT)
    preamble = read_preamble(reader)
    patched = bytearray(header[: summary["name_offset"]])
    I32.pack_into(patched, preamble.header_size_at, size)
    for step in summary_layout(version, bool(preamble.flags & COOKED)):
        if not isinstance(step, _Run):
            step(reader)
            continue
        names = iter(step.names)
        for code in step.codes:
            at = reader.skip(struct.calcsize("<" + code))
            if not code.endswith("x"):
                struct.pack_into("<" + code, patched, at, summary[next(names)])
    return bytes(patched)


def pack_summary(version: FileVersion, summary: dict[str, int]) -> bytes:
    """Return what follows the preamble in a cooked package. A number that is not given is 0."""
    return b"".join(
        step.layout.pack(*(summary.get(name, 0) for name in step.names))
        if isinstance(step, _Run)
        else I32.pack(step is _skip_older_generations)
        for step in summary_layout(version, True)
    )
