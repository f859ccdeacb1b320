"""Gather every text of a game into one PO file for translators."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pakfs.assets.bytecode.constants import code_texts
from pakfs.assets.source import Asset, Resolver
from pakfs.assets.spreadsheets.tables import words_key
from pakfs.assets.translations.messages import Message, context_of, texts_of
from pakfs.assets.translations.po import render_header, render_message
from pakfs.assets.translations.targets import Target
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import KINDS
from pakfs.sources.session import Session
from pakfs.support.errors import PakError, UsageError, describe, root_cause
from pakfs.support.processes import Advance, map_files
from pakfs.unreal.hashes import text_crc32
from pakfs.unreal.packages import is_package, package_name
from pakfs.unreal.paths import fold

USUAL_TARGET = "Game"
_WORK_PER_BYTE = 16


class _Use(NamedTuple):
    """A text at one place in a package. One that a string table holds names that table."""

    place: str
    namespace: str
    key: str
    source: str
    table: str = ""  # the package, folded


class _PackageTexts(NamedTuple):
    path: str
    uses: list[_Use]
    namespace: str | None  # if it is a string table
    problem: str


@dataclass(slots=True)
class TargetTexts:
    folder: str
    native: str
    is_named: bool  # whether a `.locmeta` names the native culture
    cultures: list[str]
    count: int = 0


@dataclass(slots=True)
class GameTexts:
    """The entries by context, with the assets and places that use each, and what was left out."""

    culture: str | None
    has_own_target: bool
    messages: dict[str, Message] = field(default_factory=dict)
    uses: dict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))
    homes: dict[str, str] = field(default_factory=dict)  # the `.locres` of each that has one
    targets: list[TargetTexts] = field(default_factory=list)
    translated: dict[str, str] = field(default_factory=dict)
    keyless: list[str] = field(default_factory=list)  # places
    unread: dict[str, list[str]] = field(default_factory=dict)  # packages, by cause
    failures: list[PakError] = field(default_factory=list)  # of `.locres` files

    def po(self) -> Iterator[bytes]:
        notes = [f"{target.count:,} texts are of the target {target.folder}" for target in self.targets]
        yield render_header(self.culture, notes if len(notes) > 1 else []).encode()
        for context, message in self.messages.items():
            uses = self.uses.get(context, ())
            places = dict.fromkeys(
                f"{path.rpartition('/')[2].rpartition('.')[0]}: {place}" for path, place in uses
            )
            assets = dict.fromkeys(path for path, _ in uses) or [self.homes[context]]
            filled = message._replace(translation=self.translated.get(context, ""))
            yield render_message(filled, places, assets).encode()


def gather_texts(
    session: Session, culture: str | None, only_target: str | None, advance: Advance
) -> GameTexts:
    """Gather the native texts of every target, then those of packages that no target has."""
    files, asset_at = list(session.stored.files()), session.resolver.asset
    paths = (asset.path for path, _ in files if fold(path).endswith(".locres") and (asset := asset_at(path)))
    targets = _targets(session.resolver, paths)
    chosen = [target for target in targets if only_target is None or _is_named(target, only_target)]
    # The texts that no target has go with the game's own. A small game has only the engine's.
    own = next((target for target in targets if not _is_borrowed(target.folder)), None)
    has_the_rest = own in chosen if own else fold(only_target or "") == fold(USUAL_TARGET)
    if not (chosen or has_the_rest) and only_target is not None:
        names = ", ".join(target.folder.rpartition("/")[2] for target in targets) or "none"
        raise UsageError(f"the game has no target {only_target}; it has {names}")
    texts = GameTexts(culture, has_own_target=own is not None)
    for target in targets:
        try:
            _add_target(texts, target, is_marked=targets != [own])
        except PakError as error:
            texts.failures.append(error)
    packages = [(path, node.weight) for path, node in files if is_package(path)]
    _add_packages(texts, _read_packages(session, packages, advance))
    if only_target is not None:
        folders = {target.folder for target in chosen} | ({""} if has_the_rest else set())
        texts.messages = {name: entry for name, entry in texts.messages.items() if entry.target in folders}
        texts.targets = [target for target in texts.targets if target.folder in folders]
    return texts


def _targets(resolver: Resolver, paths: Iterator[str]) -> list[Target]:
    """Return the targets that these files belong to: the game's first, then plugins', then Engine's."""
    targets = {fold(target.meta_path): target for target in (Target(resolver, path) for path in paths)}

    def rank(path: str) -> tuple[bool, bool, bool, str]:
        return path.startswith("engine/"), _is_borrowed(path), not path.endswith("/game.locmeta"), path

    return [targets[path] for path in sorted(targets, key=rank)]


def _is_borrowed(folder: str) -> bool:
    """Tell whether a target is the engine's or a plugin's."""
    return fold(folder).startswith("engine/") or "/plugins/" in fold(folder)


def _is_named(target: Target, name: str) -> bool:
    return fold("/" + target.folder).endswith(fold("/" + name.strip("/")))


def _add_target(texts: GameTexts, target: Target, is_marked: bool) -> None:
    if (native := target.native) is None:
        return
    summary = TargetTexts(target.folder, native, target.named_native is not None, list(target.files))
    folder, home = target.folder if is_marked else "", target.path_for(native)
    for context, source in texts_of(target.read(native)).items():
        if context not in texts.messages:
            texts.messages[context] = Message(0, context, source, "", target=folder)
            texts.homes[context] = home
            summary.count += 1
    texts.targets.append(summary)
    for culture in target.files:
        if texts.culture and fold(culture) == fold(texts.culture):
            texts.translated = texts_of(target.read(culture)) | texts.translated


def _add_packages(texts: GameTexts, packages: list[_PackageTexts]) -> None:
    namespaces = {_package_of(package.path): package.namespace for package in packages}
    by_leaf = {
        name.rpartition("/")[2]: namespace for name, namespace in namespaces.items() if namespace is not None
    }
    for path, uses, _, problem in packages:
        if problem:
            texts.unread.setdefault(problem, []).append(path)
        for place, namespace, key, source, table in uses:
            if table:  # by its last name too, since a plugin need not be named like its folder
                if (of_table := namespaces.get(table, by_leaf.get(table.rpartition("/")[2]))) is not None:
                    texts.uses[context_of(of_table, key)].append((path, place))
            elif key:
                context = context_of(namespace, key)
                texts.uses[context].append((path, place))
                if context not in texts.messages:
                    texts.messages[context] = Message(0, context, source, "", source_hash=text_crc32(source))
            else:
                texts.keyless.append(f"{path}: {place}")


def _package_of(path: str) -> str:
    return fold(package_name(path) or path.rpartition(".")[0])


def _read_packages(
    session: Session, packages: list[tuple[str, int]], advance: Advance
) -> list[_PackageTexts]:
    """Read the texts of packages, given by path and size, on all cores."""
    decoder, asset_at = Decoder(session.resolver), session.resolver.asset
    decoder.viewer(KINDS["json"]).prepare()

    def work(batch: list[tuple[str, int]]) -> list[_PackageTexts]:
        return [_read_package(decoder, asset) for path, _ in batch if (asset := asset_at(path))]

    def report(done: int) -> None:
        advance(done // _WORK_PER_BYTE)

    with closing(map_files(work, packages, lambda package: _WORK_PER_BYTE * package[1], report)) as read:
        return sorted(read, key=lambda package: package.path)


def _read_package(decoder: Decoder, asset: Asset) -> _PackageTexts:
    uses: list[_Use] = []
    namespace, problem = None, ""
    try:
        document = decoder.json.document(asset)
        problem = next((export["$error"] for export in document if "$error" in export), "")
        for export in document:
            if table := export.get("StringTable"):
                namespace = table["TableNamespace"]
                uses += [
                    _Use(key, namespace, key, text) for key, text in table["KeysToEntries"].items() if text
                ]
            else:
                is_main = export.get("Name") == asset.path.rpartition("/")[2].rpartition(".")[0]
                _find_texts(export, [] if is_main else [export.get("Name", "")], uses)
        for function, space, key, source in code_texts(decoder.loader.load(asset)):
            uses.append(_Use(f"the code of {function}", _without_package(space), key, source))
    except PakError as error:
        problem = problem or str(error)
    except OSError as error:
        problem = describe(error)
    return _PackageTexts(asset.path, uses, namespace, problem and root_cause(PakError(problem)))


def _find_texts(value: Any, steps: list[str | int], uses: list[_Use]) -> None:
    """Add the texts in a list or an object, which lies at some steps from the top."""
    if key := words_key(value):
        if value[key]:
            namespace = _without_package(value.get("Namespace", ""))
            uses.append(_Use(_place(steps), namespace, value.get("Key", ""), value[key]))
    elif type(value) is dict and value.keys() == {"TableId", "Key"}:
        table = fold(str(value["TableId"]).partition(".")[0]) or "none"
        uses.append(_Use(_place(steps), "", str(value["Key"]), "", table))
    else:
        for step, member in value.items() if type(value) is dict else enumerate(value):
            if type(member) in (dict, list):
                _find_texts(member, [*steps, step], uses)


def _place(steps: list[str | int]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")


def _without_package(namespace: str) -> str:
    """Drop the `[package id]` that the editor adds to a namespace, and that the game ignores."""
    return (
        namespace.rpartition("[")[0].rstrip() if namespace.endswith("]") and "[" in namespace else namespace
    )
