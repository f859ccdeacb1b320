"""Compile sources, the files that are named as views, onto a game's assets."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property

from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import KINDS, Kind, kind_of_view
from pakfs.assets.views.view import Edit, View
from pakfs.formats.content import Content
from pakfs.sources.kinds import NamedFolder
from pakfs.sources.sidecar import digest_of, unpack_text
from pakfs.support.errors import PakError
from pakfs.support.processes import map_files
from pakfs.tree.base import Node
from pakfs.tree.decoded.resolver import TreeResolver
from pakfs.tree.merged.layers import is_in_mod_folder
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.metadata import Baseline, read_base
from pakfs.unreal.engine import Engine
from pakfs.unreal.packages import BULK_SUFFIXES, split_part
from pakfs.unreal.paths import fold, prefix_of

MOST_SOURCE_BYTES = 1 << 30
_WORK_PER_BYTE = 16
_CHANGED_SINCE_EXTRACTION = (
    "the game's asset, or the mappings, changed after this file was extracted, so building it sets back "
    "whatever an update changed there; to keep that, extract it again and redo your edit"
)


@dataclass(frozen=True, slots=True)
class History:
    """What a folder remembers of the views that its sources started from."""

    directory: str | None = None  # which keeps their bases
    prefix: str = ""  # what its paths lack of the game's
    digests: Mapping[str, str] = field(default_factory=dict)  # of each file as extracted, by folded path
    texts: Mapping[str, str] = field(default_factory=dict)  # of the views as extracted, packed, by digest
    without_base: Collection[str] = ()  # the sources that count whole

    def own_path(self, path: str) -> str:
        return path[len(self.prefix) :]

    def digest(self, path: str) -> str | None:
        return None if path in self.without_base else self.digests.get(fold(self.own_path(path)))

    def is_as_extracted(self, path: str, content: Content) -> bool:
        digest = self.digest(path)
        return digest is not None and digest == digest_of(content.pieces())

    def base(self, path: str) -> bytes | None:
        if path in self.without_base:
            return None
        kept = read_base(self.directory, self.own_path(path)) if self.directory else None
        return unpack_text(self.texts, self.digest(path)) if kept is None else kept


def history_of(folder: NamedFolder, directory: str) -> History:
    prefix = prefix_of(folder.origin.mount_point) if folder.origin and folder.origin.relative else ""
    digests = {fold(path): digest for path, digest in folder.digests.items()}
    home = folder.overlay or (directory if os.path.isdir(directory) else None)
    return History(home, prefix, digests, folder.texts)


@dataclass(slots=True)
class CompiledAsset:
    """What became of the sources of one asset. Each message is with the path of its source."""

    files: dict[str, bytes] = field(default_factory=dict)  # the parts that changed, by path
    edited: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    problems: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)
    new_bases: dict[str, bytes] = field(default_factory=dict)  # for the sources that had none

    def add(self, asset_path: str, edit_path: str, compiled: Compiled) -> None:
        stem = asset_path.rpartition(".")[0]
        self.files |= {stem + suffix: data for suffix, data in compiled.parts.items()}
        self.files |= compiled.other_files
        self.warnings += ((edit_path, warning) for warning in compiled.warnings)


class ContentNode(Node):
    """A file of a mod, for the asset layer to read. It is held in memory from the first read on."""

    is_dir = False

    def __init__(self, path: str, content: Content) -> None:
        self.path, self.name, self.size = path, path.rpartition("/")[2], content.size
        self.inode = self.mtime_ns = 0
        self._content = content

    @cached_property
    def _data(self) -> bytes:
        return b"".join(self._content.pieces())

    def read(self, offset: int, size: int) -> bytes:
        return self._data[offset : offset + size]


class ModResolver(TreeResolver):
    """A mod's files over the game."""

    def __init__(
        self, game: MergedTree, files: Mapping[str, Content], mappings: str | None, engine: Engine | None
    ) -> None:
        super().__init__(game, game, mappings, engine)
        self._files = {fold(path): (path, content) for path, content in files.items()}

    def file(self, path: str) -> Node | None:
        own = self._files.get(fold(path))
        return ContentNode(*own) if own else super().file(path)


def find_sources(paths: Iterable[str], game: MergedTree) -> list[str]:
    """A file of the game's own is no source, whatever its name."""
    return [path for path in paths if kind_of_view(path) and not game.get(path)]


class Compiler:
    """`resolver` shows the other files of the mod over `game`; `deleted` has the paths that it deletes."""

    def __init__(
        self, resolver: TreeResolver, game: MergedTree, history: History, deleted: Iterable[str]
    ) -> None:
        self._game = game
        self._baseline = Baseline(game, None)
        self._deleted = set(map(fold, deleted))
        self._resolver = resolver
        self._history = history
        self._decoder = Decoder(resolver)

    def compile_all(self, sources: Mapping[str, Content]) -> Iterator[CompiledAsset]:
        """Work on all cores. The sources of one asset go together, as each builds on the one before."""
        by_asset = defaultdict(list)
        for path, content in sorted(sources.items()):
            if kind := kind_of_view(path):
                by_asset[fold(path.rpartition(".")[0])].append((kind, path, content))

        def work(batch: list[list[tuple[Kind, str, Content]]]) -> Iterator[list[CompiledAsset]]:
            yield [self._compile_asset(group) for group in batch]

        def weight(group: list[tuple[Kind, str, Content]]) -> int:
            return _WORK_PER_BYTE * sum(content.size for _, _, content in group)

        with closing(map_files(work, by_asset.values(), weight)) as batches:
            for batch in batches:
                yield from batch

    def _compile_asset(self, sources: Sequence[tuple[Kind, str, Content]]) -> CompiledAsset:
        result = CompiledAsset()
        order = list(KINDS.values())
        for kind, path, content in sorted(sources, key=lambda source: order.index(source[0])):
            try:
                changed = self._compile_source(kind, path, content, result)
                (result.edited if changed else result.unchanged).append(path)
            except EditError as error:
                result.problems += ((path, problem) for problem in error.problems)
            except PakError as error:
                result.problems.append((path, str(error)))
        return result

    def _compile_source(self, kind: Kind, path: str, content: Content, result: CompiledAsset) -> bool:
        """Add a source's changes to `result`, and return whether it has any."""
        if content.size > MOST_SOURCE_BYTES:
            raise EditError(f"it is past the limit of {MOST_SOURCE_BYTES >> 20} MiB for a source")
        source, base = b"".join(content.pieces()), self._history.base(path)
        header = self._header_for(path)
        if header is None:
            asset_path = path.rpartition(".")[0]
            result.add(asset_path, path, self._decoder.viewer(kind).create(asset_path, source))
            return True
        original = self._resolver.asset_of(header)
        self._check_hashes(header, kind)
        stem = header.path.rpartition(".")[0]
        earlier = {fold(part.removeprefix(stem)): data for part, data in result.files.items()}
        suffix, *done = (fold(edited[edited.rindex(".") :]) for edited in (path, *result.edited))
        edit = Edit(source, suffix, base, original, done)
        compiled = self._decoder.viewer(kind).compile(original.with_parts(earlier), edit)
        result.add(header.path, path, compiled)
        if not compiled.parts:
            if not self._only_a_mod_has_it(kind, header, edit):
                return False
            result.files.setdefault(header.path, header.read(0, header.size))
        elif base is None and (view := self._view_of(kind, original)):
            if self.started_from_game(path) is False:
                result.warnings.append((path, _CHANGED_SINCE_EXTRACTION))
            elif new_base := view.original():
                result.new_bases[self._history.own_path(path)] = new_base
        return True

    def started_from_game(self, path: str) -> bool | None:
        """Tell whether a source started from the view as the game has it now, or None if that is unknown."""
        kind, header = kind_of_view(path), self._resolver.file(path.rpartition(".")[0])
        with suppress(PakError):  # compiling it reports that
            if kind and header and (view := self._view_of(kind, self._resolver.asset_of(header))):
                if (base := self._history.base(path)) is not None:
                    return base == view.original()
                if digest := self._history.digest(path):
                    return digest == digest_of(view.extracted())
        return None

    def _header_for(self, path: str) -> Node | None:
        asset_path = path.rpartition(".")[0]
        stem, suffix = split_part(asset_path)
        sides = (".uexp", *BULK_SUFFIXES) if suffix else ()
        for part in (asset_path, *(stem + side for side in sides)):
            if fold(part) in self._deleted:
                name = part.rpartition("/")[2]
                raise EditError(f"the mod also deletes {name}; remove this file, or take the deletion back")
        return self._resolver.file(asset_path)

    def _only_a_mod_has_it(self, kind: Kind, header: Node, edit: Edit) -> bool:
        """A patch that has this very edit may be an unknown build of the mod, which is about to go."""
        claims = self._game.claims(header.path)
        mods = {
            entry.archive
            for entry in claims
            if is_in_mod_folder(entry.layer) or not self._baseline.is_surely_games(entry)
        }
        if header.archive not in mods:
            return False
        unmodded = TreeResolver(self._game, self._game, ignored=mods).asset(header.path)
        try:
            return bool(
                unmodded
                and self._decoder.viewer(kind).compile(unmodded, edit._replace(unedited=unmodded)).parts
            )
        except PakError:
            return True

    def _check_hashes(self, header: Node, kind: Kind) -> None:
        """Damage in the game's file would otherwise go into the mod, under a fresh hash."""
        for part in self._resolver.parts(header, with_bulk=kind.reads_bulk):
            for _ in part.stream() if part.archive else ():
                pass

    def _view_of(self, kind: Kind, asset: Asset) -> View | None:
        with suppress(PakError):
            return next(iter(self._decoder.viewer(kind).find(asset)), None)
        return None
