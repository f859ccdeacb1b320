"""`Game.mod`: a mod that a program writes, and that the stages of `pakfs-build --patch` then build."""

import json
import os
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from pakfs.api.game import StrPath
from pakfs.assets.document.parsing import parse_document
from pakfs.assets.references import plain_path
from pakfs.assets.source import EditError
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import asset_of_view
from pakfs.formats.content import BytesContent, Content
from pakfs.formats.names import Names
from pakfs.sources.discovery import is_loose_asset
from pakfs.sources.kinds import NamedFolder
from pakfs.sources.session import Session
from pakfs.sources.sidecar import digest_of, pack_text
from pakfs.support.atomic import check_target
from pakfs.support.errors import UsageError, collected_warnings, log
from pakfs.support.journal import mend
from pakfs.support.processes import no_progress
from pakfs.tools.mod_resolver import ModResolver
from pakfs.tools.packing.advice import warnings_for
from pakfs.tools.packing.contents import EntryContent
from pakfs.tools.packing.mod_files import Input, ModFiles, Request
from pakfs.tools.packing.names import names_zip, pak_path
from pakfs.tools.packing.plan import plan_outputs
from pakfs.tools.packing.writing import write_outputs
from pakfs.tools.which import with_suggestion
from pakfs.tree.asset_files import asset_key, find_asset
from pakfs.tree.base import Node
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.tree.merged.layers import Layer, listed_folders
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.metadata import Metadata, read_builds
from pakfs.unreal.packages import is_package, split_part
from pakfs.unreal.paths import fold

_DEEPEST = 200


class _OpenEdit(NamedTuple):
    path: str  # of the JSON view
    document: list[Any]
    digest: str | None  # of the document while it was unedited; None if it never was
    original: bytes | None  # the view that it started from, if that is not the game's own


class Mod:
    """A mod that is built when it is closed, or when its `with` block ends without an error.

    Paths are as for `Game`, or package names. Safe to share between threads.
    """

    def __init__(self, session: Session, output: str, force: bool) -> None:
        mend(output)
        check_target(output if names_zip(output) else pak_path(output), force)
        self.outputs: list[str] = []
        self.warnings: list[str] = []
        self._session = session
        self._prefix = session.sole_prefix if session.options.relative else ""
        self._game = _install_for(session, output)
        self._request = Request(
            input="",
            output=output,
            patch=True,
            force=force,
            mappings=session.mappings,
            engine=session.options.engine,
        )
        self._resolver = ModResolver(self._game.tree(), {}, session.mappings, session.options.engine)
        self._decoder = Decoder(self._resolver)
        self._files: dict[str, tuple[str, Content]] = {}  # each of these three is by folded path
        self._edits: dict[str, _OpenEdit] = {}
        self._deleted: dict[str, str] = {}
        self._closed = False
        self._lock = threading.Lock()

    def edit(self, path: StrPath) -> list[Any]:
        """Return a package's JSON view as lists and dicts. What they hold at the end goes into the mod."""
        with self._lock:
            header = self._existing(path, view=".json")
            if not is_package(header.path):
                raise UsageError(f"{header.path}: only a package has a JSON view; use write for other files")
            if (key := fold(header.path + ".json")) not in self._edits:
                self._edits[key] = self._open_edit(header)
            return self._edits[key].document

    def copy(self, path: StrPath, new_path: StrPath) -> None:
        """Copy an asset or a file, without its edits. The build renames a package after its new place."""
        with self._lock:
            file = self._existing(path)
            parts = find_asset(file.path, self._file).parts if is_package(file.path) else {"": file}
            suffix = next(suffix for suffix, part in parts.items() if part.path == file.path)
            target = self._path_of(new_path, suffix)
            if not fold(target).endswith(suffix):
                raise UsageError(f"{target}: the copy of a {suffix} needs that ending, or a package name")
            contents = {suffix: _content_of(part) for suffix, part in parts.items()}
            self._take_back(target)
            for own, content in contents.items():
                self._put(target[: len(target) - len(suffix)] + own, content)

    def write(self, path: StrPath, data: bytes | bytearray | memoryview | str) -> None:
        """Add or replace a file; text is UTF-8. One with the name of a view is compiled onto its asset."""
        if not isinstance(data, bytes | bytearray | memoryview | str):
            raise TypeError(f"data is bytes or text, not {type(data).__name__}")
        with self._lock:
            self._put(
                self._path_of(path), BytesContent(data.encode() if isinstance(data, str) else bytes(data))
            )

    def delete(self, path: StrPath) -> None:
        """Delete a file, a whole package or a folder from the game, and from what the mod has so far."""
        with self._lock:
            name = self._path_of(path)
            games = [file.path for file in self._game.tree().files_at(name)]
            if is_package(name):
                games += self._game.asset(name).paths.values()
            if not (self._take_back(name) or games):
                raise with_suggestion(self._session, os.fspath(path))
            self._deleted |= {fold(file): file for file in games}

    def close(self) -> None:
        """Build the mod, and fill in `outputs` and `warnings`. If that fails, nothing is written."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
            with collected_warnings() as records:
                plan = plan_outputs(self._mod_files(), self._game)
                written = write_outputs(plan, no_progress)
                for note in plan.files.notes:
                    log.info("%s", note)
                for warning in warnings_for(plan):
                    log.warning("%s", warning)
            self.outputs = list(dict.fromkeys(path for result in written for path in result.sizes))
            self.warnings = [
                record.getMessage() for record in records if record.thread == threading.get_ident()
            ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._closed |= failure is not None
        self.close()

    def _path_of(self, path: StrPath, suffix: str = ".uasset") -> str:
        """Return the path in the game of a file that need not exist. `suffix` is for a new package's name."""
        if self._closed:
            raise ValueError("the mod is closed")
        text = plain_path(os.fspath(path)).replace("\\", "/")
        name = self._resolver.place_of(text, suffix) or self._prefix + text.strip("/")
        Names("").check(name)
        return name

    def _file(self, path: str) -> Node | None:
        return None if fold(path) in self._deleted else self._resolver.file(path)

    def _existing(self, path: StrPath, view: str = "") -> Node:
        name = self._path_of(path)
        name = (asset_of_view(name) if view and fold(name).endswith(view) else None) or name
        self._take_from_overlay(name)
        if (file := self._file(name)) is None:
            raise with_suggestion(self._session, os.fspath(path))
        return file

    def _take_from_overlay(self, path: str) -> None:
        """Take over an asset's loose parts and edited JSON, so that the mod starts from what `Game` shows."""
        session, cut = self._session, len(self._prefix)
        if session.options.overlay and fold(path) not in self._files and fold(path) not in self._deleted:
            parts = find_asset(path[cut:], session.stored.get).parts.values()
            for file in filter(None, [*parts, session.stored.get(path[cut:] + ".json")]):
                key = fold(self._prefix + file.path)
                if not (file.is_dir or file.archive or key in self._files or key in self._edits):
                    self._put(self._prefix + file.path, _content_of(file))

    def _open_edit(self, header: Node) -> _OpenEdit:
        path = header.path + ".json"
        if written := self._files.get(fold(path)):
            try:
                return _OpenEdit(path, parse_document(b"".join(written[1].pieces())), None, None)
            except EditError as error:
                raise EditError(*(f"{path}: {problem}" for problem in error.problems)) from None
        text = self._decoder.json.render(self._resolver.asset_of(header)).data
        document = json.loads(text)
        is_games = not header.archive or self._game.role(header.archive) is Role.GAME
        return _OpenEdit(path, document, digest_of([_dumped(path, document)]), None if is_games else text)

    def _put(self, path: str, content: Content) -> None:
        self._files[key := fold(path)] = path, content
        self._edits.pop(key, None)
        self._deleted.pop(key, None)
        if not asset_of_view(path):
            self._resolver.put(path, content)
            self._decoder.forget()  # another package may import it

    def _take_back(self, path: str) -> bool:
        """Drop what the mod has of a file, a package or a folder. Return whether it had anything."""
        key, stem = fold(path), fold(split_part(path)[0])
        asset = asset_key(path) if is_loose_asset(path) else None
        alike = {name for name in (*self._files, *self._edits) if name.startswith(stem)}
        own = [name for name in alike if f"{name}/".startswith(f"{key}/") or asset_key(name) == asset]
        for name in own:
            self._files.pop(name, None)
            self._edits.pop(name, None)
            self._resolver.put(name, None)
        return bool(own)

    def _mod_files(self) -> ModFiles:
        files, digests, texts, problems = dict(self._files), {}, {}, list[str]()
        for key, (path, document, unedited, original) in self._edits.items():
            try:
                data = _dumped(path, document)
            except EditError as error:
                problems += error.problems
                continue
            if digest_of([data]) != unedited:
                files[key] = path, BytesContent(data)
            if original:  # so that it is compiled onto the installed mod's asset, which it shows
                digests[path] = digest = digest_of([original])
                texts[digest] = pack_text(original)
        if problems:
            raise EditError(*problems)
        archives = [archive for archive in self._game.archives() if archive in self._game.installed.archives]
        input = Input(
            self._request, folder=NamedFolder(digests=digests, texts=texts), origin=Origin.of(archives, False)
        )
        return ModFiles(input, dict(files.values()), sorted(self._deleted.values())).respelled()


def _install_for(session: Session, output: str) -> GameInstall:
    """Give a session's archives their roles, in a tree of the game's own paths even with `relative`."""
    ranked = [
        Layer(layer.archive, layer.rank, listed_folders(layer.archive, layer.archive.mount_point or ""))
        if isinstance(layer, Layer)
        else layer
        for layer in session.merged.ranked
    ]
    builds = read_builds(overlay) if (overlay := session.options.overlay) else Metadata()
    game = GameInstall(MergedTree(ranked), builds.is_own_build, [output])
    for archive in set(game.archives(Role.EARLIER_BUILD)).intersection(game.installed.archives):
        for storage in archive.storages():
            storage.pin()  # so that the `Game` reads on after the build has replaced it
    return game


def _content_of(file: Node) -> Content:
    """Return a file to be packed under another path. A package must not bring its old chunk id along."""
    if isinstance(file, Entry) and not is_package(file.name):
        return EntryContent(file)
    return BytesContent(b"".join(file.stream()))


def _dumped(path: str, document: list[Any]) -> bytes:
    try:
        return json.dumps(document, default=_plain).encode()
    except (TypeError, ValueError, RecursionError) as error:
        problems = list(_not_json(document, "", set())) or [str(error)]
        raise EditError(*(f"{path}: {problem}" for problem in problems)) from None


def _plain(value: Any) -> Any:
    """Take NumPy's numbers and arrays, which generated mods are often computed with."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"JSON has no {type(value).__name__}")
    return value.tolist()


def _not_json(value: Any, place: str, outers: set[int]) -> Iterator[str]:
    """Name each place that holds what JSON cannot."""
    if id(value) in outers or len(outers) > _DEEPEST:
        yield f"{place}: it contains itself, or nests too deeply"
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _not_json(member, f"{place}.{key}", outers | {id(value)})
    elif isinstance(value, list | tuple):
        for index, element in enumerate(value):
            yield from _not_json(element, f"{place}[{index}]", outers | {id(value)})
    elif not (value is None or isinstance(value, str | int | float) or hasattr(value, "tolist")):
        yield f"{place}: JSON has no {type(value).__name__}; use a number, text, list or dict"
