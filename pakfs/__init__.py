"""Unreal Engine archives as one tree of files. The names in `__all__` are the whole public surface."""

from pakfs.errors import CorruptError, DecryptionError, PakError, UnsupportedError
from pakfs.library.create import NewPak, create
from pakfs.library.game import Game, open
from pakfs.library.info import ArchiveInfo, FileInfo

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
