"""`--chunk`: share the files among numbered outputs, as the engine's `pakchunkN-` archives."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pakfs.sources.exclude import path_or_folder_matcher
from pakfs.support.errors import UsageError, log
from pakfs.tools.packing.changes import by_asset
from pakfs.tree.merged.layers import patch_bonus
from pakfs.unreal.globs import PathTest

_RULE = re.compile(r"\s*([0-9]{1,9})\s*=\s*(\S.*)")


class ChunkRule(NamedTuple):
    text: str
    number: int
    matches: PathTest


def parse_rule(text: str) -> ChunkRule:
    match = _RULE.fullmatch(text)
    if not match:
        raise UsageError(f"--chunk {text}: not of the form N=GLOB, such as '1=Game/Content/Maps/**'")
    return ChunkRule(text, int(match[1]), path_or_folder_matcher([match[2]]))


def assign_chunks(rules: Sequence[ChunkRule], paths: Iterable[str], prefix: str) -> dict[str, int]:
    """Return the chunk of each path, and warn of rules that take nothing.

    A rule may match a path in the game, or the same without `prefix`, as the input shows it.
    """
    chunks, used = {}, set()
    for parts in by_asset(paths).values():
        names = {*parts, *(path.removeprefix(prefix) for path in parts)}
        rule = next((rule for rule in rules if any(map(rule.matches, names))), None)
        chunks.update(dict.fromkeys(parts, rule.number if rule else 0))
        used.add(rule)
    for rule in rules:
        if rule not in used:
            log.warning("--chunk %s: it matches no file, or only those that an earlier rule takes", rule.text)
    return chunks


def chunk_path(output: str, number: int, is_update: bool) -> str:
    folder, name = os.path.split(output)
    stem, suffix = os.path.splitext(name)
    ending = "_P" if is_update and not patch_bonus(name) else ""
    return os.path.join(folder, f"pakchunk{number}-{stem}{ending}{suffix}")
