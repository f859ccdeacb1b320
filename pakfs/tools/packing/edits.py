"""The stage of a build that puts compiled assets in the place of their sources."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pakfs.formats.content import BytesContent, Content
from pakfs.sources.kinds import NamedFolder
from pakfs.sources.mappings import check_mappings, find_mappings
from pakfs.support.errors import CorruptError, log
from pakfs.tools.packing.changes import GameParts
from pakfs.tools.packing.contents import EntryContent
from pakfs.tools.packing.game import KnownGame
from pakfs.tree.decoded.kinds import kind_of_view
from pakfs.unreal.engine import Engine
from pakfs.unreal.packages import is_package, split_part
from pakfs.unreal.paths import first_of, fold


class CompiledSources(NamedTuple):
    files: dict[str, Content]
    skipped: Sequence[tuple[str, str]] = ()  # path and reason
    warnings: Sequence[str] = ()
    new_bases: Mapping[str, bytes] = {}  # for the input folder to keep, once the build has succeeded


def compile_sources(
    files: dict[str, Content],
    game: KnownGame,
    folder: NamedFolder,
    directory: str,
    mappings: str | None,
    engine: Engine | None,
) -> CompiledSources:
    """The paths are those of `game.merged`, from the game's root, even if the folder's own are relative."""
    if not any(map(kind_of_view, files)):
        return CompiledSources(files)
    from pakfs.tools.compiling import Compiler, ModResolver, find_sources, history_of

    files = dict(files)
    sources = {path: files.pop(path) for path in find_sources(list(files), game.merged)}
    mappings = check_mappings(mappings) if mappings else folder.mappings or find_mappings(game.sources)
    resolver = ModResolver(game.merged, files, mappings, engine or folder.engine)
    assets = list(Compiler(resolver, history_of(folder, directory)).compile_all(sources))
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
    return CompiledSources(
        files,
        [(path, "unchanged") for asset in assets for path in asset.unchanged],
        [f"{path}: {warning}" for asset in assets for path, warning in asset.warnings],
        {path: base for asset in assets for path, base in asset.new_bases.items()},
    )
