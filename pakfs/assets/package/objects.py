"""Add, rename and remove exports."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from pakfs.assets.package.dependencies import Dependencies
from pakfs.assets.package.imports import is_script
from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.legacy_header import PROPERTY_BOUNDS
from pakfs.assets.package.limits import check_count
from pakfs.assets.package.model import DEFAULT_OBJECT, PUBLIC, STANDALONE, Export
from pakfs.assets.package.payloads import bulk_owners
from pakfs.assets.package.references import References
from pakfs.assets.package.script_objects import join_chain
from pakfs.assets.package.tables import Row, Tables
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.source import EditError
from pakfs.unreal.binary import I32
from pakfs.unreal.paths import first_of

# Object flags
_TRANSACTIONAL = 0x8
_ARCHETYPE = 0x20


class RefPlaces(NamedTuple):
    """Where an export's data holds refs, and which of its bytes were not decoded."""

    at: Sequence[int]
    unknown: Sequence[range]


def add_export(references: References, name: str, outer: int, class_ref: int, model: int | None) -> int:
    tables = references.tables
    rows, index = tables.rows, len(tables.rows)
    _check_free(references, name, outer)
    check_count(index, "exports")
    if outer < 0 or not class_ref:
        raise EditError(f"{name}: a new object needs a class, and an outer in its own package")
    in_template = _is_in_template(tables, outer)
    flags = _TRANSACTIONAL | (PUBLIC | _ARCHETYPE if in_template else 0 if outer else PUBLIC | STANDALONE)
    row = Row(Export(name, 0, 0, 0, outer, flags, 0, 0), place=index, model=model, positions=())
    if model is not None:
        _copy_entry(tables, model, row, in_template)
    rows.append(row)
    references.note(index + 1)
    references.set_dependencies(index, Dependencies.implied_by(row.export))
    set_class(references, index, class_ref)
    _join_dependencies(references, index)
    return index


def _copy_entry(tables: Tables, model: int, row: Row, in_template: bool) -> None:
    """Give a new export the flags of its model, if that is in a like place, and its other fields."""
    model_row = tables.rows[model]
    if bulk_owners(tables, [model]):
        raise EditError(f"{model_row.export.name} has bulk data, so pakfs cannot make a new object from it")
    outer, model_outer = row.export.outer_ref, model_row.export.outer_ref
    if bool(outer) == bool(model_outer) and in_template == _is_in_template(tables, model_outer):
        row.export = row.export._replace(flags=model_row.export.flags & ~DEFAULT_OBJECT)
    row.zen = model_row.zen
    row.legacy = model_row.legacy and model_row.legacy._replace(
        guid_or_inherited=b"",
        is_asset=model_row.legacy.is_asset and not outer,
        property_bounds=bytes(PROPERTY_BOUNDS.size),
    )


def _join_dependencies(references: References, index: int) -> None:
    """Have a new export wait for what the cooker would, and others for it."""
    tables = references.tables
    export, model = tables.rows[index].export, tables.rows[index].model
    if export.outer_ref:
        owner = tables.rows[export.outer_ref - 1].export
        if owner.is_default_object or _is_class(tables, owner):
            references.depend(index, export.outer_ref, needs_data=True)
        references.depend(export.outer_ref - 1, index + 1)
    if model is None:
        return
    if tables.rows[model].export.template_ref == export.template_ref:  # its list has the template's parts too
        inherited = Dependencies((), references.dependencies[model].serialize_before_create)
        references.set_dependencies(index, references.dependencies[index].joined(inherited))
    for user, lists in enumerate(references.dependencies[:index]):
        if model + 1 in lists.serialize_before_serialize:
            references.depend(user, index + 1, needs_data=True)


def inherit_dependencies(references: References, index: int, model: int, data: bytes) -> None:
    """Have a copy wait for those of its model's dependencies that its data may still refer to."""
    lists = references.dependencies[model]
    for ref in (*lists.serialize_before_serialize, *lists.create_before_serialize):
        if I32.pack(ref) in data:
            references.depend(index, ref, needs_data=ref in lists.serialize_before_serialize)


def _is_class(tables: Tables, export: Export) -> bool:
    return not export.class_ref or tables.chain(export.class_ref)[-1].endswith("GeneratedClass")


def _is_in_template(tables: Tables, ref: int) -> bool:
    """Tell whether an export is a class or its defaults, or a template that lies in one."""
    export = tables.rows[ref - 1].export if ref > 0 else None
    return bool(export and (export.flags & (DEFAULT_OBJECT | _ARCHETYPE) or _is_class(tables, export)))


def set_class(references: References, index: int, class_ref: int) -> None:
    tables = references.tables
    row = tables.rows[index]
    *outers, name = chain = tables.chain(class_ref)
    if len(chain) != 2 or "#" in name:
        raise EditError(
            f"{row.export.name}: {join_chain(chain)} is no class that pakfs can find the defaults of"
        )
    defaults = *outers, f"Default__{name}"
    target = None if class_ref > 0 or is_script(chain) else tables.package.loader.by_name(chain[0])
    if not references.find(defaults) and (
        class_ref > 0 or (target and target.find_export(defaults[1:]) is None)
    ):
        raise EditError(f"{row.export.name}: {join_chain(chain)} is no class")
    row.export = row.export._replace(class_ref=class_ref, template_ref=references.add_import(defaults, chain))
    made_from = class_ref, row.export.template_ref
    lists = references.dependencies[index].only(lambda ref: ref not in made_from)
    references.set_dependencies(index, lists._replace(serialize_before_create=made_from))


def _check_free(references: References, name: str, outer: int) -> None:
    chain = *references.tables.chain(outer), name
    if (references.find(chain) or 0) > 0:
        raise EditError(f"the package already has {join_chain(chain)}; choose another name")


def rename_export(references: References, index: int, name: str) -> None:
    tables = references.tables
    row = tables.rows[index]
    if references.find((*tables.chain(row.export.outer_ref), name)) != index + 1:
        _check_free(references, name, row.export.outer_ref)
    row.export = row.export._replace(name=name)
    for inner in _with_inner(tables, {index}):
        tables.rows[inner].keeps_hash = False
    references.forget_paths()


def _with_inner(tables: Tables, indexes: Collection[int]) -> set[int]:
    """Return some exports and all that lie inside them."""
    whole = set(indexes)
    while more := {at for at, row in enumerate(tables.rows) if row.export.outer_ref - 1 in whole} - whole:
        whole |= more
    return whole


def remove_exports(
    references: References, indexes: Collection[int], find_refs: Callable[[int], RefPlaces] | None
) -> None:
    """Take exports out of the table. The last ones fill the gaps, so that few refs need a new number."""
    tables = references.tables
    rows, removed = tables.rows, _with_inner(tables, indexes)
    has_table = (
        isinstance(tables.package, LegacyPackage) and tables.package.header.summary["dependency_count"] > 0
    )
    if has_table and not references.lists_dependencies:
        raise EditError("pakfs cannot read the package's dependencies, so it cannot remove an object from it")
    count = len(rows) - len(removed)
    gaps = sorted(index for index in removed if index < count)
    moves = dict(zip((at for at in range(count, len(rows)) if at not in removed), gaps, strict=True))
    new_refs = {old + 1: new + 1 for old, new in moves.items()} | {index + 1: 0 for index in removed}
    if public := [rows[at].export.name for at in sorted(removed) if rows[at].export.flags & PUBLIC]:
        cause = "other packages may refer to it, and would find nothing; `pakfs refs` lists those to check"
        references.warnings.append(f"{first_of(public)}: it is removed, but {cause}")
    kept = [index for index in range(len(rows)) if index not in removed]
    places = {at: find_refs(at) if find_refs else RefPlaces((), [range(len(rows[at].data))]) for at in kept}
    for index in kept:
        _check_unknown_bytes(references, index, places[index], new_refs)
    for index in kept:
        _renumber(tables, index, places[index].at, new_refs)

    dependencies = [lists.renumbered(new_refs) for lists in references.dependencies]
    for old, new in moves.items():
        rows[old].place, rows[old].gap = rows[new].place, rows[new].gap
        rows[new], dependencies[new] = rows[old], dependencies[old]
    del rows[count:]
    tables.dependencies = dependencies[:count] if references.lists_dependencies else None
    tables.bulk = [entry._replace(owner=new_refs.get(entry.owner, entry.owner)) for entry in tables.bulk]


def _check_unknown_bytes(references: References, index: int, places: RefPlaces, refs: dict[int, int]) -> None:
    """Raise if bytes that were not decoded may hold one of these refs."""
    tables, package = references.tables, references.tables.package
    row = tables.rows[index]
    # The cooker lists each ref of an export among its dependencies, but for itself and a class's defaults.
    all_listed = references.lists_dependencies and not (isinstance(package, ZenPackage) and package.has_graph)
    listed = {index + 1, *(ref for part in references.dependencies[index] for ref in part)}
    for ref, new_ref in refs.items():
        target = tables.rows[ref - 1].export
        if all_listed and ref not in listed and target.class_ref != index + 1:
            continue
        if any(row.data.find(I32.pack(ref), span.start, span.stop) >= 0 for span in places.unknown):
            change = "which would get another number" if new_ref else "which would be gone"
            raise EditError(
                f"{row.export.name} has data that pakfs cannot decode and that may refer to {target.name}, "
                f"{change}; keep the object, and remove only the references to it"
            )


def _renumber(tables: Tables, index: int, places: Sequence[int], new_refs: dict[int, int]) -> None:
    row = tables.rows[index]
    stored = {at: I32.unpack_from(row.data, at)[0] for at in places}
    if gone := next((ref for ref in (*row.export.refs, *stored.values()) if new_refs.get(ref) == 0), None):
        name = tables.rows[gone - 1].export.name
        raise EditError(
            f"{row.export.name} still refers to {name}; remove that reference, or keep the object"
        )
    if changed := {at: new_refs[ref] for at, ref in stored.items() if ref in new_refs}:
        data = bytearray(row.data)
        for at, ref in changed.items():
            I32.pack_into(data, at, ref)
        row.data = bytes(data)
    refs = (new_refs.get(ref, ref) for ref in row.export.refs)
    row.export = Export._make((row.export.name, *refs, *row.export[5:]))
