"""An output file that appears whole or not at all."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator

from pakfs.codecs import Buffer

TEMPORARY_SUFFIX = ".pakfs-part"
_BUFFER = 1 << 20
_WRITE_BACK_EVERY = 16 << 20
_OWN_DESCRIPTORS = "/proc/self/fd"


def check_target(path: str, force: bool) -> None:
    """Refuse early what `Target.commit` would refuse after all the work."""
    if path.endswith(("/", os.sep)) or (os.path.exists(path) and not stat.S_ISREG(os.stat(path).st_mode)):
        raise FileExistsError(errno.EEXIST, "is not a plain file; name the pak to write", path)
    if os.path.lexists(path) and not force:
        raise _exists(path)


def _exists(path: str) -> FileExistsError:
    return FileExistsError(errno.EEXIST, "exists already; pass --force to replace it", path)


class Target:
    """Where the system can, the file has no name until `commit`, so even `kill -9` leaves nothing behind."""

    def __init__(self, path: str, force: bool) -> None:
        check_target(path, force)
        self.position = 0
        self._shown = path
        self._path = os.path.join(os.getcwd(), path) if not os.path.isabs(path) else path
        self._folder = os.path.dirname(self._path)
        self._force = force
        self._temporary = os.path.join(self._folder, f".{os.urandom(8).hex()}{TEMPORARY_SUFFIX}")
        self._written_back = 0
        self._failure: OSError | None = None
        with self._named_errors():
            descriptor = self._open_unnamed()
            self._unnamed = descriptor is not None
            if descriptor is None:
                self._file = open(self._temporary, "xb", _BUFFER)  # noqa: SIM115
            else:
                self._file = open(descriptor, "wb", _BUFFER)  # noqa: SIM115

    def _open_unnamed(self) -> int | None:
        if hasattr(os, "O_TMPFILE") and os.path.isdir(_OWN_DESCRIPTORS):
            with contextlib.suppress(OSError):
                return os.open(self._folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
        return None

    @contextlib.contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._named(error) from None

    def _named(self, error: OSError) -> OSError:
        way_out = {errno.ENOENT: "; make its folder first", errno.ENOSPC: "; free some, or write elsewhere"}
        cause = f"{error.strerror}{way_out.get(error.errno or 0, '')}"
        self._failure = OSError(error.errno, cause, self._shown)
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

    def seek(self, position: int) -> None:
        with self._named_errors():
            self.position = self._file.seek(position)

    def commit(self) -> None:
        """End the file at the present position, sync it and give it its name."""
        if self._failure:  # how much of that write reached the file is not known
            raise self._failure
        with self._named_errors():
            self._file.truncate(self.position)
            descriptor = self._file.fileno()
            os.fsync(descriptor)
            if self._unnamed:
                # Python follows the link only if given a descriptor, which an absolute path then ignores.
                os.link(f"{_OWN_DESCRIPTORS}/{descriptor}", self._temporary, src_dir_fd=descriptor)
            self._file.close()
            if self._force:
                os.replace(self._temporary, self._path)
            named = self._force or self._name_if_free()
        if not named:
            raise _exists(self._shown)
        self.discard()
        with contextlib.suppress(OSError):  # not every system can sync a folder
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def _name_if_free(self) -> bool:
        try:
            try:
                os.link(self._temporary, self._path)
            except FileExistsError:
                raise
            except OSError:  # no hard links, as on an SD card: claim the name, then move onto it
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666))
                os.replace(self._temporary, self._path)
        except FileExistsError:
            return False
        return True

    def discard(self) -> None:
        """Remove what is left of the temporary file. Harmless after `commit`."""
        with contextlib.suppress(OSError):
            self._file.close()
        with contextlib.suppress(OSError):
            os.unlink(self._temporary)
