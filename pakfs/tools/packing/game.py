"""The archives that an input came from, opened as far as the keys at hand allow."""

import logging
import os
from collections.abc import Sequence

from pakfs.api.game import open_merged
from pakfs.keys import KeyRing
from pakfs.support.errors import UsageError, describe
from pakfs.tree.merged.tree import MergedTree

_log = logging.getLogger("pakfs")


class KnownGame:
    def __init__(self, sources: Sequence[str], keys: KeyRing, relative: bool, overlay: str | None) -> None:
        self.sources = [source for source in sources if os.path.exists(source)]
        self.relative = relative
        try:
            self.merged = open_merged(self.sources, keys, relative, overlay)
        except (FileNotFoundError, UsageError):  # no archive is left, or --relative now finds several
            self.merged = MergedTree([])
        self.merged.errors += [FileNotFoundError(gone) for gone in sources if gone not in self.sources]
        for failure in self.merged.failures:
            _log.info("%s", describe(failure.error))

    def has(self, path: str) -> bool:
        try:
            self.merged.find(path)
        except FileNotFoundError:
            return False
        return True

    def files(self) -> list[str]:
        """Return every file on disk that the archives consist of."""
        storages = [storage for layer in self.merged.layers for storage in layer.archive.storages()]
        return [storage.path for storage in storages] + [failure.path for failure in self.merged.failures]
