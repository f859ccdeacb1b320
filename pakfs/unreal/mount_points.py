"""What a game makes of a mount point and the paths under it."""

import re

from pakfs.unreal.paths import fold, folder_names

GAME_PATHS = "<Project>/Content/..., <Project>/Config/..., <Project>/Plugins/... or Engine/..."
_GAME_PATH = re.compile(r"engine/|[^/]+/(?:content|config|plugins)/")
_FROM_ROOT = re.compile(r"(?:\.\./){3}(?!\.\./)")
_MACHINE_PATH = re.compile(r"[A-Za-z]:(?:[/\\]|$)|[/\\]+[^/\\.]")


def is_game_path(path: str) -> bool:
    return _GAME_PATH.match(fold(path)) is not None


def is_machine_path(mount_point: str | None) -> bool:
    """Tell whether a mount point is a folder of the packer's machine, such as `D:/build/Data/`."""
    return _MACHINE_PATH.match(mount_point or "") is not None


def starts_at_root(path: str) -> bool:
    """The engine takes a path from <Project>/Binaries/<Platform>/, so just three steps up are the root."""
    return _FROM_ROOT.match(path.replace("\\", "/")) is not None


def prefix_of(mount_point: str | None) -> str:
    """Return what a mount point puts in front of each path in the tree: empty, or ending in a slash."""
    return "".join(name + "/" for name in folder_names(mount_point or ""))
