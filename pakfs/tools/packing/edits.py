"""Compile the files that are named as views onto the game's assets."""

from collections.abc import Sequence
from typing import NamedTuple

from pakfs.formats.content import Content
from pakfs.sources.kinds import NamedFolder
from pakfs.tools.packing.game import KnownGame
from pakfs.unreal.engine import Engine


class CompiledSources(NamedTuple):
    files: dict[str, Content]
    skipped: Sequence[tuple[str, str]] = ()  # path and reason
    warnings: Sequence[str] = ()


def compile_sources(
    files: dict[str, Content],
    game: KnownGame,
    folder: NamedFolder,
    directory: str,
    mappings: str | None,
    engine: Engine | None,
) -> CompiledSources:
    """The paths are those of `game.merged`, from the game's root, even if the folder's own are relative."""
    return CompiledSources(files)
