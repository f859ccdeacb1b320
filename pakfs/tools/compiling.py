"""Compile edits, the files that are named as views, onto a game's assets.

An edit is compiled onto the game's own asset; onto an installed mod's only if it started from that.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product, takewhile

from pakfs.assets.references import NOBODY_HAS
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import KINDS, Kind, kind_of_view
from pakfs.assets.views.view import Edit
from pakfs.formats.archive import Archive
from pakfs.formats.content import BytesContent, Content
from pakfs.sources.sidecar import digest_of
from pakfs.support.errors import PakError
from pakfs.support.processes import map_each
from pakfs.tools.history import MOST_EDIT_BYTES, Learnt
from pakfs.tools.mod_resolver import AssetVersion, ModResolver, text_of
from pakfs.tools.packing.mod_files import ModFiles
from pakfs.tools.updates import EditFile, Rebasing, some_places, summed_up
from pakfs.tree.asset_files import AssetFiles, asset_key, group_assets
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.tree.overlay.originals import EditOriginal
from pakfs.unreal.packages import is_package
from pakfs.unreal.paths import fold

_WORK_PER_BYTE = 16


@dataclass(slots=True)
class CompiledAsset:
    """What became of the edits of one asset. Each message is with the path of its edit.

    It comes from a worker process, so it names archives by their places in `GameInstall.layers`.
    """

    path: str  # of the asset
    files: dict[str, bytes] = field(default_factory=dict)  # those that changed, by path
    is_new: bool = False  # made from its edits alone, as the game has none
    edited: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    problems: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)
    notes: list[tuple[str, str]] = field(default_factory=list)
    views: dict[str, tuple[bytes, bytes]] = field(default_factory=dict)  # before and after, if asked for
    learnt: Learnt = field(default_factory=Learnt)
    ignored: list[int] = field(default_factory=list)  # the archives above the one that it was compiled onto
    builds: list[int] = field(default_factory=list)  # those of them that have all of the edits already
    in_doubt: int | None = None  # the one that it was compiled onto, if that is only taken for an update

    def add(self, edit_path: str, compiled: Compiled) -> None:
        stem = self.path.rpartition(".")[0]
        self.files |= {stem + suffix: data for suffix, data in compiled.parts.items()}
        self.files |= compiled.other_files
        self.warnings += ((edit_path, warning) for warning in summed_up(compiled.warnings))
        (self.edited if compiled.parts or compiled.other_files else self.unchanged).append(edit_path)

    @property
    def lacks_target(self) -> bool:
        """Whether an edit refers to something that was not there."""
        return any(NOBODY_HAS in message for _, message in (*self.problems, *self.warnings))

    def parts(self) -> dict[str, bytes]:
        """Return the asset's own files among those that changed, by lower-case suffix."""
        stem = self.path.rpartition(".")[0]
        own = (path for path in self.files if asset_key(path) == asset_key(self.path))
        return {fold(path[len(stem) :]): self.files[path] for path in own}

    def built(self, version: AssetVersion) -> Asset:
        """Return a version of the asset as the edits so far leave it."""
        return version.asset.with_parts(self.parts())

    @contextmanager
    def noting_problems(self, path: str) -> Iterator[None]:
        try:
            yield
        except PakError as error:
            problems = error.problems if isinstance(error, EditError) else [str(error)]
            self.problems += ((path, problem) for problem in problems)


class Compiler:
    """Compiles a mod's edits onto the game. `keeps_views` asks for each text view before and after."""

    def __init__(self, mod: ModFiles, game: GameInstall, keeps_views: bool) -> None:
        self._game, self._files, self._input = game, mod.files, mod.input
        self._keeps_views = keeps_views
        self._deleted = {asset_key(path): path for path in mod.deleted if not kind_of_view(path)}
        self._numbers = {layer.archive: number for number, layer in enumerate(game.layers)}
        self._tools: dict[tuple[frozenset[Archive], bool], tuple[ModResolver, Decoder]] = {}
        self._builds: set[int] = set()  # archives in doubt that have turned out to be builds of these edits
        self._shown: set[str] = set()  # the compiled files that later edits can see

    def compile_all(self, edits: Iterable[str]) -> list[CompiledAsset]:
        """Compile on all cores. The edits of one asset go together, as each builds on the one before."""
        assets = group_assets({path: self._files[path] for path in sorted(edits)})
        results: dict[str, CompiledAsset] = {}

        def compile_each(keys: list[str]) -> None:
            self._tools_for(frozenset())  # before any fork
            compiled = map_each(self._compile_asset, map(assets.__getitem__, keys), _weight)
            results.update(zip(keys, compiled, strict=True))

        resolver, _ = self._tools_for(frozenset())
        existing = [key for key, asset in assets.items() if resolver.file(_viewed_path(asset))]
        # New assets come first, since other edits may refer to them.
        compile_each([key for key, asset in assets.items() if not resolver.file(_viewed_path(asset))])
        if existing:
            self._show(results.values())
            compile_each(existing)
        self._builds.update(number for result in results.values() for number in result.builds)
        compile_each([key for key, result in results.items() if result.in_doubt in self._builds])
        # An edit may also refer to an object that another adds.
        while any(result.lacks_target for result in results.values()) and self._show(results.values()):
            compile_each([key for key, result in results.items() if result.lacks_target])
        return list(results.values())

    def _show(self, results: Iterable[CompiledAsset]) -> bool:
        """Let later edits see the packages that are done, and return whether any is news to them."""
        done = {
            path: BytesContent(data)
            for result in results
            if is_package(result.path) and not result.lacks_target
            for path, data in result.files.items()
            if path not in self._shown
        }
        if done:
            self._shown.update(done)
            self._files, self._tools = {**self._files, **done}, {}
        return bool(done)

    def _compile_asset(self, asset: AssetFiles[Content]) -> CompiledAsset:
        path = _viewed_path(asset)
        unread, edits = CompiledAsset(path), []
        for kind, edit_path in product(KINDS.values(), asset.edits):
            if kind_of_view(edit_path) is kind:
                with unread.noting_problems(edit_path):
                    edits.append(self._read(kind, edit_path, path))
        result = self._compile_edits(path, edits)
        result.problems += unread.problems
        return result

    def _read(self, kind: Kind, path: str, asset_path: str) -> EditFile:
        content = self._files[path]
        if content.size > MOST_EDIT_BYTES:
            raise EditError(f"it is past the limit of {MOST_EDIT_BYTES >> 20} MiB for an edited view")
        if deleted := self._deleted.get(asset_key(path)):
            name = deleted.rpartition("/")[2]
            raise EditError(f"the mod also deletes {name}; remove this file, or take the deletion back")
        if not fold(path).startswith(fold(asset_path)):
            raise EditError(
                "the mod edits a .uasset and a .umap of this name, which are one package; keep one"
            )
        return EditFile(path, kind, content, self._input.history)

    def _compile_edits(self, path: str, edits: list[EditFile]) -> CompiledAsset:
        """Go down the installed versions of an asset, to the first that the edits are for and change.

        One that has all of them already may be a build that nothing has recorded, as after a fresh clone.
        """
        versions = self._versions(path)
        games = [version for version in versions if version.role is Role.GAME]
        mods = [*self._replaced(path), *takewhile(lambda version: version.role is not Role.GAME, versions)]
        for edit in edits:
            self._note_mod(edit, mods, games)
        result, builds = CompiledAsset(path), []
        for version in versions:
            is_last = version.role is Role.GAME or version is versions[-1]
            is_start = version.role is not Role.GAME and any(edit.started_from(version) for edit in edits)
            number = self._numbers[version.header.archive] if version.header.archive else -1
            if not (is_last or is_start) and (version.role is Role.MOD or number in self._builds):
                continue
            result = self._compile_onto(version, edits, games)
            result.in_doubt = number if version.role is Role.IN_DOUBT and not (is_last or is_start) else None
            if result.files or result.problems or is_last:
                break
            if version.role is Role.IN_DOUBT:
                builds.append(version)
        if not (games or result.files or result.problems or any(edit.original for edit in edits if versions)):
            created = self._create(path, edits)
            result = result if versions and created.problems else created
        elif result.files:
            self._note_builds(result, edits, builds, version)
        return result

    def _note_builds(
        self, result: CompiledAsset, edits: list[EditFile], builds: list[AssetVersion], version: AssetVersion
    ) -> None:
        """Say what the result lacks of each archive that was taken for a build, in case it is an update."""
        result.builds = [self._numbers[build.header.archive] for build in builds if build.header.archive]
        built = result.built(version)
        for build, edit in product(builds, edits):
            texts = build.text(edit.kind), text_of(version.decoder, edit.kind, built)
            if places := edit.differences(*texts):
                cause = f"{build.name} has this edit already, so it is taken for an earlier build of it"
                result.warnings.append(
                    (edit.path, f"{cause}; the mod differs from that in {some_places(places)}")
                )

    def _tools_for(
        self, ignored: frozenset[Archive], with_builds: bool = False
    ) -> tuple[ModResolver, Decoder]:
        if (key := (ignored, with_builds)) not in self._tools:
            tree = self._game.installed if with_builds else self._game.tree()
            resolver = ModResolver(
                tree, self._files, self._input.mappings, self._input.request.engine, ignored
            )
            self._tools[key] = resolver, Decoder(resolver)
        return self._tools[key]

    def _version(
        self, path: str, ignored: frozenset[Archive], with_builds: bool = False
    ) -> AssetVersion | None:
        resolver, decoder = self._tools_for(ignored, with_builds)
        if (header := resolver.file(path)) is None:
            return None
        role = self._game.role(header.archive) if header.archive else Role.GAME  # the mod's own file
        return AssetVersion(header, role, ignored, resolver, decoder)

    def _versions(self, path: str) -> list[AssetVersion]:
        """Return an asset as each archive has it, from the top down; or only as the mod itself has it."""
        versions, ignored = [], frozenset[Archive]()
        while version := self._version(path, ignored):
            versions.append(version)
            if not version.header.archive:
                break
            ignored |= {version.header.archive}
            if not self._game.tree().winner(path, without=ignored):
                break
        return versions

    def _replaced(self, path: str) -> list[AssetVersion]:
        """Return an asset as a mount shows it, if that is from a mod which this build replaces."""
        recorded = frozenset(self._game.recorded_builds)
        top = self._game.installed.winner(path, without=recorded)
        is_replaced = top is not None and self._game.role(top.archive) is Role.EARLIER_BUILD
        return (
            [version] if is_replaced and (version := self._version(path, recorded, with_builds=True)) else []
        )

    def _note_mod(self, edit: EditFile, mods: Sequence[AssetVersion], games: Sequence[AssetVersion]) -> None:
        """If an edit started from a mod, keep the game's own view too: the mod may be gone next time."""
        if games and edit.kind.is_text and not (edit.original and edit.original.game_text):
            mod = next(filter(edit.started_from, mods), None)
            if mod and (text := edit.original.text if edit.original else mod.text(edit.kind)):
                edit.original = EditOriginal(text, mod.name, games[0].text(edit.kind))

    def _create(self, path: str, edits: list[EditFile]) -> CompiledAsset:
        """Make an asset that the game lacks from one edit, and compile the others onto it."""
        result, (resolver, decoder) = CompiledAsset(path, is_new=True), self._tools_for(frozenset())
        for edit in sorted(edits, key=lambda edit: edit.kind.is_text):
            with result.noting_problems(edit.path):
                if parts := result.parts():
                    self._compile_onto_new(edit, resolver.new_asset(path, parts), decoder, result)
                else:
                    result.add(edit.path, decoder.viewer(edit.kind).create(path, edit.data))
                    if edit.original and not edit.original.mod:
                        cause = "the game no longer has the asset that it started from, so it makes a new one"
                        result.warnings.append((edit.path, f"{cause}; if that has moved, move this file too"))
        return result

    def _compile_onto_new(
        self, edit: EditFile, asset: Asset, decoder: Decoder, result: CompiledAsset
    ) -> None:
        """Apply only what the user changed: the rest of a text may describe an earlier picture or sound."""
        text = text_of(decoder, edit.kind, asset)
        original = edit.original.text if edit.original and text else None
        given = _as_edit(edit, original, asset, result)
        result.add(edit.path, decoder.viewer(edit.kind).compile(asset, given))
        if places := edit.reverted(original, text, edit.data):
            note = f"the mod has the new asset's present values, not this file's, in {some_places(places)}"
            result.notes.append((edit.path, note))
        if text and not original and edit.written_ns is not None:
            result.learnt.originals[self._input.history.own_path(edit.path)] = EditOriginal(text)

    def _compile_onto(
        self, version: AssetVersion, edits: list[EditFile], games: Sequence[AssetVersion]
    ) -> CompiledAsset:
        result = CompiledAsset(version.header.path, ignored=[self._numbers[each] for each in version.ignored])
        for edit in edits:
            with result.noting_problems(edit.path):
                # Damage in the game's file would otherwise go into the mod, under a fresh hash.
                for part in version.resolver.parts(version.header, with_bulk=edit.kind.reads_bulk):
                    for _ in part.stream() if part.archive else ():
                        pass
                self._compile_edit(Rebasing(edit, version, games), result)
        built = result.built(version)
        for edit in edits if self._keeps_views else ():
            if edit.kind.is_text:
                after = text_of(version.decoder, edit.kind, built) if edit.path in result.edited else None
                result.views[edit.path] = version.text(edit.kind) or b"", after or edit.data
        return result

    def _compile_edit(self, rebasing: Rebasing, result: CompiledAsset) -> None:
        edit, version = rebasing.edit, rebasing.version
        if old := rebasing.unedited_copy_of():
            cause = f"it is the unedited view of the game's older asset in {old.name}, so it is left out"
            result.warnings.append((edit.path, f"{cause}; remove it, or make your edit in a mount"))
            result.unchanged.append(edit.path)
            return
        original = rebasing.original
        if edit.kind.is_text and result.edited:  # with no original, it would undo the earlier edits
            original = original or version.text(edit.kind)
        elif rebasing.is_current:
            original = None  # which spares the viewer a second look at the game's view
        given, viewer = _as_edit(edit, original, version.asset, result), version.decoder.viewer(edit.kind)
        result.add(edit.path, viewer.compile(result.built(version), given))
        is_edited, own_path = edit.path in result.edited, self._input.history.own_path(edit.path)
        result.notes += ((edit.path, note) for note in rebasing.notes(is_edited))
        if is_edited:
            result.warnings += ((edit.path, warning) for warning in rebasing.warnings(result.built(version)))
        if kept := rebasing.to_keep(is_edited):
            if kept != edit.kept:
                result.learnt.originals[own_path] = kept
            if edit.kind.is_text and (kept != edit.kept or (edit.last_seen_ns and not edit.is_known)):
                result.learnt.edits[own_path] = digest_of([edit.data]), kept.digest
        elif not is_edited and edit.written_ns is not None and version.role is Role.GAME:
            result.learnt.unedited[own_path] = digest_of([edit.data])
            # Saved in another form, its digest will not tell a later edit which view it started from.
            if edit.kind.is_text and (text := version.text(edit.kind)) and text != edit.data:
                result.learnt.originals[own_path] = EditOriginal(text)


def _viewed_path(asset: AssetFiles[Content]) -> str:
    """Return the path of the file that an asset's edits are views of."""
    return min(asset.edits).rpartition(".")[0]


def _weight(asset: AssetFiles[Content]) -> int:
    return _WORK_PER_BYTE * sum(content.size for content in asset.edits.values())


def _as_edit(edit: EditFile, original: bytes | None, unedited: Asset, result: CompiledAsset) -> Edit:
    earlier = [fold(path[path.rindex(".") :]) for path in result.edited]
    return Edit(edit.data, original, unedited, earlier)
