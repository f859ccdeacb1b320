"""Output files that appear whole or not at all."""

import contextlib
import errno
import io
import os
import stat
from collections.abc import Iterable, Iterator
from typing import IO, Self

from pakfs.support import journal
from pakfs.support.storage import close_descriptors

Buffer = bytes | bytearray | memoryview
TEMPORARY_NAMES = r"\.pakfs-[0-9a-f]+\.part|\..*\.pakfs-part"  # release 0.1 also left the second kind
_BUFFER = 1 << 20
_WRITE_BACK_EVERY = 16 << 20
_OWN_DESCRIPTORS = "/proc/self/fd"
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_CURES = {errno.ENOENT: "; make its folder first", errno.ENOSPC: "; free some, or write elsewhere"}
if os.name == "nt":
    _CURES[errno.EACCES] = "; if the game or another program has the file open, close that"


def temporary_name() -> str:
    return f".pakfs-{os.urandom(8).hex()}.part"


def replace_file(
    path: str, pieces: Iterable[Buffer], temporary: str, dir_fd: int | None = None, sync: bool = False
) -> None:
    """Write a file as `temporary`, then rename it. Cheaper than a `Target`, for many small files."""
    try:
        file = os.open(temporary, _NEW_FILE, 0o666, dir_fd=dir_fd)
        try:
            for piece in pieces:
                done = os.write(file, piece)
                while done < len(piece):
                    done += os.write(file, memoryview(piece)[done:])
            if sync:
                os.fsync(file)
        finally:
            os.close(file)
        os.replace(temporary, path, src_dir_fd=dir_fd, dst_dir_fd=dir_fd)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary, dir_fd=dir_fd)
        raise


def check_target(path: str, force: bool) -> None:
    """Raise if the output cannot be written. `commit` would find that only after all the work."""
    if path.endswith(("/", os.sep)) or (os.path.exists(path) and not stat.S_ISREG(os.stat(path).st_mode)):
        raise FileExistsError(errno.EEXIST, "is not a plain file; name the file to write", path)
    if os.path.lexists(path) and not force:
        raise _exists(path)


def _exists(path: str) -> FileExistsError:
    return FileExistsError(errno.EEXIST, "exists already; pass --force to replace it", path)


class Target:
    """A seekable output. Where the system can, it has no name until `commit`, so `kill -9` leaves nothing."""

    def __init__(self, path: str, force: bool) -> None:
        check_target(path, force)
        self.position = 0
        self.path = path
        self._final = os.path.join(os.getcwd(), path) if not os.path.isabs(path) else path
        self._folder = os.path.dirname(self._final)
        self._force = force
        self._temporary, self._backup = (os.path.join(self._folder, temporary_name()) for _ in range(2))
        self._written_back = 0
        self._failure: OSError | None = None
        with self._named_errors():
            descriptor = self._open_unnamed()
            self._unnamed = descriptor is not None
            place, mode = (self._temporary, "x+b") if descriptor is None else (descriptor, "r+b")
            self._file: IO[bytes] = open(place, mode, _BUFFER)  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def _open_unnamed(self) -> int | None:
        if hasattr(os, "O_TMPFILE") and os.path.isdir(_OWN_DESCRIPTORS):
            with contextlib.suppress(OSError):
                return os.open(self._folder, os.O_TMPFILE | os.O_RDWR, 0o666)
        return None

    @contextlib.contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._named(error) from None

    def _named(self, error: OSError) -> OSError:
        self._failure = OSError(error.errno, f"{error.strerror}{_CURES.get(error.errno or 0, '')}", self.path)
        return self._failure

    def write(self, data: Buffer) -> None:
        try:
            self.position += self._file.write(data)
        except OSError as error:
            raise self._named(error) from None
        if self.position - self._written_back > _WRITE_BACK_EVERY and hasattr(os, "posix_fadvise"):
            # On Linux this starts writing to disk without waiting, which leaves little for the last sync.
            with contextlib.suppress(OSError):
                os.posix_fadvise(self._file.fileno(), self._written_back, 0, os.POSIX_FADV_DONTNEED)
            self._written_back = self.position

    def read(self, size: int) -> bytes:
        """Read back what was written, from the present position."""
        with self._named_errors():
            data = self._file.read(size)
        self.position += len(data)
        return data

    def seek(self, position: int) -> None:
        with self._named_errors():
            self.position = self._file.seek(position)

    def tell(self) -> int:
        return self.position

    def flush(self) -> None:
        """Do nothing: this and `tell` are there for `zipfile`."""

    def discard(self) -> None:
        """Remove what is left of the temporary file. Harmless after `commit`."""
        with contextlib.suppress(OSError):
            self._file.close()
        with contextlib.suppress(OSError):
            os.unlink(self._temporary)

    def _finish(self) -> journal.Rename:
        """End the file at the present position, and put it on disk."""
        if self._failure:  # how much of that write reached the file is not known
            raise self._failure
        with self._named_errors():
            self._file.truncate(self.position)
            os.fsync(self._file.fileno())
            if not self._unnamed:
                self._file.close()
            status = os.stat(self._file.fileno() if self._unnamed else self._temporary)
        final, temporary, backup = map(os.path.basename, (self._final, self._temporary, self._backup))
        return journal.Rename(final, temporary, backup, status.st_size, status.st_mtime_ns)

    def _name_temporarily(self) -> None:
        with self._named_errors():
            if self._unnamed:
                # Python follows the link only if given a descriptor, which an absolute path then ignores.
                descriptor = self._file.fileno()
                os.link(f"{_OWN_DESCRIPTORS}/{descriptor}", self._temporary, src_dir_fd=descriptor)
            self._file.close()

    def _publish(self, is_last: bool) -> None:
        """Give the file its name. Unless it is the last, the file that it replaces is kept as a backup."""
        if not self._force:
            try:
                return _rename_if_free(self._temporary, self._final)
            except FileExistsError:
                raise _exists(self.path) from None
        with self._named_errors():
            if os.path.lexists(self._final) and not is_last:
                os.replace(self._final, self._backup)
            return os.replace(self._temporary, self._final)


class DryTarget(Target):
    """A target for `--dry-run`: it counts what is written, touches no disk, and cannot be committed."""

    def __init__(self, path: str, force: bool) -> None:
        check_target(path, force)
        self.position = 0
        self.path = path
        self._file = io.BytesIO()  # whoever reads back finds nothing

    def write(self, data: Buffer) -> None:
        self.position += len(data)

    def seek(self, position: int) -> None:
        self.position = position

    def discard(self) -> None:
        pass


def commit(*targets: Target, name: str | None = None) -> None:
    """Let the outputs in one folder appear, in this order, or else restore the files that they replace.

    If this is killed, `journal.mend(name)` restores them. By default `name` is the last output's.
    """
    renames = [target._finish() for target in targets]
    folder, name, is_done = targets[-1]._folder, name or targets[-1]._final, False
    journal.mend(name)
    notes = journal.journal_of(name) if len(targets) > 1 else None
    if os.name == "nt":  # which replaces no open file, such as an earlier build among the game's archives
        close_descriptors()
    with journal.signals_deferred():
        try:
            if notes:
                with targets[-1]._named_errors(), open(notes, "xb") as file:
                    file.write(journal.encode(renames))
                    file.flush()
                    os.fsync(file.fileno())
            for target in targets:
                target._name_temporarily()
            for target in targets:
                target._publish(target is targets[-1])
            is_done = True
        finally:
            journal.settle(folder, renames, is_done)
            if notes:
                with contextlib.suppress(OSError):
                    os.unlink(notes)
    with contextlib.suppress(OSError):  # not every system can sync a folder
        sync_and_close(os.open(folder, os.O_RDONLY))


def sync_and_close(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _rename_if_free(old: str, new: str) -> None:
    try:
        os.link(old, new)
    except FileExistsError:
        raise
    except OSError:  # no hard links, as on an SD card: claim the name, then move onto it
        os.close(os.open(new, _NEW_FILE, 0o666))
        os.replace(old, new)
