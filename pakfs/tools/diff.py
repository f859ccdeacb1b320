"""What an update changed: compare archives, folders of loose files and snapshots."""

import difflib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal, NamedTuple

from pakfs.sources.exclude import Excluder
from pakfs.sources.kinds import classify
from pakfs.sources.session import Session
from pakfs.sources.sidecar import NOTES
from pakfs.support.errors import PakError, ReadError, UsageError
from pakfs.support.processes import Advance, map_files, no_progress
from pakfs.support.text import as_text
from pakfs.tools.snapshot import LARGEST_TEXT, STORED_HASH_BYTES, Snapshot, is_snapshot
from pakfs.tree.base import FileAtPath, Node
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.files import LooseNode
from pakfs.unreal import globs, paths
from pakfs.unreal.globs import PathTest
from pakfs.unreal.paths import fold, prefix_of

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # `splitlines` would also break at form feeds and the like
_MOST_LINES = 500_000


class Side(NamedTuple):
    # A folder gives what a build would pack of it, and any file of a tool's name that the other side `has`.
    files: Callable[[PathTest], Iterable[FileAtPath]]
    has: PathTest = lambda path: False  # whether an archive had this file or folder
    session: Session | None = None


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

    def _by_folded_path(self, listed: Iterable[FileAtPath], wanted: PathTest) -> dict[str, FileAtPath]:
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


def open_side(source: str, relative: bool, open_game: Callable[[str], Session], stack: ExitStack) -> Side:
    """A folder is loose if it is a mount or an overlay, was extracted into, or holds no archive."""
    if os.path.isfile(source) and is_snapshot(source):
        snapshot = Snapshot(stack.enter_context(open(source, "rb")), source)  # noqa: SIM115
        respell = _respeller(source, snapshot.origin, relative)
        files = [(respell(file.path), file) for file in snapshot.files]
        return Side(lambda _: files, lambda path: any(f"{one}/".startswith(f"{path}/") for one, _ in files))
    if os.path.isdir(source) and (folder := classify(source)).origin and not folder.subfolder:
        return _folder_side(source, _respeller(source, folder.origin, relative))
    try:
        session = open_game(source)
    except FileNotFoundError as error:
        if error.filename != source or not os.path.isdir(source):
            raise
        return _folder_side(source, lambda path: path)
    session.prepare_workers()
    return Side(lambda _: session.files(), lambda path: session.tree.get(path) is not None, session)


def _folder_side(directory: str, respell: Callable[[str], str]) -> Side:
    def files(other_has: PathTest) -> Iterable[FileAtPath]:
        excluder = Excluder()
        excluder.game_has = lambda path: path not in NOTES and other_has(respell(path))
        for path, file, status in excluder.list_folder(directory):
            folder, name = os.path.split(os.path.realpath(file) if os.path.islink(file) else file)
            yield respell(path), LooseNode(name, folder, name, 0, status)

    return Side(files)


def _respeller(source: str, origin: Origin, relative: bool) -> Callable[[str], str]:
    """Return what puts the mount point before a side's paths, or takes it off, to match `relative`."""
    if origin.relative == relative:
        return lambda path: path
    if origin.mount_point is None and relative:
        raise UsageError(f"{source}: --relative needs one archive, and this was made from several")
    prefix = prefix_of(origin.mount_point)
    if not relative:
        return lambda path: prefix + path
    folded = paths.fold(prefix)
    up = "../" * prefix.count("/")
    return lambda path: path[len(prefix) :] if paths.fold(path).startswith(folded) else up + path
