"""The paths of a new pak. Whatever a game or a reader would take for another path is refused."""

import re

from pakfs.errors import UsageError
from pakfs.limits import MAX_NAME_BYTES, MAX_PATH_BYTES, MAX_PATH_LEVELS
from pakfs.paths import fold, split

_UNWRITABLE = re.compile(r"[\0\\\ud800-\udfff]")
_CAUSES = {"\0": "holds a NUL", "\\": "holds a backslash, which games take for a slash"}


def with_slash(mount_point: str) -> str:
    """Return a mount point that a user typed as games expect it: forward slashes, and one at the end."""
    mount_point = mount_point.replace("\\", "/")
    return mount_point if not mount_point or mount_point.endswith("/") else mount_point + "/"


class Names:
    def __init__(self, mount_point: str) -> None:
        if _UNWRITABLE.search(mount_point.replace("\\", "/")) or len(mount_point.encode()) >= MAX_PATH_BYTES:
            raise UsageError(f"{mount_point[:80]}: not a valid mount point; give a path such as ../../../")
        self._bytes_left = MAX_PATH_BYTES - len(mount_point.encode()) - 1
        self._levels_left = MAX_PATH_LEVELS - len(split(mount_point))
        self._files: dict[str, str] = {}  # the spelling of each folded path
        self._folders: dict[str, str] = {}

    def add(self, path: str) -> None:
        """Take a path, or raise UsageError and leave all as it was."""
        new_folders = self.check(path)
        self._folders.update((fold(folder), folder) for folder in new_folders)
        self._files[fold(path)] = path

    def check(self, path: str) -> list[str]:
        """Raise UsageError if a path cannot be added. Return the folders that it would bring."""
        self._check_spelling(path)
        key = fold(path)
        if other := self._files.get(key) or self._folders.get(key):
            raise self._clash(path, other, same_kind=key in self._files)
        new_folders = []
        folder = path.rpartition("/")[0]
        while folder and self._folders.get(key := fold(folder)) != folder:
            if other := self._files.get(key) or self._folders.get(key):
                raise self._clash(folder, other, same_kind=key in self._folders)
            new_folders.append(folder)
            folder = folder.rpartition("/")[0]
        return new_folders

    def _check_spelling(self, path: str) -> None:
        names = path.split("/")
        if found := _UNWRITABLE.search(path):
            cause = _CAUSES.get(found[0], "is not valid UTF-8")
        elif "" in names or "." in names or ".." in names:
            cause = "is not a plain relative path"
        elif (size := len(path.encode())) > self._bytes_left or len(names) > self._levels_left:
            cause = f"is past the limit of {MAX_PATH_BYTES} bytes or {MAX_PATH_LEVELS} levels"
        elif size > MAX_NAME_BYTES and max(len(name.encode()) for name in names) > MAX_NAME_BYTES:
            cause = f"is past the limit of {MAX_NAME_BYTES} bytes"
        else:
            return
        raise UsageError(f"{path or repr(path)}: the name {cause}; rename it or leave it out")

    @staticmethod
    def _clash(path: str, other: str, same_kind: bool) -> UsageError:
        if not same_kind:
            return UsageError(f"{path}: a file and a folder cannot share this name; rename one")
        if path == other:
            return UsageError(f"{path}: the pak has this path already; add it once")
        return UsageError(f"{other} and {path} differ only in case, so a game takes them for one; rename one")
