"""The stage of a build that puts compiled assets in the place of their sources."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pakfs.formats.content import BytesContent, Content
from pakfs.sources.mappings import check_mappings, find_mappings
from pakfs.support.errors import CorruptError, log
from pakfs.tools.compiling import Compiler, ModResolver, find_sources, history_of
from pakfs.tools.packing.changes import GameParts
from pakfs.tools.packing.contents import EntryContent
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.installed import leave_out_unrelated_mods, made_from_replaced_mod
from pakfs.tools.packing.request import Input, Request
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.packages import is_package, split_part
from pakfs.unreal.paths import first_of, fold


class CompiledSources(NamedTuple):
    files: dict[str, Content]
    skipped: Sequence[tuple[str, str]] = ()  # path and reason
    warnings: Sequence[str] = ()
    new_bases: Mapping[str, bytes] = {}  # for the input folder to keep, once the build has succeeded


def compile_sources(request: Request, found: Input, game: KnownGame) -> CompiledSources:
    """The paths are those of `game.merged`, from the game's root, even if the folder's own are relative."""
    folder, files = found.folder, dict(found.files)
    history = history_of(folder, request.input)
    sources = {path: files.pop(path) for path in find_sources(list(files), game.merged)}
    as_extracted = [path for path, content in sources.items() if history.is_as_extracted(path, content)]
    for path in as_extracted:
        del sources[path]
    given = check_mappings(request.mappings) if request.mappings else folder.mappings
    mappings, engine = given or find_mappings(game.sources), request.engine or folder.engine

    def compiler_for(tree: MergedTree) -> Compiler:
        return Compiler(ModResolver(tree, files, mappings, engine), tree, history, found.deleted)

    continued = made_from_replaced_mod(sources, game, compiler_for)
    history = replace(history, without_base=continued)
    warnings = leave_out_unrelated_mods(sources, files, game, compiler_for)
    assets = list(compiler_for(game.merged).compile_all(sources))
    if problems := [problem for asset in assets for problem in asset.problems]:
        for path, problem in problems:
            log.error("%s: %s", path, problem)
        failed = [os.path.basename(path) for path in dict.fromkeys(path for path, _ in problems)]
        raise CorruptError(f"{first_of(failed)} cannot be compiled, so nothing was written")
    spellings = {fold(path): path for path in files}
    in_game = GameParts(game.merged)
    for path, data in (file for asset in assets for file in asset.files.items()):
        files[spellings.setdefault(fold(path), path)] = BytesContent(data)
    for path in (next(iter(asset.files)) for asset in assets if asset.files):
        stem, suffix = split_part(path)
        has_header = any(fold(stem) + header in spellings for header in (".uasset", ".umap"))
        for other, entry in in_game.of(path).items() if suffix else ():
            if fold(stem) + other not in spellings and not (has_header and is_package(other)):
                files[stem + other] = EntryContent(entry)
    warnings += [f"{path}: {warning}" for asset in assets for path, warning in asset.warnings]
    warnings += (
        f"{path}: it was made from {os.path.basename(mod)}, which this build replaces, so it is taken whole,"
        " with all in which that mod differs from the game"
        for path, mod in continued.items()
    )
    unchanged = [*as_extracted, *(path for asset in assets for path in asset.unchanged)]
    return CompiledSources(
        files,
        [(path, "unchanged") for path in unchanged],
        warnings,
        {path: base for asset in assets for path, base in asset.new_bases.items()},
    )
