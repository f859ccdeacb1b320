"""Extract on all cores: small files in worker processes, large ones here, with threads."""

import errno
import os
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain

from pakfs.assets.views.kinds import asset_of_view, kind_of_view
from pakfs.formats.blocks import Data
from pakfs.formats.content import FileContent
from pakfs.sources.discovery import file_on_disk
from pakfs.sources.session import Session
from pakfs.sources.sidecar import (
    MOST_TEXT_BYTES,
    SIDECAR_NAME,
    Digest,
    Sidecar,
    digest_of,
    join_origins,
    pack_text,
    read_sidecar,
    unpack_text,
)
from pakfs.support.errors import CorruptError, HashMismatchError, PakError, ReadError, about, log, root_cause
from pakfs.support.processes import Advance, no_progress
from pakfs.tools.conflicts import find_conflicts
from pakfs.tools.extract.destination import BlockedFolderError, Destination
from pakfs.tree.base import FileAtPath, Node
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.tree.merged.layers import is_mod
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.metadata import read_builds
from pakfs.tree.overlay.names import METADATA
from pakfs.tree.overlay.originals import EditOriginal, retire_original
from pakfs.unreal.globs import PathTest
from pakfs.unreal.paths import first_of, fold

_LARGE = 16 << 20
_MOST_NAMED = 10  # of the views that lack the same thing
_WRITE_BYTES = 1 << 20
# After one of these, every other file would fail too.
_FATAL = {errno.ENOSPC, getattr(errno, "EDQUOT", errno.ENOSPC), errno.EROFS}


@dataclass(slots=True)
class Tally:
    """What came of extracting some files."""

    written: int = 0
    size: int = 0  # of the files written
    kept: int = 0
    failures: list[ReadError] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)  # of the files that were written
    texts: dict[str, str] = field(default_factory=dict)  # of the views among them, packed, by digest
    incomplete: list[tuple[str, PakError]] = field(default_factory=list)  # views that say what they lack

    def note(self, path: str, file: Node, digest: str, pieces: Sequence[Data]) -> None:
        """Remember a file as extracted. Only a text view needs its pieces."""
        self.digests[path] = digest
        if file.is_view and (kind := kind_of_view(path)) and kind.is_text:
            self.texts[digest] = pack_text(b"".join(pieces))


def extract(
    session: Session,
    files: Sequence[FileAtPath],
    directory: str,
    report: Callable[[ReadError], None],
    advance: Advance,
    wanted: PathTest,
    force: bool,
    verify: bool,
) -> Tally:
    """Write files and the sidecar. A file that fails goes to `report`; a full disk is raised.

    `wanted` chooses the delete records that the sidecar carries.
    """
    files = [file for file in files if not _shadows_sidecar(file[0])]
    sidecar = _start_folder(session, directory, force, wanted)
    with_digests = bool(session.kinds or sidecar.digests)
    writer = _Writer(directory, force, verify, _identities(session), with_digests, sidecar.digests)
    total = _Total(report)
    small = (file for file in files if file[1].weight < _LARGE)
    large = (writer.write([file], advance) for file in files if file[1].weight >= _LARGE)
    try:
        with closing(session.map_files(writer.write, small, advance)) as done:
            for outcome in chain(done, chain.from_iterable(large)):
                total.add(outcome)
    finally:
        if total.digests:  # so that a build can tell which files were edited, even after a game update
            noted = _with_mods(sidecar, total.digests, session.merged, directory)
            _write_sidecar(directory, _with_files(noted, total.digests, {**sidecar.texts, **total.texts}))
    if os.path.isdir(os.path.join(directory, METADATA)):  # mods are built from this folder
        _retire_originals(directory, sidecar, total.digests)
    total.report_incomplete()
    return total


class _Total(Tally):
    """The sum of all batches. It reports their failures as they come."""

    def __init__(self, report: Callable[[ReadError], None]) -> None:
        super().__init__()
        self._report = report
        self._room = MOST_TEXT_BYTES
        self._blocked: set[str] = set()

    def add(self, outcome: Tally) -> None:
        self.written += outcome.written
        self.size += outcome.size
        self.kept += outcome.kept
        self.digests.update(outcome.digests)
        self.incomplete += outcome.incomplete
        for digest, text in outcome.texts.items():
            if len(text) <= self._room:
                self.texts[digest], self._room = text, self._room - len(text)
        for failure in outcome.failures:
            if isinstance(failure, BlockedFolderError):
                if failure.filename in self._blocked:
                    continue
                self._blocked.add(failure.filename)
            self._report(failure)

    def report_incomplete(self) -> None:
        """Report the incomplete views, in one line for each cause."""
        by_cause: dict[tuple[type[PakError], str], list[tuple[str, PakError]]] = defaultdict(list)
        for path, problem in self.incomplete:
            by_cause[type(problem), root_cause(problem)].append((path, problem))
        for (kind, cause), views in by_cause.items():
            names = first_of([path for path, _ in views], _MOST_NAMED)
            self._report(about(names, kind(cause) if len(views) > 1 else views[0][1]))


def _retire_originals(directory: str, earlier: Sidecar, digests: dict[str, str]) -> None:
    """Set aside the originals of the views that were just replaced, in case an old edit is put back."""
    for path in filter(kind_of_view, digests):
        old = earlier.digests.get(path)
        text = None if old == digests[path] else unpack_text(earlier.texts, old)
        retire_original(directory, path, EditOriginal(text, earlier.mods.get(path)) if text else None)


def _with_mods(sidecar: Sidecar, paths: Collection[str], merged: MergedTree, directory: str) -> Sidecar:
    """Note which of the views that were just written show a mod's asset, and not the game's."""
    game = GameInstall(merged, read_builds(directory).is_own_build)
    mods = {path: name for path, name in sidecar.mods.items() if path not in paths}
    for path in paths if game.archives(Role.GAME) and game.archives(Role.MOD, Role.IN_DOUBT) else ():
        entry = game.file(asset) if (asset := asset_of_view(path)) else None
        if entry and game.role(entry.archive) is not Role.GAME:
            mods[path] = os.path.basename(entry.layer.path)
    return replace(sidecar, mods=mods)


def _with_files(sidecar: Sidecar, digests: dict[str, str], texts: dict[str, str]) -> Sidecar:
    """Add files' digests to a sidecar, with the texts that those name. Past the limit, earlier texts stay."""
    digests = {**sidecar.digests, **digests}
    used = [digest for digest in dict.fromkeys(digests.values()) if digest in texts]
    totals = accumulate(len(texts[digest]) for digest in used)
    kept = {
        digest: texts[digest] for digest, total in zip(used, totals, strict=True) if total <= MOST_TEXT_BYTES
    }
    return replace(sidecar, digests=digests, texts=kept)


def warn_of_hidden_files(merged: MergedTree) -> None:
    """Warn where one mod hides another's file: extracting several mods looks like merging, and is not."""
    if len(merged.layers) < 2:
        return
    # Archives that are named with no game are mods, whatever their names.
    no_game = not any("paks" in fold(os.path.abspath(layer.path)).split(os.sep) for layer in merged.layers)
    clashes = find_conflicts(merged, with_base=no_game and not any(map(is_mod, merged.layers))).clashes
    for (winner, loser), files in clashes.items():
        if hidden := [clash.path for clash in files if not clash.identical]:
            names = map(os.path.basename, (winner, loser))
            log.warning("%s hides %s's %s; `pakfs merge` combines mods", *names, first_of(hidden))


def _shadows_sidecar(path: str) -> bool:
    """Tell whether a path is the sidecar's, and warn: a build would take its settings from that file."""
    if not path.startswith(".") or fold(path.partition("/")[0]) != SIDECAR_NAME:
        return False
    log.warning("%s: left out, as pakfs keeps its own note under this name; `pakfs cat` reads it", path)
    return True


def _start_folder(session: Session, directory: str, force: bool, wanted: PathTest) -> Sidecar:
    """Make the folder and write its sidecar, so that even a part of the files builds to the right paths."""
    try:
        earlier = read_sidecar(directory)
    except CorruptError:
        if not force:
            raise
        earlier = None
    options, known = session.options, earlier or Sidecar(session.origin)
    deleted = {path for path in known.deleted or () if not session.stored.get(path)}
    deleted.update(path for path in session.deletions() if wanted(path))
    sidecar = replace(
        known,
        origin=join_origins(known.origin, session.origin, directory),
        deleted=sorted(deleted) or None,
        mappings=options.mappings or known.mappings,
        engine=str(options.engine) if options.engine else known.engine,
        sources=session.folders if session.kinds else known.sources,
    )
    if os.path.lexists(directory) and not os.path.isdir(directory):
        raise FileExistsError(
            errno.EEXIST, "is not a folder; name the folder to extract into last", directory
        )
    if sidecar != earlier:
        os.makedirs(directory, exist_ok=True)
        _write_sidecar(directory, sidecar)
    else:  # a build compares its time with that of the game's archives
        os.utime(os.path.join(directory, SIDECAR_NAME))
    return sidecar


def _write_sidecar(directory: str, sidecar: Sidecar) -> None:
    with Destination(directory) as destination:
        try:
            destination.write(SIDECAR_NAME, [sidecar.encode()])
        except OSError as error:
            raise _named(error, destination.full_path(SIDECAR_NAME)) from None


def _identities(session: Session) -> set[tuple[int, int]]:
    """Return the device and inode of each archive's files, and of the links that name them."""
    paths = {file_on_disk(file.path) for archive in session.merged.archives for file in archive.storages()}
    statuses = [look(path) for path in paths if os.path.exists(path) for look in (os.stat, os.lstat)]
    return {(status.st_dev, status.st_ino) for status in statuses}


def _named(error: OSError | UnicodeEncodeError, path: str) -> OSError:
    if isinstance(error, UnicodeEncodeError):
        return OSError(errno.EILSEQ, "the locale cannot spell this name; use a UTF-8 one", path)
    if isinstance(error, BlockedFolderError):
        return error
    cure = "; make room and run it again to extract the rest" if error.errno in _FATAL - {errno.EROFS} else ""
    named = OSError(f"{path}: {error.strerror}{cure}")  # plain, as no errno here means a missing source
    named.errno = error.errno
    return named


@dataclass(frozen=True, slots=True)
class _Writer:
    directory: str
    force: bool
    verify: bool
    archives: set[tuple[int, int]]
    with_digests: bool
    known: Container[str]  # the paths that have a digest already

    def write(self, files: Sequence[FileAtPath], advance: Advance = no_progress) -> Iterator[Tally]:
        """Write a batch of files, and yield one tally for all of them."""
        outcome = Tally()
        with Destination(self.directory) as destination:
            for path, node in files:
                try:
                    if self._keeps(destination.status(path)):
                        outcome.kept += 1
                        if self.with_digests and path not in self.known:
                            self._note_kept(destination, path, node, outcome)
                        continue
                    self._write_one(destination, path, node, outcome, advance)
                except PakError as error:
                    outcome.failures.append(error)
                except (OSError, UnicodeEncodeError) as error:
                    failure = _named(error, destination.full_path(path))
                    if failure.errno in _FATAL:
                        raise failure from None
                    outcome.failures.append(failure)
        yield outcome

    def _write_one(
        self, destination: Destination, path: str, file: Node, outcome: Tally, advance: Advance
    ) -> None:
        pieces = self._pieces(file, outcome, advance)
        # Reading starts first, so that a file which cannot be read leaves no folder either.
        read = list(pieces) if file.is_view else [next(pieces)]
        if self.with_digests:
            destination.write(path, (digest := Digest()).watch(chain(read, pieces)))
            outcome.note(path, file, str(digest), read)
        else:
            destination.write(path, chain(read, pieces))
        outcome.written += 1
        outcome.size += sum(map(len, read)) if file.is_view else file.size
        if problem := file.problem():
            outcome.incomplete.append((path, problem))

    def _note_kept(self, destination: Destination, path: str, file: Node, outcome: Tally) -> None:
        """Note a file that an interrupted run wrote but did not record, if it is still as the game has it."""
        status, full_path = destination.status(path), destination.full_path(path)
        with suppress(PakError):
            pieces = list(file.extracted(verify=False)) if file.is_view else []
            size = sum(map(len, pieces)) if file.is_view else file.size
            if status and stat.S_ISREG(status.st_mode) and status.st_size == size:
                digest = digest_of(FileContent(full_path, size).pieces())
                if digest == digest_of(pieces if file.is_view else file.extracted(verify=False)):
                    outcome.note(path, file, digest, pieces)

    def _keeps(self, existing: os.stat_result | None) -> bool:
        if existing is None:
            return False
        if stat.S_ISDIR(existing.st_mode):
            raise OSError(errno.EEXIST, "a folder has this file's name; move it away")
        if self.force and (existing.st_dev, existing.st_ino) in self.archives:
            raise OSError(errno.EEXIST, "is an archive that is being read; extract into another folder")
        return not self.force

    def _pieces(self, node: Node, outcome: Tally, advance: Advance) -> Iterator[Data]:
        """Yield a file in one or more pieces that are worth a system call each."""
        waiting: list[Data] = []
        size = 0
        try:
            for piece in node.extracted(self.verify):
                waiting.append(piece)
                size += len(piece)
                if size >= _WRITE_BYTES:
                    yield b"".join(waiting)
                    advance(size)
                    waiting, size = [], 0
        except HashMismatchError as error:
            outcome.failures.append(error)
        yield waiting[0] if len(waiting) == 1 else b"".join(waiting)
