"""A container whose files come one by one. It waits for the last, since a package may be in two files."""

import os
import tempfile
from collections.abc import Iterator
from typing import IO

from pakfs.codecs import Buffer
from pakfs.formats.archive import STORED
from pakfs.formats.content import PIECE_SIZE, Content
from pakfs.formats.iostore.writing.settings import ContainerSettings
from pakfs.formats.pak.writing.settings import Settings
from pakfs.sources.install import NO_GAME
from pakfs.support.atomic import Target
from pakfs.support.processes import no_progress
from pakfs.support.storage import _pread
from pakfs.tools.packing.containers import into_container, new_container
from pakfs.tools.packing.mod_files import Input, ModFiles, Request
from pakfs.tools.packing.versions import form_of_engine
from pakfs.unreal.engine import Engine
from pakfs.unreal.paths import prefix_of


class SpooledContainer:
    """Keeps its files in a temporary file. It is compressed with the codec of `pak`, and else stored."""

    def __init__(self, path: str, mount_point: str, engine: Engine, pak: Settings | None) -> None:
        self._form = form = form_of_engine(engine)
        method, level = (pak.method, pak.level) if pak else (STORED, None)
        self._settings = ContainerSettings(form.toc, form.header, method, level)
        self._folder = os.path.dirname(os.path.abspath(path))
        self._input = Input(Request(input="", output=path))
        self._mount_point = mount_point
        self._files: dict[str, Content] = {}
        self._spool: IO[bytes] | None = None

    def add(self, path: str, content: Content) -> None:
        # Beside the output, as the system's temporary folder may be memory.
        self._spool = spool = self._spool or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        start = spool.seek(0, os.SEEK_END)
        spool.writelines(content.pieces())
        spool.flush()
        self._files[prefix_of(self._mount_point) + path] = _SpooledContent(spool, start, content.size)

    def write(self, utoc: Target, ucas: Target) -> None:
        mod = ModFiles(self._input, self._files, mount_point=self._mount_point)
        mod = into_container(mod, mod.files, NO_GAME, self._settings, self._form.engines)
        new_container(mod, self._settings, NO_GAME).write(utoc, ucas, no_progress)

    def close(self) -> None:
        if self._spool:
            self._spool.close()


class _SpooledContent(Content):
    def __init__(self, spool: IO[bytes], start: int, size: int) -> None:
        self._spool = spool
        self._start = start
        self.size = size

    def pieces(self) -> Iterator[Buffer]:
        # Forked workers share the file's position, so it must not be used.
        for at in range(0, self.size, PIECE_SIZE):
            yield _pread(self._spool.fileno(), min(PIECE_SIZE, self.size - at), self._start + at)
