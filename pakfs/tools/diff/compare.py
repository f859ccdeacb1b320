"""Sort the paths of two sides into added, removed and changed."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal

from pakfs.assets.views.kinds import Kind, kind_of_view
from pakfs.support.errors import PakError, ReadError
from pakfs.support.processes import Advance, forked_or_threaded_map, map_files
from pakfs.tools.diff.sides import Side
from pakfs.tools.snapshot import STORED_HASH_BYTES
from pakfs.tree.asset_files import asset_key
from pakfs.tree.base import FileAtPath, Node
from pakfs.tree.decoded.node import ViewNode
from pakfs.unreal import globs
from pakfs.unreal.globs import PathTest
from pakfs.unreal.paths import fold, join

Verdict = Literal["same", "changed", "unshown"]


@dataclass(frozen=True, slots=True)
class Change:
    kind: Literal["added", "removed", "changed", "deleted", "restored"]  # the last two are of delete records
    path: str
    old: FileAtPath | None
    new: FileAtPath | None


class Comparison:
    def __init__(
        self, old: Side, new: Side, filters: Iterable[str], report: Callable[[ReadError], None]
    ) -> None:
        self.unshown: list[str] = []  # the packages that changed only in what no view shows
        self._report, self._recorded = report, old.recorded or new.recorded
        self._ambiguous: set[str] = set()
        wanted = globs.matcher(filters)
        self._old, self._new = (
            self._by_folded_path(files, wanted) for files in (old.files(new, wanted), new.files(old, wanted))
        )
        for key in self._ambiguous:
            self._old.pop(key, None)
            self._new.pop(key, None)
        self._records: list[Change] = []
        if old.deleted is not None and new.deleted is not None:
            before, after = (
                {fold(path): path for path in side if wanted(path)} for side in (old.deleted, new.deleted)
            )
            others = self._old.keys() | self._new.keys()  # a file that gave way to a record counts as removed
            self._records += (
                Change("deleted", after[key], None, None) for key in after.keys() - before.keys() - others
            )
            self._records += (
                Change("restored", before[key], None, None) for key in before.keys() - after.keys() - others
            )
        self._pairs = [(self._old[key], file) for key, file in self._new.items() if key in self._old]

    @property
    def is_empty(self) -> bool:
        return not (self._old or self._new or self._ambiguous or self._records)

    def size(self) -> int:
        """Return the sum of what `changes` will give to `advance`."""
        return sum(new.weight for _, (_, new) in self._pairs)

    def changes(self, deep: bool, advance: Advance, with_unshown: bool) -> list[Change]:
        """Return the differences, sorted by path. A pair that cannot be read is reported, and left out.

        `with_unshown` also fills `unshown`.
        """
        old, new = self._old, self._new
        changes = [Change("added", file[0], None, file) for key, file in new.items() if key not in old]
        changes += [Change("removed", file[0], file, None) for key, file in old.items() if key not in new]
        changes = [change for change in changes if not _is_newly_shown(change, self._recorded, deep)]
        judge, unshown = partial(self._judge_batch, deep, with_unshown), []
        judged = map_files(
            judge, self._pairs, lambda pair: pair[1][1].weight, advance, forked_or_threaded_map
        )
        with closing(judged) as results:
            for (before, after), verdict in zip(self._pairs, chain.from_iterable(results), strict=True):
                if not isinstance(verdict, str):
                    self._report(verdict)
                elif verdict == "changed":
                    changes.append(Change("changed", after[0], before, after))
                elif verdict == "unshown":
                    unshown.append(after[0].rpartition(".")[0])
        named = {asset_key(change.path) for change in changes} if unshown else set()
        self.unshown = sorted(path for path in unshown if asset_key(path) not in named)
        return sorted(changes + self._records, key=lambda change: change.path)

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
        self, deep: bool, with_unshown: bool, pairs: list[tuple[FileAtPath, FileAtPath]]
    ) -> Iterator[list[Verdict | ReadError]]:
        verdicts: list[Verdict | ReadError] = []
        for (_, old), (path, new) in pairs:
            kind = kind_of_view(path)
            try:
                if _differ(old, new, kind, deep):
                    verdicts.append("changed")
                elif with_unshown and kind and kind.is_partial and _differ_unshown(old, new, deep):
                    verdicts.append("unshown")
                else:
                    verdicts.append("same")
            except (PakError, OSError) as error:
                verdicts.append(error)
        yield verdicts


def _is_newly_shown(change: Change, recorded: Mapping[str, Node], deep: bool) -> bool:
    """Tell whether a view is missing from a snapshot of the same asset, such as one made without Bink."""
    path, view = change.new or change.old or ("", None)
    if not isinstance(view, ViewNode):
        return False
    with suppress(KeyError, PakError, OSError):
        parts = [recorded[fold(join(path.rpartition("/")[0], part.name))] for part in view.parts]
        return _same_files(parts, view.parts, deep)
    return False


def _differ(old: Node, new: Node, kind: Kind | None, deep: bool) -> bool:
    is_view = bool(kind) or old.is_view or new.is_view
    if not deep:
        if _same_stored_hash(old, new) and (is_view or old.size == new.size):
            return False  # a view is then not even made
        if isinstance(old, ViewNode) and isinstance(new, ViewNode) and _same_files(old.parts, new.parts):
            return False
    if (not deep and old.size != new.size) or old.sha256() != new.sha256():
        return (old.is_view and new.is_view) or not (kind and _show_the_same(old, new, kind))
    # Two views that did not decode are alike, whatever their packages hold.
    views = isinstance(old, ViewNode) and isinstance(new, ViewNode) and (old.parts, new.parts)
    return bool(views and new.problem() and not _same_files(*views))


def _differ_unshown(old: Node, new: Node, deep: bool) -> bool:
    """Tell whether the packages of two equal views differ in what those leave out."""
    if not (isinstance(old, ViewNode) and isinstance(new, ViewNode)):  # a snapshot's hash is only a hint
        return bool(old.stored_hash() and new.stored_hash()) and not _same_stored_hash(old, new)
    if not _same_files(old.unused_parts, new.unused_parts, deep):
        return True
    return not _same_files(old.parts, new.parts, deep) and old.view.unshown() != new.view.unshown()


def _same_stored_hash(old: Node, new: Node) -> bool:
    old_hash, new_hash = old.stored_hash(), new.stored_hash()  # these fail if even the size is in doubt
    return bool(old_hash) and old_hash[:STORED_HASH_BYTES] == new_hash[:STORED_HASH_BYTES]


def _same_files(old: Sequence[Node], new: Sequence[Node], deep: bool = True) -> bool:
    """Tell whether the parts of two packages have equal bytes, which costs far less than decoding them."""
    return [part.size for part in old] == [part.size for part in new] and all(
        (not deep and _same_stored_hash(part, other)) or part.sha256() == other.sha256()
        for part, other in zip(old, new, strict=True)
    )


def _show_the_same(old: Node, new: Node, kind: Kind) -> bool:
    """Tell whether two files with different bytes are the same view, saved by another tool or release."""
    if not (kind.is_text or kind.many_forms):
        return False
    before, after = b"".join(old.stream()), b"".join(new.stream())  # empty if a snapshot lacks the text
    return kind.viewer.same(before, after) or any(
        hashlib.sha256(kind.viewer.first_form(data)).digest() == other.sha256()
        for data, other in ((after, old), (before, new))
        if data and kind.is_text
    )
