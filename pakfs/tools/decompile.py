"""Turn a mod into an overlay folder: edited views where they give the asset back, and else its files."""

import errno
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pakfs.assets.package import to_legacy
from pakfs.assets.package.copies import is_misnamed
from pakfs.assets.source import Asset, EditError
from pakfs.assets.values.changes import differences
from pakfs.assets.values.spelling import spelled_like
from pakfs.assets.views.kinds import KINDS
from pakfs.assets.views.view import Edit, Viewer
from pakfs.formats.archive import DELETED
from pakfs.support.errors import PakError, UsageError, log
from pakfs.support.processes import map_each
from pakfs.tools.extract.destination import Destination
from pakfs.tools.merging.mods import ModsAndGame, Parts
from pakfs.tools.merging.translations import has_same_texts
from pakfs.tools.mod_resolver import text_of, view_of
from pakfs.tools.packing.mod_files import Request
from pakfs.tools.unshown import Unshown
from pakfs.tree.asset_files import AssetFiles, group_assets
from pakfs.tree.merged.install import Role
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.origin import Origin
from pakfs.tree.overlay import names
from pakfs.tree.overlay.metadata import (
    Metadata,
    Mounted,
    Original,
    read_metadata,
    record_build,
    start_overlay,
    stored_hash,
)
from pakfs.tree.overlay.originals import EditOriginal, write_original
from pakfs.unreal.packages import MAGIC
from pakfs.unreal.paths import first_of, fold, join

_WORK_PER_BYTE = 16


@dataclass(slots=True)
class Decompiled:
    edits: list[str] = field(default_factory=list)
    kept: list[dict[str, str]] = field(default_factory=list)  # path and reason
    deleted: list[str] = field(default_factory=list)
    left_out: list[dict[str, str]] = field(default_factory=list)


class _EditedView(NamedTuple):
    path: str
    data: bytes
    original: bytes


class _Outcome(NamedTuple):
    """What becomes of one asset. With neither edits nor a reason to keep it, it equals the game's."""

    edits: Sequence[_EditedView] = ()
    reason: str = ""
    converted: Mapping[str, bytes] = {}  # the parts to keep in the place of a Zen package, by suffix


def decompile(request: Request) -> Decompiled:
    """Write the mod that is the request's input into the folder that is its output."""
    _check_folder(request.output, request.force)
    opened = ModsAndGame([request.input], request)
    if len(opened.mods) != 1:
        raise UsageError(f"{request.input}: it holds {len(opened.mods)} mods; name one, or merge them first")
    for layer in (*opened.named.layers, *opened.game.layers):
        if Path(layer.path).resolve().is_relative_to(Path(request.output).resolve()):
            raise UsageError(f"{layer.path}: this archive lies in {request.output}; name another folder")
    [mod] = opened.mods
    grouped = group_assets({entry.path: entry for entry in mod.entries if entry.size != DELETED})
    unfit = {path: "its name is that of an edited view" for asset in grouped.values() for path in asset.edits}
    reserved = filter(_is_reserved, (entry.path for entry in mod.entries))
    unfit |= dict.fromkeys(reserved, "an overlay keeps this name for itself")
    unfit |= {f"chunk {raw.hex()}": "it has no path, so a folder cannot hold it" for raw in mod.pathless}
    result = Decompiled()
    result.left_out = [{"path": path, "reason": reason} for path, reason in sorted(unfit.items())]
    result.deleted = sorted({entry.path for entry in mod.entries if entry.size == DELETED} - unfit.keys())
    assets = [
        asset
        for _, asset in sorted(grouped.items())
        if asset.parts and unfit.keys().isdisjoint(asset.paths.values())
    ]
    outcomes = list(zip(assets, map_each(_Decompiler(opened).outcome, assets, _weight), strict=True))
    opened.warn_of_doubt(next(iter(asset.paths.values())) for asset in assets)
    _write(opened, outcomes, result)
    if copies := _copies(opened, (asset for asset, outcome in outcomes if outcome.reason)):
        cause = "the mod has it under a name that is not its own, and a build renames it"
        log.warning("%s: %s; to keep it as it is, remove it and merge the mod", first_of(copies), cause)
    if unfit:
        cure = "to keep all of the mod, merge it with the one that you build"
        log.warning("%s: left out, as %s; %s", first_of(sorted(unfit)), unfit[min(unfit)], cure)
    return result


def _copies(opened: ModsAndGame, assets: Iterable[AssetFiles[Entry]]) -> list[str]:
    """Return the packages that were saved under another name. Some mods remove an asset in that way."""
    paths = []
    for files in assets:
        with suppress(PakError):
            if files.header and is_misnamed(opened.decoder.loader.parse(opened.asset(files.parts))):
                paths.append(files.header.path)
    return paths


def _check_folder(directory: str, force: bool) -> None:
    if os.path.lexists(directory) and not os.path.isdir(directory):
        raise FileExistsError(errno.EEXIST, "is not a folder; name the folder to write last", directory)
    if not force and os.path.isdir(directory) and os.listdir(directory):
        cause = "is not empty; name a new folder, or pass --force to replace the files that the mod has"
        raise FileExistsError(errno.EEXIST, cause, directory)
    if os.path.isdir(directory) and (metadata := read_metadata(directory)) and metadata.origin.relative:
        raise UsageError(f"{directory}: this overlay was made with --relative; name another folder")


def _is_reserved(path: str) -> bool:
    return any(names.is_reserved(name, at_top=not level) for level, name in enumerate(path.split("/")))


def _weight(asset: AssetFiles[Entry]) -> int:
    return _WORK_PER_BYTE * sum(entry.size for entry in asset.parts.values())


class _Decompiler:
    def __init__(self, opened: ModsAndGame) -> None:
        self._opened = opened
        self._decoder = opened.decoder

    def outcome(self, files: AssetFiles[Entry]) -> _Outcome:
        path = next(iter(files.paths.values()))
        games = self._opened.games_parts(path)
        # Reading them also checks their hashes.
        digests = {suffix: entry.sha256() for suffix, entry in files.parts.items()}
        if all(suffix in games and games[suffix].sha256() == digest for suffix, digest in digests.items()):
            return _Outcome()
        try:
            if not games:
                raise EditError("the game has no such file")
            return _Outcome(self._edits(games, files.parts))
        except PakError as error:
            reason = error.problems[0] if isinstance(error, EditError) else str(error)
            return _Outcome(reason=reason, converted=self._with_its_imports(files, games))

    def _edits(self, games: Parts, parts: Parts) -> list[_EditedView]:
        """Return the fewest views that turn the game's asset into the mod's, or raise why there are none."""
        game, mod = self._opened.asset(games), self._opened.asset(games | parts)
        built = game
        edits: list[_EditedView] = []
        done: list[str] = []
        applying = (kind for kind in KINDS.values() if fold(game.path).endswith(kind.applies_to))
        kinds = [kind for kind in applying if kind.suffixes and kind.viewer.compile is not Viewer.compile]
        for kind in kinds:
            ours, theirs = view_of(self._decoder, kind, built), view_of(self._decoder, kind, mod)
            original = view_of(self._decoder, kind, game) if edits else ours
            if not (ours and theirs and original) or ours.original() == theirs.original():
                continue
            edit = Edit(b"".join(theirs.extracted()), original.original(), game, done)
            if changed := self._decoder.viewer(kind).compile(built, edit).parts:
                built, done = built.with_parts(changed), [*done, theirs.suffix]
                edits.append(_EditedView(game.path + theirs.suffix, edit.data, original.original()))
                if not self._what_differs(built, mod, games | parts):
                    return edits
        if not kinds:
            raise EditError("this kind of file has no view")
        cause = self._what_differs(built, mod, games | parts)
        raise EditError(cause or "it differs from the game's only in how it is stored")

    def _what_differs(self, built: Asset, mod: Asset, parts: Parts) -> str | None:
        """Say what the compiled views lack of the mod's asset, or return None if they give it back."""
        if "" in parts:
            data = (asset.header.read(0, asset.header.size) for asset in (built, mod))
            return None if has_same_texts(*data) else "its views do not show all that the mod changes"
        json = self._decoder.json
        ours = json.document(built)
        theirs = spelled_like(
            ours, json.document(mod), json.is_unversioned(built) != json.is_unversioned(mod)
        )
        if places := differences(ours, theirs):
            return f"compiling its views would not give back {first_of(places)}"
        # Constants are compared as text, since their bytes depend on the order of names and imports.
        outlines = [Unshown(self._decoder, asset, parts, in_outline=True) for asset in (built, mod)]
        code = [text_of(self._decoder, KINDS["code"], asset) for asset in (built, mod)]
        if outlines[0].differences(outlines[1]) or code[0] != code[1]:
            if problem := json.render(mod).error:
                return f"its JSON is incomplete: {problem}"
            return "compiling its views would not give back data that has no JSON, such as pixels or code"
        return None

    def _with_its_imports(self, files: AssetFiles[Entry], games: Parts) -> dict[str, bytes]:
        """Convert a Zen package if it imports others than the game's, and only its container lists them."""
        if not (files.header and files.header.chunk_id):
            return {}
        try:
            asset, loader = self._opened.asset(files.parts), self._decoder.loader
            known = list(self._opened.asset(games).imported_packages()) if games else []
            if asset.header.read(0, len(MAGIC)) == MAGIC or loader.load(asset).fits[-1] >= (5, 3):
                return {}
            return {} if list(asset.imported_packages()) == known else to_legacy(loader, asset)
        except PakError as error:
            log.warning("%s: a build may not know what it imports: %s", files.header.path, error)
            return {}


def _write(
    opened: ModsAndGame, outcomes: list[tuple[AssetFiles[Entry], _Outcome]], result: Decompiled
) -> None:
    request, game = opened.input.request, opened.game
    folder = request.output
    replaced = {path for asset, outcome in outcomes if outcome.reason for path in asset.paths.values()}
    originals = [
        Original(
            entry.size, entry.sha256().hex() if path in replaced else None, stored_hash(entry), entry.path
        )
        for path in sorted([*replaced, *result.deleted])
        if (entry := game.file(path, Role.GAME))
    ]
    mappings = os.path.abspath(request.mappings) if request.mappings else None
    mounted = Mounted(
        sorted(map(os.path.abspath, request.game)), mappings, str(request.engine) if request.engine else None
    )
    os.makedirs(folder, exist_ok=True)
    start_overlay(folder, Origin.of(game.tree().archives, relative=False), mounted, originals)
    # If the mod is installed, it must not be taken for the game.
    for archive in opened.named.installed.archives:
        record_build(folder, Metadata.identity_of(archive), archive.disk_size)
    with Destination(folder) as destination:
        for asset, outcome in outcomes:
            for edit in outcome.edits:
                write_original(folder, edit.path, EditOriginal(edit.original))
                destination.write(edit.path, [edit.data])
                result.edits.append(edit.path)
            for suffix in sorted({*asset.parts, *outcome.converted}) if outcome.reason else ():
                path, data = asset.path(suffix), outcome.converted.get(suffix)
                destination.write(path, [data] if data else asset.parts[suffix].stream())
                result.kept.append({"path": path, "reason": outcome.reason})
        for path in result.deleted:
            parent, _, name = path.rpartition("/")
            marker, contents = names.whiteout_for(name)
            destination.write(join(parent, marker), [contents])
