"""The files of a folder that count, for a build or a comparison: not those of tools, nor those excluded."""

import errno
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator, Sequence

from pakfs.formats.content import FileContent
from pakfs.sources.sidecar import NOTES, SIDECAR_NAME, digest_of
from pakfs.sources.walk import walk
from pakfs.support.atomic import TEMPORARY_NAMES
from pakfs.support.errors import log
from pakfs.support.long_paths import reachable
from pakfs.tree.overlay.names import UNLINKED, WHITEOUT
from pakfs.tree.overlay.overlayfs import is_device_whiteout
from pakfs.unreal import globs
from pakfs.unreal.paths import fold

_TOOL_FILE = {
    "git": r"\.git",
    "marker": re.escape(WHITEOUT) + ".*",
    "swap": r"(?:\..*)?\.sw[a-px]|.*\.sw[op]|.*~|\.#.*|#.*#|\..*\.kate-swp|\.goutputstream-.*",
    "lock": r"\.~lock\..*#|~\$.*",
    "gettext": r"(?i:.*\.locres\.mo)",
    "desktop": r"\.directory|\.Trash-\d+|\.DS_Store|(?i:Thumbs\.db|desktop\.ini)",
    "temporary": rf"{re.escape(UNLINKED)}.*|{TEMPORARY_NAMES}",
    "metadata": "|".join(map(re.escape, NOTES)),
}
_ANY_TOOL_FILE = re.compile("|".join(f"(?P<{kind}>{form})" for kind, form in _TOOL_FILE.items()), re.DOTALL)
_GIT_SETTINGS = (".gitignore", ".gitattributes", ".gitmodules")
_OUTPUT_SUFFIXES = (".pak", ".utoc", ".ucas", ".sig", ".zip")
_REASONS = {
    "git": "git's own",
    "marker": "a deletion marker, which only --patch uses",
    "swap": "an editor's swap or backup file",
    "lock": "a spreadsheet's lock file",
    "gettext": "what Poedit saves beside a PO file",
    "desktop": "a file manager's own",
    "temporary": "a temporary file",
    "metadata": "a packing tool's metadata",
}


def path_or_folder_matcher(patterns: Sequence[str]) -> globs.PathTest:
    """Return a test for paths that match a glob, or lie in a folder that does. With no glob, none passes."""
    matches = globs.matcher(patterns)

    def test(path: str) -> bool:
        while patterns and path:
            if matches(path):
                return True
            path = path.rpartition("/")[0]
        return False

    return test


def _is_same_place(first: str, second: str) -> bool:
    # The names come first, as resolving each file of a large folder is slow.
    return os.path.basename(first).casefold() == os.path.basename(second).casefold() and (
        os.path.normcase(os.path.realpath(first)) == os.path.normcase(os.path.realpath(second))
    )


class Excluder:
    """Decides which files of a folder to leave out. `skipped` lists those that the user did not exclude."""

    def __init__(self, patterns: Sequence[str] = (), outputs: Sequence[str] = ()) -> None:
        self.skipped: list[tuple[str, str]] = []  # path and reason
        self.sidecar = SIDECAR_NAME  # the file that gave the mount point, which needs no mention
        # A file of the game's is packed whatever its name.
        self.game_has: Callable[[str], bool] = lambda path: False
        self.by_user = path_or_folder_matcher(patterns)  # whether `--exclude` names a path
        # The digest and size of each earlier output that may lie in an input.
        self.earlier_outputs: Collection[tuple[str, int]] = ()
        self._outputs: list[tuple[str, os.stat_result]] = []
        for output in outputs:
            self.add_output(output)

    def add_output(self, path: str) -> None:
        """Name a place where the output lies. A file in an overlay has two."""
        if os.path.isfile(path):
            self._outputs.append((path, os.stat(path)))

    def is_tool_file(self, path: str, name: str, is_dir: bool = False) -> bool:
        match = _ANY_TOOL_FILE.fullmatch(name)
        if match is None or (is_dir and match.lastgroup in ("swap", "temporary")) or self.game_has(path):
            return False
        if path != self.sidecar:
            self.skipped.append((path, _REASONS[match.lastgroup or ""]))
        return True

    def is_git_setting(self, path: str) -> bool:
        """Tell whether a path is git's own, as the top of an overlay may be that of a repository."""
        if path not in _GIT_SETTINGS or self.game_has(path):
            return False
        self.skipped.append((path, _REASONS["git"]))
        return True

    def is_output(self, path: str, file: str, status: os.stat_result) -> bool:
        for output, known in self._outputs:
            # On Windows a folder's listing gives inode 0, and so do some network drives.
            has_inodes = status.st_ino and known.st_ino
            if os.path.samestat(status, known) if has_inodes else _is_same_place(file, output):
                self.skipped.append((path, "the output itself"))
                return True
        return self._is_earlier_output(path, file, status.st_size)

    def _is_earlier_output(self, path: str, file: str, size: int) -> bool:
        if not (self.earlier_outputs and fold(path).endswith(_OUTPUT_SUFFIXES)):
            return False
        digests = {digest for digest, known in self.earlier_outputs if known == size}
        if not digests or digest_of(FileContent(file, size).pieces()) not in digests:
            return False
        self.skipped.append((path, "the output of an earlier build"))
        return True

    def list_folder(self, top: str, start: str = "") -> Iterator[tuple[str, str, os.stat_result]]:
        """Yield each file's path, which begins with `start`, its place on disk, and its status."""

        def skip(path: str, entry: os.DirEntry[str]) -> bool:
            return self.by_user(path) or self.is_tool_file(
                path, entry.name, entry.is_dir(follow_symlinks=False)
            )

        for path, entry in walk(top, start, skip):
            try:
                status = entry.stat()
            except OSError as error:
                if not (entry.is_symlink() and error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)):
                    raise
                log.warning("%s: the link leads nowhere (left out)", entry.path)
                continue
            if is_device_whiteout(status):
                self.skipped.append((path, _REASONS["marker"]))
            elif not stat.S_ISREG(status.st_mode):
                log.warning("%s: a pak cannot hold a FIFO, socket or device (left out)", entry.path)
            elif not self.is_output(path, entry.path, status):
                yield path, reachable(entry.path), status
