"""Unreal Engine archives as one tree of files. The names in `__all__` are the whole public surface."""

# Nothing is imported up front, not even `typing`: until the command line runs, Ctrl-C shows a traceback.
TYPE_CHECKING = False
_HOMES = {
    "pakfs.api.game": ("Game", "open"),
    "pakfs.api.info": ("ArchiveInfo", "FileInfo"),
    "pakfs.api.create": ("NewPak", "create"),
    "pakfs.api.mod": ("Mod",),
    "pakfs.assets.source": ("EditError",),
    "pakfs.support.errors": ("CorruptError", "DecryptionError", "PakError", "UnsupportedError"),
}

if TYPE_CHECKING:
    from pakfs.api.create import NewPak, create
    from pakfs.api.game import Game, open
    from pakfs.api.info import ArchiveInfo, FileInfo
    from pakfs.api.mod import Mod
    from pakfs.assets.source import EditError
    from pakfs.support.errors import CorruptError, DecryptionError, PakError, UnsupportedError
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(module), name))
        raise AttributeError(f"module 'pakfs' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = "0.2.0"
__all__ = [
    "ArchiveInfo",
    "CorruptError",
    "DecryptionError",
    "EditError",
    "FileInfo",
    "Game",
    "Mod",
    "NewPak",
    "PakError",
    "UnsupportedError",
    "create",
    "open",
]
