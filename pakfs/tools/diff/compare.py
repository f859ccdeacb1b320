"""Sort the paths of two sides into added, removed and changed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Literal

from pakfs.support.errors import PakError
from pakfs.support.processes import forked_map
from pakfs.tools.diff.sides import File, Side
from pakfs.tools.parallel import in_batches
from pakfs.unreal import globs
from pakfs.unreal.paths import fold

Failure = PakError | OSError


@dataclass(frozen=True, slots=True)
class Change:
    kind: Literal["added", "removed", "changed"]
    path: str
    old: File | None
    new: File | None


class Comparison:
    def __init__(
        self, old: Side, new: Side, filters: Iterable[str], report: Callable[[Failure], None]
    ) -> None:
        self._sides = old, new
        self._report = report
        self._ambiguous: set[str] = set()
        wanted = globs.matcher(filters)
        self._old, self._new = (self._by_folded_path(side, wanted) for side in self._sides)
        for key in self._ambiguous:
            self._old.pop(key, None)
            self._new.pop(key, None)
        self._pairs = [(self._old[key], file) for key, file in self._new.items() if key in self._old]

    @property
    def is_empty(self) -> bool:
        return not (self._old or self._new or self._ambiguous)

    def size(self) -> int:
        """Return the sum of what `changes` will give to `advance`."""
        return sum(new.size for _, new in self._pairs)

    def changes(self, deep: bool, advance: Callable[[int], None] = lambda size: None) -> list[Change]:
        """Return the differences, sorted by path. A pair that cannot be read is reported, and left out."""
        old, new = self._old, self._new
        found = [Change("added", file.path, None, file) for key, file in new.items() if key not in old]
        found += [Change("removed", file.path, file, None) for key, file in old.items() if key not in new]
        batches = in_batches(self._pairs, lambda pair: pair[1].size)
        with closing(forked_map(partial(self._judge_batch, deep), batches)) as results:
            for batch, verdicts in zip(batches, results, strict=True):
                advance(sum(after.size for _, after in batch))
                for (before, after), verdict in zip(batch, verdicts, strict=True):
                    if not isinstance(verdict, bool):
                        self._report(verdict)
                    elif verdict:
                        found.append(Change("changed", after.path, before, after))
        return sorted(found, key=lambda change: change.path)

    def _by_folded_path(self, side: Side, wanted: globs.PathTest) -> dict[str, File]:
        files: dict[str, File] = {}
        for file in side.files():
            if wanted(file.path) and (twin := files.setdefault(fold(file.path), file)) is not file:
                self._ambiguous.add(fold(file.path))
                self._report(
                    FileExistsError(
                        f"{file.path}: a game cannot tell it from {twin.path}; remove one of them"
                    )
                )
        return files

    def _judge_batch(self, deep: bool, pairs: list[tuple[File, File]]) -> Iterator[list[bool | Failure]]:
        verdicts: list[bool | Failure] = []
        for before, after in pairs:
            try:
                verdicts.append(self._differ(before, after, deep))
            except (PakError, OSError) as error:
                verdicts.append(error)
        yield verdicts

    def _differ(self, before: File, after: File, deep: bool) -> bool:
        old, new = self._sides
        if not deep:
            old_hash, new_hash = old.stored_hash(before), new.stored_hash(after)
            if before.size != after.size:
                return True
            # Unequal stored hashes mean nothing, as they may cover compressed or encrypted bytes.
            if old_hash and old_hash == new_hash:
                return False
        return old.sha256(before) != new.sha256(after)
