"""Give a package another name, with the objects and soft paths that follow from it."""

import re
from collections.abc import Iterator

from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.names import NAME, name_text
from pakfs.assets.package.objects import rename_export
from pakfs.assets.package.references import References
from pakfs.assets.package.tables import Row, Tables
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.source import EditError
from pakfs.unreal.binary import I32
from pakfs.unreal.hashes import name_id
from pakfs.unreal.name_batch import split_number
from pakfs.unreal.packages import unlocalized_name
from pakfs.unreal.paths import fold

_PACKAGE_NAME = re.compile(r"""(/[^\\/:*?"<>|' ,.&!~@#\x00-\x1f]+){2,}""")  # as the editor allows
_NAMED_AFTER_PACKAGE = ("{}", "{}_C", "Default__{}_C")
_MOST_SUB_PATH = 1024


def rename_package(references: References, new: str) -> None:
    tables = references.tables
    package = tables.package
    old = package.saved_name if tables.name == package.name else tables.name
    _check(tables, new)
    old_leaf, new_leaf = old.rpartition("/")[2], new.rpartition("/")[2]
    objects = {fold(form.format(old_leaf)): form.format(new_leaf) for form in _NAMED_AFTER_PACKAGE}
    # A soft path is two names from 5.1, one name before, and in the oldest releases a string.
    own_paths, is_shared = _find_soft_path_pairs(tables, old) if package.fits[-1] >= (5, 1) else ([], False)
    _rename_own_name(tables, old, new, is_shared, {(row.place, at) for row, at, _ in own_paths})
    for row, at, name in own_paths:
        pair = tables.names.add(new), tables.names.add(objects.get(fold(name), name))
        _patch(row, at, NAME.pack(*pair[0]) + NAME.pack(*pair[1]))
    _rename_soft_path_names(tables, old, new, objects)
    tables.name, tables.source_name = new, unlocalized_name(new)
    references.forget_paths()
    for index, row in enumerate(tables.rows):
        row.keeps_hash &= package.fits[0] >= (5, 0)  # in UE4 the package's name is part of it
        if not row.export.outer_ref and fold(row.export.name) in objects:
            rename_export(references, index, objects[fold(row.export.name)])
    _rename_event_graph(references, f"ExecuteUbergraph_{old_leaf}", f"ExecuteUbergraph_{new_leaf}")
    text = re.compile(re.escape(old.encode(errors="replace")) + rb"[.\0]", re.IGNORECASE)
    if holder := next((row for row in tables.rows if text.search(row.data)), None):
        references.warnings.append(
            f"{holder.export.name} holds {old} as plain text, which keeps the old name"
        )


def _check(tables: Tables, new: str) -> None:
    package = tables.package
    if not package.cooked:
        raise EditError("the package is not cooked, so pakfs cannot rename it; do that in the editor")
    if not _PACKAGE_NAME.fullmatch(new):
        raise EditError(f"{new} cannot be the name of a package; leave out spaces, dots and other marks")
    if isinstance(package, ZenPackage):
        imports_it = name_id(new) in package.imported_ids
    else:
        imports_it = any(fold(package.chain(~index)[0]) == fold(new) for index in range(package.import_count))
    if imports_it:
        raise EditError(
            f"it is built on {new}, as a child blueprint or a material instance is, so it cannot take that "
            "package's place; copy another asset, or give it a new name"
        )


def _header_positions(tables: Tables) -> set[int]:
    """Return the names that the imports use."""
    package = tables.package
    entries = package.header.imports if isinstance(package, LegacyPackage) else ()
    return {position for entry in entries for position in (entry.class_package, entry.class_name, entry.name)}


def _positions_of(tables: Tables, text: str) -> list[int]:
    return [position for position, known in enumerate(tables.names.texts) if fold(known) == fold(text)]


def _rename_own_name(
    tables: Tables, old: str, new: str, is_shared: bool, known: set[tuple[int, int]]
) -> None:
    """Replace the package's name in the name map. `Sword_2` shares its text with `Sword`, which may stay.

    `known` has the uses that are about to be rewritten, by their export's place and their offset.
    """
    (text, number), taken = split_number(old), _header_positions(tables)
    for position in _positions_of(tables, text):
        # Data may hold it as a plain name. Its number cannot be changed there, as other bytes look the same.
        uses = (
            at
            for row, at in _occurrences(tables, NAME.pack(position, number), NAME.size)
            if (row.place, at) not in known
        )
        needs_number = number != split_number(new)[1] and next(uses, None) is not None
        if not (position in taken or is_shared or (needs_number and number)):
            tables.names.replace(position, new if needs_number else split_number(new)[0])
    tables.names.add(new)


def _occurrences(tables: Tables, start: bytes, size: int) -> Iterator[tuple[Row, int]]:
    """Yield where the exports' data has `size` bytes that start in this way."""
    for row in tables.rows:
        at = row.data.find(start)
        while 0 <= at <= len(row.data) - size:
            yield row, at
            at = row.data.find(start, at + 1)


def _patch(row: Row, at: int, new: bytes) -> None:
    row.data = row.data[:at] + new + row.data[at + len(new) :]


def _has_sub_path(data: bytes, at: int) -> bool:
    """Tell whether a string, as ends each soft path, may start here."""
    length: int = I32.unpack_from(data, at)[0]
    return abs(length) <= min(_MOST_SUB_PATH, len(data) - at)


def _find_soft_path_pairs(tables: Tables, old: str) -> tuple[list[tuple[Row, int, str]], bool]:
    """Find the soft paths to the package itself, with their objects, and whether others share its text."""
    (text, old_number), texts = split_number(old), tables.names.texts
    top_level = {fold(row.export.name) for row in tables.rows if not row.export.outer_ref}
    own, is_shared = [], False
    for position in _positions_of(tables, text):
        for row, at in _occurrences(tables, I32.pack(position), 2 * NAME.size + I32.size):
            (_, number), asset = NAME.unpack_from(row.data, at), NAME.unpack_from(row.data, at + NAME.size)
            if (
                min(number, *asset) < 0
                or asset[0] >= len(texts)
                or not _has_sub_path(row.data, at + 2 * NAME.size)
            ):
                continue
            name, leaf = name_text(texts, *asset), name_text(texts, position, number).rpartition("/")[2]
            if number == old_number and fold(name) in top_level:
                own.append((row, at, name))
            elif fold(name) in (fold(form.format(leaf)) for form in _NAMED_AFTER_PACKAGE):
                is_shared = True
    return own, is_shared


def _rename_soft_path_names(tables: Tables, old: str, new: str, objects: dict[str, str]) -> None:
    """Rewrite the names such as `/Game/A.A`. Their uses stay as they are, unless they have a number."""
    for position, text in enumerate(tables.names.texts):
        root, dot, inner = text.partition(".")
        if not dot or fold(root) != fold(old):
            continue
        number = split_number(old)[1]
        if number and fold(text) == fold(split_number(f"{old}.{old.rpartition('/')[2]}")[0]):
            inner = name_text([inner], 0, number)
            for row, at in _occurrences(tables, NAME.pack(position, number), NAME.size + I32.size):
                if _has_sub_path(row.data, at + NAME.size):
                    _patch(row, at, NAME.pack(position, 0))
        name, colon, sub_path = inner.partition(":")
        tables.names.replace(position, f"{new}.{objects.get(fold(name), name)}{colon}{sub_path}")


def _rename_event_graph(references: References, old: str, new: str) -> None:
    """Rename the function that holds a blueprint's events, in all places or in none: either works.

    Code calls it by name, so only its text can change, and not its number.
    """
    tables = references.tables
    positions = _positions_of(tables, old)
    if split_number(old)[1] or split_number(new)[1] or set(positions) & _header_positions(tables):
        return
    rows = [
        index for index, row in enumerate(tables.rows) if fold(split_number(row.export.name)[0]) == fold(old)
    ]
    if (
        len(rows) == 1
        and fold(tables.rows[rows[0]].export.name) == fold(old)
        and not _positions_of(tables, new)
    ):
        for position in positions:
            tables.names.replace(position, new)
        rename_export(references, rows[0], new)
