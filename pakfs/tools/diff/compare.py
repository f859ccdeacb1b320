"""Sort the paths of two sides into added, removed and changed, and show how a text changed."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal

from pakfs.support.errors import PakError, ReadError
from pakfs.support.processes import Advance, map_files, no_progress
from pakfs.support.text import as_text
from pakfs.tools.diff.sides import Side
from pakfs.tools.snapshot import LARGEST_TEXT, STORED_HASH_BYTES
from pakfs.tree.base import FileAtPath, Node
from pakfs.unreal import globs
from pakfs.unreal.paths import fold

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # `splitlines` would also break at form feeds and the like
_MOST_LINES = 500_000


@dataclass(frozen=True, slots=True)
class Change:
    kind: Literal["added", "removed", "changed"]
    path: str
    old: FileAtPath | None
    new: FileAtPath | None


class Comparison:
    def __init__(
        self, old: Side, new: Side, filters: Iterable[str], report: Callable[[ReadError], None]
    ) -> None:
        self._report = report
        self._ambiguous: set[str] = set()
        wanted = globs.matcher(filters)
        self._old, self._new = (
            self._by_folded_path(files, wanted) for files in (old.files(new.has), new.files(old.has))
        )
        for key in self._ambiguous:
            self._old.pop(key, None)
            self._new.pop(key, None)
        self._pairs = [(self._old[key], file) for key, file in self._new.items() if key in self._old]

    @property
    def is_empty(self) -> bool:
        return not (self._old or self._new or self._ambiguous)

    def size(self) -> int:
        """Return the sum of what `changes` will give to `advance`."""
        return sum(new.size for _, (_, new) in self._pairs)

    def changes(self, deep: bool, advance: Advance = no_progress) -> list[Change]:
        """Return the differences, sorted by path. A pair that cannot be read is reported, and left out."""
        old, new = self._old, self._new
        found = [Change("added", file[0], None, file) for key, file in new.items() if key not in old]
        found += [Change("removed", file[0], file, None) for key, file in old.items() if key not in new]
        judge = partial(self._judge_batch, deep)
        with closing(map_files(judge, self._pairs, lambda pair: pair[1][1].size, advance)) as results:
            for (before, after), verdict in zip(self._pairs, chain.from_iterable(results), strict=True):
                if not isinstance(verdict, bool):
                    self._report(verdict)
                elif verdict:
                    found.append(Change("changed", after[0], before, after))
        return sorted(found, key=lambda change: change.path)

    def _by_folded_path(self, listed: Iterable[FileAtPath], wanted: globs.PathTest) -> dict[str, FileAtPath]:
        files: dict[str, FileAtPath] = {}
        for file in listed:
            if wanted(file[0]) and (twin := files.setdefault(fold(file[0]), file)) is not file:
                self._ambiguous.add(fold(file[0]))
                self._report(
                    FileExistsError(f"{file[0]}: a game cannot tell it from {twin[0]}; remove one of them")
                )
        return files

    def _judge_batch(
        self, deep: bool, pairs: list[tuple[FileAtPath, FileAtPath]]
    ) -> Iterator[list[bool | ReadError]]:
        verdicts: list[bool | ReadError] = []
        for before, after in pairs:
            try:
                verdicts.append(_differ(before[1], after[1], deep))
            except (PakError, OSError) as error:
                verdicts.append(error)
        yield verdicts


def _differ(old: Node, new: Node, deep: bool) -> bool:
    if not deep:
        old_hash, new_hash = old.stored_hash(), new.stored_hash()  # these fail if even the size is in doubt
        if old.size != new.size:
            return True
        if old_hash and old_hash[:STORED_HASH_BYTES] == new_hash[:STORED_HASH_BYTES]:
            return False
    return old.sha256() != new.sha256()


def unified_diff(change: Change) -> list[str]:
    """Return the diff's lines without their line feeds, or one line that says why there are none."""
    texts = []
    for _, file in (change.new or ("", None), change.old or ("", None)):
        if file and file.size > LARGEST_TEXT:
            return [f"(larger than {LARGEST_TEXT >> 20} MiB)"]
        data = b"".join(file.stream()) if file else b""
        if file and file.size and not data:
            return ["(binary, or the snapshot was made without --text)"]
        text = as_text(data)
        if text is None:
            return ["(binary)"]
        if text.count("\n") > _MOST_LINES:
            return [f"(more than {_MOST_LINES:,} lines)"]
        texts.append(_LINE.findall(text))
    after, before = texts
    old_name = f"a/{change.old[0]}" if change.old else "/dev/null"
    new_name = f"b/{change.new[0]}" if change.new else "/dev/null"
    lines = []
    for line in difflib.unified_diff(before, after, old_name, new_name):
        lines += [line[:-1]] if line.endswith("\n") else [line, "\\ No newline at end of file"]
    return lines or ["(the same text in another encoding)" if change.old and change.new else "(empty)"]
