"""`pakfs.create`, and the pak under way that it returns."""

import io
import os
import stat
import threading
import weakref
from contextlib import ExitStack
from typing import IO, TYPE_CHECKING, Literal, Self

from pakfs.api.game import StrPath
from pakfs.formats.content import PIECE_SIZE, BytesContent, Content, FileContent, StreamContent
from pakfs.formats.names import Names, with_slash
from pakfs.formats.pak.writing.settings import DEFAULT_MOUNT_POINT, Settings, parse_method, parse_version
from pakfs.formats.pak.writing.writer import PakWriter
from pakfs.formats.writer import is_small
from pakfs.keys import Key, parse_key
from pakfs.support.atomic import Target, commit
from pakfs.support.errors import UsageError
from pakfs.support.journal import mend
from pakfs.support.storage import sibling_path
from pakfs.tools.packing.names import files_named_like, names_container, warn_of_leftovers
from pakfs.unreal.engine import parse_engine
from pakfs.unreal.packages import split_part

if TYPE_CHECKING:
    from pakfs.tools.packing.spooling import SpooledContainer


class _Default(str):
    """A value that the caller did not pass."""


_DEFAULT_CODEC = _Default("zlib")


class NewPak:
    """A pak that appears when it is closed, or when its `with` block ends without an error.

    If it has a container, packages and bulk data go there, and are checked and converted on closing.
    Paths are relative to the mount point, with either slash. Safe to share between threads.
    A call that fails adds nothing, and the pak stays usable unless the disk refused.
    """

    def __init__(
        self,
        path: str,
        mount_point: str,
        settings: Settings,
        force: bool,
        container: "SpooledContainer | None" = None,
    ) -> None:
        self._names = Names(mount_point)
        self._folder = os.path.dirname(os.path.abspath(path))
        self._container = container
        mend(path)
        with ExitStack() as stack:
            if container:
                stack.callback(container.close)
            beside = [sibling_path(path, suffix) for suffix in (".ucas", ".utoc") if container]
            self._targets = [stack.enter_context(Target(file, force)) for file in (*beside, path)]
            self._writer = PakWriter(self._targets[-1], mount_point, settings)
            self._discard = weakref.finalize(self, stack.pop_all().close)
        self._lock = threading.Lock()

    def add(self, path: StrPath, data: bytes | bytearray | memoryview | IO[bytes]) -> None:
        """Add bytes, or a binary file from where it stands to its end."""
        if isinstance(data, bytes | bytearray | memoryview):
            self._add(path, BytesContent(data))
        elif isinstance(data, io.TextIOBase) or not hasattr(data, "read"):
            raise TypeError(f"data is bytes or a binary file, not {type(data).__name__}")
        elif hasattr(data, "seekable") and data.seekable():
            self._add(path, StreamContent(data, os.fspath(path)))
        else:
            import shutil
            import tempfile

            # A record comes before its data and needs the size. The system's temporary folder may be memory.
            with tempfile.SpooledTemporaryFile(PIECE_SIZE, dir=self._folder) as copy:
                shutil.copyfileobj(data, copy)
                copy.seek(0)
                self._add(path, StreamContent(copy, os.fspath(path)))

    def add_file(self, path: StrPath, file: StrPath) -> None:
        """Add the file on disk at `file` as `path`."""
        status = os.stat(file)
        if not stat.S_ISREG(status.st_mode):
            raise UsageError(f"{os.fspath(file)}: not a plain file; add a folder's files one by one")
        self._add(path, FileContent(os.fspath(file), status.st_size))

    def delete(self, path: StrPath) -> None:
        """Add a delete record, which hides the file in paks of lower rank."""
        with self._lock:
            name = self._checked(path, deleted=True)
            if self._container and split_part(name)[1]:
                raise UsageError(
                    f"{name}: it belongs in the container, and the engine has no delete records for those"
                )
            self._writer.delete(name)
            self._names.add(name, deleted=True)

    def close(self) -> None:
        with self._lock:
            try:
                if self._discard.alive:
                    self._writer.finish()
                    if self._container:
                        ucas, utoc, _ = self._targets
                        self._container.write(utoc, ucas)
                    commit(*self._targets)
                    written = [target.path for target in self._targets]
                    warn_of_leftovers(files_named_like(written[-1]), written)
            finally:
                self._discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            with self._lock:
                self._discard()
        self.close()

    def _add(self, path: StrPath, content: Content) -> None:
        container = self._container if split_part(os.fspath(path))[1] else None
        packed = self._writer.packer.whole(content) if is_small(content) and not container else None
        with self._lock:
            name = self._checked(path)
            if container:
                container.add(name, content)
            elif packed:
                self._writer.add_packed(name, *packed)
            else:
                self._writer.add_files([(name, content)])
            self._names.add(name)

    def _checked(self, path: StrPath, deleted: bool = False) -> str:
        if not self._discard.alive:
            raise ValueError("the pak is closed")
        name = os.fspath(path).replace("\\", "/")
        self._names.check(name, deleted)
        return name


def create(
    path: StrPath,
    mount_point: str = DEFAULT_MOUNT_POINT,
    *,
    compression: str | None = _DEFAULT_CODEC,
    level: int | None = None,
    version: int | str | None = None,
    engine: str | None = None,
    key: str | bytes | None = None,
    encrypt: Literal["index", "data", "all"] | None = None,
    force: bool = False,
) -> NewPak:
    """Start a pak, or for a `.utoc` a container and its pak, which needs an `engine` such as "5.3".

    Options that cannot be honoured raise ValueError; an existing file, FileExistsError.
    """
    from pakfs.tools.packing.versions import default_pak_version

    path, mount_point = os.fspath(path), with_slash(mount_point)
    release = None if engine is None else parse_engine(str(engine))
    pak_version = default_pak_version(None, release) if version is None else parse_version(version)
    parsed_key = None if key is None else Key(parse_key(key))
    settings = Settings(pak_version, parse_method(compression), level, encrypt, parsed_key)
    if not names_container(path):
        return NewPak(path, mount_point, settings, force)
    if release is None:
        raise UsageError(
            f'{path}: a container needs the game\'s engine release; pass one, such as engine="5.3"'
        )
    if encrypt:
        raise UsageError(f"{path}: pakfs cannot encrypt a container, and a mod need not be; drop the key")
    from pakfs.tools.packing.spooling import SpooledContainer

    compress = compression is not _DEFAULT_CODEC or level is not None
    container = SpooledContainer(path, mount_point, release, settings if compress else None)
    return NewPak(sibling_path(path, ".pak"), mount_point, settings, force, container)
