"""Share a mod's files among its outputs: one, or with `--chunk` several, as the engine's `pakchunkN-`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from pakfs.formats.content import Content
from pakfs.formats.names import Names
from pakfs.formats.pak.writing.writer import check_deletion
from pakfs.sources.exclude import path_or_folder_matcher
from pakfs.support.errors import UsageError, log
from pakfs.tools.packing.containers import new_container
from pakfs.tools.packing.contents import EntryContent
from pakfs.tools.packing.mod_files import Input, ModFiles
from pakfs.tools.packing.names import names_container, pak_chunk_path, pak_path
from pakfs.tools.packing.outputs import Output
from pakfs.tools.packing.settings import BuildSettings
from pakfs.tree.asset_files import asset_key
from pakfs.unreal.globs import PathTest
from pakfs.unreal.paths import prefix_of

_RULE = re.compile(r"\s*([0-9]{1,9})\s*=\s*(\S.*)")


class PakChunkRule(NamedTuple):
    text: str
    number: int
    matches: PathTest


def parse_rule(text: str) -> PakChunkRule:
    match = _RULE.fullmatch(text)
    if not match:
        raise UsageError(f"--chunk {text}: not of the form N=GLOB, such as '1=Game/Content/Maps/**'")
    return PakChunkRule(text, int(match[1]), path_or_folder_matcher([match[2]]))


def split(mod: ModFiles, release: ModFiles, settings: BuildSettings) -> list[Output]:
    """Return the outputs. The rules match `release`, the mod before the old release was subtracted."""
    request, output = mod.input.request, pak_path(mod.input.request.output)
    if settings.old_release and not (mod.files or mod.deleted or mod.pathless):
        return []
    if not request.chunk:
        return [_output(mod, output, settings)]
    numbers = _assign([*release.files, *mod.deleted], mod.input)
    numbers |= settings.old_release.pak_chunks_of(mod.deleted) if settings.old_release else {}
    files: dict[int, dict[str, Content]] = defaultdict(dict)
    deleted = defaultdict(list)
    for path, content in mod.files.items():
        files[numbers[path]][path] = content
    for path in mod.deleted:
        deleted[numbers[path]].append(path)
    pathless = {0: mod.pathless} if mod.pathless else {}  # every player has that pak chunk
    return [
        _output(
            replace(mod, files=files[number], deleted=deleted[number], pathless=pathless.get(number, {})),
            pak_chunk_path(output, number, bool(request.old_release)),
            settings,
        )
        for number in sorted({*files, *deleted, *pathless}) or [0]
    ]


def _assign(paths: Iterable[str], input: Input) -> dict[str, int]:
    """Return the pak chunk of each path, and warn of rules that take nothing. An asset's parts stay together.

    A rule may match a path in the game, or the same path as the input shows it.
    """
    rules = list(map(parse_rule, input.request.chunk))
    keys = {path: asset_key(path) for path in paths}
    first_rules: dict[str, int] = {}
    for path, key in keys.items():
        names = {path, path.removeprefix(input.prefix)}
        first = next((at for at, rule in enumerate(rules) if any(map(rule.matches, names))), len(rules))
        first_rules[key] = min(first, first_rules.get(key, first))
    for at in sorted(set(range(len(rules))).difference(first_rules.values())):
        log.warning(
            "--chunk %s: it matches no file, or only those that an earlier rule takes", rules[at].text
        )
    numbers = [*(rule.number for rule in rules), 0]
    return {path: numbers[first_rules[key]] for path, key in keys.items()}


def _output(mod: ModFiles, path: str, settings: BuildSettings) -> Output:
    request, cut = mod.input.request, len(prefix_of(mod.mount_point))
    names = Names(mod.mount_point)
    for name in sorted(mod.files):
        names.add(name[cut:])
    deleted = sorted(name[cut:] for name in mod.deleted)
    for name in deleted:
        check_deletion(settings.pak, name)
        names.add(name, deleted=True)
    files = sorted((name[cut:], content) for name, content in mod.files.items() if name not in mod.chunks)
    for _, content in files:
        if isinstance(content, EntryContent) and request.level is None:  # a level means compressing anew
            content.copied_method = settings.pak.method
    container = None
    has_chunks = len(files) < len(mod.files) or mod.pathless
    keeps_empty = names_container(request.output) or not (request.chunk or request.old_release)
    if mod.container and (has_chunks or keeps_empty):
        container = new_container(mod, mod.container, settings.game)
    return Output(path, mod.mount_point, settings.pak, files, deleted, container, settings.signing_key)
