"""What the user asks for, and what an input turns out to hold."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from pakfs.formats.content import Content
from pakfs.keys import KeyRing
from pakfs.sources.session import OpenOptions, open_archives
from pakfs.support.errors import UsageError, describe, log
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.origin import Origin


class KnownGame:
    """The archives that an input came from, opened as far as the keys at hand allow."""

    def __init__(self, sources: Sequence[str], keys: KeyRing, relative: bool, overlay: str | None) -> None:
        self.sources = [source for source in sources if os.path.exists(source)]
        self.relative = relative
        try:
            self.merged = open_archives(self.sources, OpenOptions(keys, overlay, relative))
        except (FileNotFoundError, UsageError):  # no archive is left, or --relative now finds several
            self.merged = MergedTree([])
        self._has_all_sources = len(self.sources) == len(sources)
        for failure in self.merged.failures:
            log.info("%s", describe(failure.error))

    @property
    def is_complete(self) -> bool:
        return self._has_all_sources and not self.merged.errors

    def has(self, path: str) -> bool:
        return self.merged.get(path) is not None

    def files(self) -> list[str]:
        """Return every file on disk that the archives consist of."""
        storages = [storage for archive in self.merged.archives for storage in archive.storages()]
        return [storage.path for storage in storages] + [failure.path for failure in self.merged.failures]


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """The options of `pakfs-build`. None means that one was not given."""

    input: str
    output: str
    mount_point: str | None = None
    compression: str | None = None
    level: int | None = None
    patch: bool = False
    pak_version: str | None = None
    like: str | None = None
    encrypt: str | None = None
    exclude: Sequence[str] = ()
    force: bool = False


@dataclass(slots=True)
class Input:
    files: dict[str, Content]
    origin: Origin | None = None  # None for a plain folder
    game: KnownGame | None = None
    deleted: list[str] = field(default_factory=list)
    overlay: str | None = None  # set for a patch
    subfolder: str = ""  # of a mount, with its slash; the paths begin with it
    is_live: bool = False
