"""What stays out of a pak: the files of tools, and what the user names."""

import os
import re
from collections.abc import Callable, Sequence

from pakfs.sources.origin import NOTES, SIDECAR_NAME
from pakfs.support.atomic import TEMPORARY_SUFFIX
from pakfs.tree.overlay.names import UNLINKED, WHITEOUT
from pakfs.unreal import globs

_LITTER = {
    "git": r"\.git",
    "marker": re.escape(WHITEOUT) + ".*",
    "swap": r"(?:\..*)?\.sw[a-px]|.*\.sw[op]|.*~|\.#.*|#.*#|\..*\.kate-swp|\.goutputstream-.*",
    "desktop": r"\.directory|\.Trash-\d+",
    "temporary": rf"{re.escape(UNLINKED)}.*|\..*{re.escape(TEMPORARY_SUFFIX)}",
    "metadata": "|".join(map(re.escape, NOTES)),
}
_ANY_LITTER = re.compile("|".join(f"(?P<{kind}>{form})" for kind, form in _LITTER.items()), re.DOTALL)
_GITS_SETTINGS = (".gitignore", ".gitattributes", ".gitmodules")
_REASONS = {
    "git": "git's own",
    "marker": "a deletion marker, which only --patch uses",
    "swap": "an editor's swap or backup file",
    "desktop": "a file manager's own",
    "temporary": "a temporary file",
    "metadata": "a packing tool's metadata",
}


class Excluder:
    """All that it leaves out without the user having asked goes into `named`."""

    def __init__(self, patterns: Sequence[str], output: str) -> None:
        self.named: list[tuple[str, str]] = []  # path and reason
        self.note = SIDECAR_NAME  # the file that gave the mount point, which needs no mention
        # A file of the game's is packed whatever its name.
        self.is_games: Callable[[str], bool] = lambda path: False
        self._matches = globs.matcher(patterns) if patterns else None
        self._outputs: list[os.stat_result] = []
        self.add_output(output)

    def add_output(self, path: str) -> None:
        """Name a place where the output lies. A file in an overlay has two."""
        if os.path.exists(path):
            self._outputs.append(os.stat(path))

    def is_litter(self, path: str, name: str, is_dir: bool = False) -> bool:
        found = _ANY_LITTER.fullmatch(name)
        if found is None or (is_dir and found.lastgroup in ("swap", "temporary")) or self.is_games(path):
            return False
        if path != self.note:
            self.named.append((path, _REASONS[found.lastgroup or ""]))
        return True

    def is_gits_setting(self, path: str) -> bool:
        """For an overlay, whose top may be that of a repository."""
        if path not in _GITS_SETTINGS or self.is_games(path):
            return False
        self.named.append((path, _REASONS["git"]))
        return True

    def name_marker(self, path: str) -> None:
        self.named.append((path, _REASONS["marker"]))

    def is_output(self, path: str, status: os.stat_result) -> bool:
        for output in self._outputs:
            if os.path.samestat(status, output):
                self.named.append((path, "the output itself"))
                return True
        return False

    def by_user(self, path: str) -> bool:
        """Tell whether `--exclude` names a path or a folder above it."""
        while self._matches and path:
            if self._matches(path):
                return True
            path = path.rpartition("/")[0]
        return False
