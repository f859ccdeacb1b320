"""The load order of a Zen package before 5.3: bundles of steps, and arcs to them from other packages.

The cooker splits a package into bundles where packages wait for each other. Those of a stored header are
kept, and a new package has one.
"""

import dataclasses
import itertools
import struct
from collections.abc import Iterator, Sequence

from pakfs.assets.package.dependencies import Dependencies, Step, load_order
from pakfs.assets.package.legacy_summary import WHAT
from pakfs.assets.package.limits import MAX_ITEMS, damaged
from pakfs.assets.package.tables import Tables
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_header import BUNDLE_ARC, CREATE, IMPORT, SERIALIZE, Bundle, ZenHeader
from pakfs.unreal.binary import I32, U64, Reader, pack_rows
from pakfs.unreal.hashes import ID_BITS, name_id

Arcs = list[tuple[int, ...]]
_IMPORT_ARC = struct.Struct("<iBi")  # from 5.0: an import, its step, and our bundle


def read_graph(header: ZenHeader) -> tuple[Arcs, list[Arcs]]:
    """Return the arcs between a UE5 package's own bundles, and those from each imported package."""
    reader = Reader(header.graph or bytes(4), WHAT)
    own, imported = list(reader.rows(BUNDLE_ARC, MAX_ITEMS)), []
    while reader.remaining >= I32.size:
        imported.append(list(reader.rows(_IMPORT_ARC, MAX_ITEMS)))
    return own, imported


def imports_read_first(header: ZenHeader) -> set[int]:
    """Return the imports that a package of 5.0 to 5.2 needs read, and not only created."""
    imported = read_graph(header)[1] if (5, 0) <= header.layout < (5, 3) else []
    return {~index for arcs in imported for index, command, _ in arcs if command == SERIALIZE}


def with_graph(package: ZenPackage, header: ZenHeader, tables: Tables, packages: Sequence[int]) -> ZenHeader:
    """Return `header` with the steps of `tables`, and with arcs for their dependencies on these packages."""
    added = tables.dependencies or [Dependencies()] * len(tables.rows)
    whole = [
        lists.joined(Dependencies.implied_by(row.export))
        for lists, row in zip(added, tables.rows, strict=True)
    ]
    stored = _stored_bundles(header, tables) if header.bundles else []
    bundles = _in_order(stored, whole) if stored else [_new_order(header, tables, added)]
    # The stored arcs serve a step that stays in its bundle.
    stays = {
        step
        for old, new in zip(stored, bundles, strict=False)
        for step in set(old) & set(new)
        if tables.rows[step[0]].index is not None
    }
    needs = [
        (~ref, needed, number)
        for number, steps in enumerate(bundles)
        for index, command in steps
        for ref, needed in (added if (index, command) in stays else whole)[index].needs(command)
        if ref < 0 and ~ref < len(header.imports) and header.imports[~ref] >> 62 == IMPORT
    ]
    pack = _ue4_graph if package.is_ue4 else _ue5_graph
    firsts = itertools.accumulate(map(len, bundles), initial=0)
    return dataclasses.replace(
        header,
        load_order=[step for steps in bundles for step in steps],
        bundles=[Bundle(0, first, len(steps)) for first, steps in zip(firsts, bundles, strict=False)],
        graph=pack(package, header, tables, packages, needs),
    )


def _new_order(header: ZenHeader, tables: Tables, dependencies: list[Dependencies]) -> list[Step]:
    """Order the steps of a package that has no stored order. Creating first all that can be is always safe.

    UE4's cooker reads an export as soon as it can. That needs its own lists, where something waits for each
    sub-object; an editor adds none for a new one, and `to_legacy` has none.
    """
    awaited = {ref for lists in dependencies for ref, _ in lists.needs(SERIALIZE)}
    inner = {ref for ref, row in enumerate(tables.rows, 1) if row.export.outer_ref}
    if header.layout < (5, 0) and inner and inner <= awaited:
        return load_order(dependencies, lambda step: step)
    return load_order(dependencies, lambda step: step[::-1])


def _stored_bundles(header: ZenHeader, tables: Tables) -> list[list[Step]]:
    """Return the stored steps by the exports' new indexes. A new export follows its model or its outer."""
    indexes = {row.index: index for index, row in enumerate(tables.rows) if row.index is not None}
    followers: dict[int | None, list[int]] = {}
    for index, row in enumerate(tables.rows):
        if row.index is None:
            outer = tables.rows[row.export.outer_ref - 1].index if row.export.outer_ref > 0 else None
            leader = next((old for old in (row.model, outer) if old in indexes), None)
            followers.setdefault(leader, []).append(index)
    bundles = [
        [
            (index, command)
            for old, command in header.load_order[bundle.first : bundle.first + bundle.steps]
            if old in indexes
            for index in (indexes[old], *followers.get(old, ()))
        ]
        for bundle in header.bundles
    ]
    bundles[-1] += itertools.product(followers.get(None, ()), (CREATE, SERIALIZE))
    if len({step for steps in bundles for step in steps}) != 2 * len(tables.rows):
        raise damaged("has a load order that misses exports")
    return bundles


def _in_order(bundles: list[list[Step]], dependencies: list[Dependencies]) -> list[list[Step]]:
    """Move each step that comes too late to just before the first that needs it.

    Putting the needy one off instead could break what the header no longer tells.
    """
    seen: set[Step] = set()

    def with_needs(first: Step) -> Iterator[Step]:
        waiting = [(first, False)]
        while waiting:
            step, is_ready = waiting.pop()
            if is_ready:
                yield step
            elif step not in seen:
                seen.add(step)
                waiting += [
                    (step, True),
                    *((need, False) for need in dependencies[step[0]].steps_before(step)),
                ]

    return [[step for first in steps for step in with_needs(first)] for steps in bundles]


Needs = list[tuple[int, int, int]]  # an import's position, its step, and our bundle that waits for it


def _ue5_graph(
    package: ZenPackage, header: ZenHeader, tables: Tables, packages: Sequence[int], needs: Needs
) -> bytes:
    own, imported = read_graph(header)
    arcs = dict(zip(package.imported_ids, imported, strict=False))
    lists = [arcs.get(package_id, []) for package_id in packages] if packages else imported
    for need in needs:
        position = (header.imports[need[0]] & ID_BITS) >> 32
        if position >= len(lists):
            raise damaged("imports from a package that its graph lacks")
        lists[position] = sorted({*lists[position], need})
    return pack_rows(BUNDLE_ARC, own) + b"".join(pack_rows(_IMPORT_ARC, arcs) for arcs in lists)


def _ue4_graph(
    package: ZenPackage, header: ZenHeader, tables: Tables, packages: Sequence[int], needs: Needs
) -> bytes:
    graph = {package_id: list(arcs) for package_id, arcs in header.ue4_graph().items()}
    for index, command, ours in needs:
        root, *inner = tables.chain(~index)
        if name_id(root) in packages:
            arcs, theirs = graph.setdefault(name_id(root), []), _bundle_of(package, root, inner, command)
            if not any(theirs <= old_theirs and old_ours <= ours for old_theirs, old_ours in arcs):
                arcs.append((theirs, ours))
    lists = (U64.pack(package_id) + pack_rows(BUNDLE_ARC, arcs) for package_id, arcs in sorted(graph.items()))
    return I32.pack(len(graph)) + b"".join(lists)


def _bundle_of(package: ZenPackage, root: str, inner: Sequence[str], command: int) -> int:
    """Return the bundle of another package that holds a step of one of its exports."""
    target = package.loader.by_name(root)
    if not isinstance(target, ZenPackage) or len(target.header.bundles) < 2:
        return 0
    step, order = (target.find_export(inner), command), target.header.load_order
    runs = (order[bundle.first : bundle.first + bundle.steps] for bundle in target.header.bundles)
    return next((number for number, steps in enumerate(runs) if step in steps), 0)
