"""Whether a mod's paths start with the game's project, such as `FSD/` in `FSD/Content/`."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator

from pakfs.formats.pak.writing.settings import DEFAULT_MOUNT_POINT
from pakfs.tools.check.compatibility import Pairing, Problem
from pakfs.tools.check.suggest_mount_point import Move, has_files_of
from pakfs.tree.merged.nodes import Entry
from pakfs.unreal.packages import package_name
from pakfs.unreal.paths import first_of, fold, is_game_path, is_machine_path, prefix_of

_IN_A_PROJECT = ("content", "config", "plugins")
_IN_MODS = re.compile(r"[^/]+/mods/[^/]+/", re.IGNORECASE)  # where some games keep plugins
_PAKS_FOLDER = re.compile(r"([^/]+)/content/paks/")


def games_projects(pair: Pairing) -> list[str]:
    """Return the top folders of the game's own archives that are laid out as a project, less `Engine`."""
    return [
        top.name
        for key, top in pair.installed.root.folders.items()
        if key != "engine"
        and any(
            has_files_of(top.folders[name], pair.own_layers) for name in _IN_A_PROJECT if name in top.folders
        )
    ]


def move_into_project(projects: list[str], unmatched: list[Entry]) -> Move | None:
    """Find new files whose paths lack the project, or have folders before it."""
    known = {fold(name): name for name in projects}
    moves: dict[tuple[str, str], list[str]] = defaultdict(list)
    for entry in unmatched:
        prefix = prefix_of(entry.archive.mount_point)
        names = entry.path.split("/")
        keys = list(map(fold, names[:-1]))
        if not keys or keys[0] in known or keys[0] == "engine":
            continue
        depths = (at for at in range(len(keys) - 1) if keys[at] in known and keys[at + 1] in _IN_A_PROJECT)
        if depth := next(depths, 0):
            before = "/".join(names[:depth]) + "/"
            moves[DEFAULT_MOUNT_POINT + prefix[len(before) :], before[len(prefix) :]].append(entry.path)
        elif keys[0] in _IN_A_PROJECT and len(projects) == 1:
            moves[f"{DEFAULT_MOUNT_POINT}{projects[0]}/{prefix}", ""].append(entry.path)
    best = max(moves, key=lambda move: len(moves[move]), default=None)
    return best and Move(*best, moves[best], "the path does not start with the game's project")


def project_problems(pair: Pairing, projects: list[str], unmatched: list[Entry]) -> Iterator[Problem]:
    places = (fold(os.path.abspath(archive.path)).replace(os.sep, "/") for archive in pair.own)
    known = {"engine", *(name for place in places for name in _PAKS_FOLDER.findall(place))}
    by_top = defaultdict(list)
    for entry in unmatched if projects else ():
        looks_placed = is_game_path(entry.path) or package_name(entry.path) or _IN_MODS.match(entry.path)
        if looks_placed and not is_machine_path(entry.archive.mount_point):
            by_top[entry.path.partition("/")[0]].append(entry.path)
    for top, paths in by_top.items():
        folder = pair.installed.folder(top)
        if fold(top) not in known and not (folder and has_files_of(folder, pair.own_layers)):
            cause = f"the game has no project {top}, only {first_of(projects)}"
            cure = "the mod is for another game, or its top folder needs that name"
            yield Problem("project", f"{first_of(paths)}: {cause}; {cure}", paths)
