"""Compare an edited legacy package with the game's Zen package, whose tables it can take over if alike."""

from collections.abc import Iterator

from pakfs.assets.package.imports import is_bare_package, stands_for
from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.model import PUBLIC
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_header import NULL_ID
from pakfs.unreal.hashes import name_id
from pakfs.unreal.paths import fold


def differences(edited: LegacyPackage, original: ZenPackage) -> Iterator[str]:
    """Yield each import or export that is not as in the game's package."""
    yield from _import_differences(edited, original)
    for export, old in zip(edited.exports, original.exports, strict=False):
        if fold(export.name) != fold(old.name):
            yield f"export {export.name} stands where the game has {old.name}"
            continue
        for what, ref, old_ref in (
            ("class", export.class_ref, old.class_ref),
            ("parent", export.super_ref, old.super_ref),
            ("template", export.template_ref, old.template_ref),
            ("outer", export.outer_ref, old.outer_ref),
        ):
            if not _same_object(edited, ref, original, old_ref):
                yield f"export {export.name} has another {what} than in the game: {edited.object_path(ref)}"
        if (export.flags ^ old.flags) & PUBLIC:
            yield f"export {export.name} is {'' if old.flags & PUBLIC else 'not '}public in the game"
    for export in edited.exports[len(original.exports) :]:
        yield f"export {export.name} is new"
    for export in original.exports[len(edited.exports) :]:
        yield f"export {export.name} is gone"


def _same_object(edited: LegacyPackage, ref: int, original: ZenPackage, old_ref: int) -> bool:
    if ref >= 0 or old_ref >= 0:
        return ref == old_ref
    return stands_for(edited.chain(ref), original, original.import_id(old_ref))


def _import_differences(edited: LegacyPackage, original: ZenPackage) -> Iterator[str]:
    ids = original.import_ids
    shared = min(edited.import_count, len(ids))
    for index in range(shared):
        chain = edited.chain(~index)
        if not stands_for(chain, original, ids[index]):
            old = "a package" if ids[index] == NULL_ID else original.object_path(~index)
            yield f"import {edited.object_path(~index)} stands where the game has {old}"
    for index in range(shared, original.import_count):
        if ids[index] != NULL_ID:
            yield f"import {original.object_path(~index)} is gone"
    # `to_legacy` appends the outers and packages that the Zen table does without.
    outers = {entry.outer for entry in edited.header.imports}
    packages = set(original.imported_ids)
    for index in range(shared, edited.import_count):
        chain = edited.chain(~index)
        if ~index not in outers and not (is_bare_package(chain) and name_id(chain[0]) in packages):
            yield f"import {edited.object_path(~index)} is new"
