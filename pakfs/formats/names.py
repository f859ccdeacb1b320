"""The paths of a new pak. Whatever a game or a reader would take for another path is refused."""

import re

from pakfs.support.errors import UsageError
from pakfs.support.limits import MAX_NAME_BYTES, MAX_PATH_BYTES, MAX_PATH_LEVELS
from pakfs.unreal.paths import fold, split

_UNWRITABLE = re.compile(r"[\0\\\ud800-\udfff]")
_CAUSES = {"\0": "holds a NUL", "\\": "holds a backslash, which games take for a slash"}


def with_slash(mount_point: str) -> str:
    """Return a mount point that a user typed as games expect it: forward slashes, and one at the end."""
    mount_point = mount_point.replace("\\", "/")
    return mount_point if not mount_point or mount_point.endswith("/") else mount_point + "/"


class Names:
    """The paths that a new archive has so far."""

    def __init__(self, mount_point: str) -> None:
        if _UNWRITABLE.search(mount_point.replace("\\", "/")) or len(mount_point.encode()) >= MAX_PATH_BYTES:
            raise UsageError(f"{mount_point[:80]}: not a valid mount point; give a path such as ../../../")
        self._bytes_left = MAX_PATH_BYTES - len(mount_point.encode()) - 1
        self._levels_left = MAX_PATH_LEVELS - len(split(mount_point))
        # The spelling of each folded path. A delete record may share its name with the other kind.
        self._entries: dict[str, str] = {}
        self._folders: dict[str, str] = {}
        self._deleted: set[str] = set()
        self._with_files: set[str] = set()  # the folders that hold more than delete records

    def add(self, path: str, deleted: bool = False) -> None:
        """Add a path, or raise UsageError and leave all as it was."""
        for folder in self.check(path, deleted):
            self._folders[fold(folder)] = folder
            if not deleted:
                self._with_files.add(fold(folder))
        self._entries[fold(path)] = path
        if deleted:
            self._deleted.add(fold(path))

    def check(self, path: str, deleted: bool = False) -> list[str]:
        """Raise UsageError if a path cannot be added. Return the folders above it that hold no file yet."""
        self._check_spelling(path)
        if (key := fold(path)) in self._entries:
            raise _same_name(self._entries[key], path)
        if key in self._with_files and not deleted:
            raise _file_and_folder(path)
        folders = []
        folder = path
        while folder := folder.rpartition("/")[0]:
            if self._folders.get(key := fold(folder), folder) != folder:
                raise _same_name(self._folders[key], folder)
            if key in self._with_files:
                break
            if key in self._entries and key not in self._deleted and not deleted:
                raise _file_and_folder(folder)
            folders.append(folder)
        return folders

    def _check_spelling(self, path: str) -> None:
        names = path.split("/")
        if match := _UNWRITABLE.search(path):
            cause = _CAUSES.get(match[0], "is not valid UTF-8")
        elif "" in names or "." in names or ".." in names:
            cause = "is not a plain relative path"
        elif (size := len(path.encode())) > self._bytes_left or len(names) > self._levels_left:
            cause = f"is past the limit of {MAX_PATH_BYTES} bytes or {MAX_PATH_LEVELS} levels"
        elif size > MAX_NAME_BYTES and max(len(name.encode()) for name in names) > MAX_NAME_BYTES:
            cause = f"is past the limit of {MAX_NAME_BYTES} bytes"
        else:
            return
        raise UsageError(f"{path or repr(path)}: the name {cause}; rename it or leave it out")


def _file_and_folder(path: str) -> UsageError:
    return UsageError(f"{path}: a file and a folder cannot share this name, in any case; rename one")


def _same_name(known: str, path: str) -> UsageError:
    if path == known:
        return UsageError(f"{path}: the pak has this path already; add it once")
    return UsageError(f"{known} and {path} differ only in case, so a game takes them for one; rename one")
