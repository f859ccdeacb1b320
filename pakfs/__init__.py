"""Unreal Engine archives as one tree of files. The names in `__all__` are the whole public surface."""

from typing import TYPE_CHECKING

from pakfs.api.game import Game, open
from pakfs.api.info import ArchiveInfo, FileInfo
from pakfs.support.errors import CorruptError, DecryptionError, PakError, UnsupportedError

if TYPE_CHECKING:
    from pakfs.api.create import NewPak, create
else:

    def __getattr__(name: str) -> object:
        """Import the writer on first need, so that a command that only reads starts sooner."""
        if name not in ("NewPak", "create"):
            raise AttributeError(f"module 'pakfs' has no attribute {name!r}")
        from pakfs.api import create as module

        return getattr(module, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = "0.1.0"
__all__ = [
    "ArchiveInfo",
    "CorruptError",
    "DecryptionError",
    "FileInfo",
    "Game",
    "NewPak",
    "PakError",
    "UnsupportedError",
    "create",
    "open",
]
