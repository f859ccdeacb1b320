"""Whether a mod's files lie where the game looks for them, and which mount point would put them there."""

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import pairwise, takewhile
from operator import eq
from typing import NamedTuple

from pakfs.formats.archive import Archive
from pakfs.formats.names import with_slash
from pakfs.formats.pak.writing.settings import DEFAULT_MOUNT_POINT
from pakfs.support.errors import PakError
from pakfs.tools.check.compatibility import Pairing, Problem
from pakfs.tree.asset_files import asset_key
from pakfs.tree.merged.layers import Layer
from pakfs.tree.merged.nodes import NAMELESS, Entry, Folder
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.packages import is_package, package_name
from pakfs.unreal.paths import first_of, fold, is_game_path, is_machine_path, prefix_of, starts_at_root

_PLUGIN = re.compile(r"[^/]+/(?:plugins|mods)/(?:[^/]+/)+?(?=(?:content|config)/|assetregistry\.bin$)")
_NAMES_SEARCHED = 1 << 18  # bytes at a package's start, where its names are
_PACKAGES_ASKED = 8
_IN_A_PROJECT = ("content", "config", "plugins")
_IN_MODS = re.compile(r"[^/]+/mods/[^/]+/", re.IGNORECASE)  # where some games keep plugins
_PAKS_FOLDER = re.compile(r"([^/]+)/content/paks/")


class Shift(NamedTuple):
    mount_point: str
    surplus: str

    def path_of(self, entry: Entry) -> str:
        """Return the path that an entry would have after the shift."""
        cut = len(prefix_of(entry.archive.mount_point)) + len(self.surplus)
        return prefix_of(self.mount_point) + entry.path[cut:]


class Move(NamedTuple):
    mount_point: str
    surplus: str  # leading folders of the entries' names that have to go, with a slash
    paths: list[str]
    cause: str = "the game has such a path only in another folder"


def place_problems(
    pair: Pairing, entries: list[Entry], unmatched: list[Entry]
) -> tuple[list[Problem], str | None]:
    """Return the problems of mount points and projects, and the mount point to suggest, if any."""
    if any(entry.by_id and entry.inode != NAMELESS for entry in entries):
        # The container is for this game, and its paths mean nothing.
        unmatched = [entry for entry in unmatched if not entry.chunk_id]
    projects = games_projects(pair)
    if move := _suggest_move(pair, unmatched, len(entries)) or _move_into_project(projects, unmatched):
        build = f"pack the folder {move.surplus} itself," if move.surplus else "build"
        message = f"{first_of(move.paths)}: {move.cause}; {build} with --mount-point {move.mount_point}"
        problems = [Problem("mount_point", message, move.paths)]
        # Every game has a DefaultGame.ini, and many have an asset or two from the same template.
        if not any(map(is_package, move.paths)) or 2 * len(move.paths) < len(unmatched):
            problems += _project_problems(pair, projects, unmatched)
        return problems, move.mount_point
    problems, suggestion = [], None
    # A container's mount point plays no part in finding its chunks.
    paks = [archive for archive in pair.mod.archives if archive.listings and archive.pak_version]
    if astray := _not_from_root(pair, paks):
        suggestion = DEFAULT_MOUNT_POINT + prefix_of(astray.mount_point)
        cause = (
            f"the mount point {astray.mount_point or '(empty)'} does not start at ../../../, as the game's do"
        )
        problems.append(Problem("mount_point", f"{cause}; build with --mount-point {suggestion}"))
    for pak in paks:
        if is_machine_path(pak.mount_point):
            cause = f"the mount point {pak.mount_point} is a folder of the packer's machine"
            problems.append(
                Problem("mount_point", f"{cause}; build with --mount-point ../../../<Project>/...")
            )
    return [*problems, *_project_problems(pair, projects, unmatched)], suggestion


def _not_from_root(pair: Pairing, ours: list[Archive]) -> Archive | None:
    """Return a pak of the mod that does not start at the root, if all of the game's do.

    The tree drops any leading `../`, so such a mod seems to override files, but in a game does not.
    """

    def from_root(archive: Archive) -> bool:
        return starts_at_root(with_slash(archive.mount_point or "") + archive.listings[0].directory)

    theirs = [archive for archive in pair.own if archive.listings]
    if not theirs or not all(map(from_root, theirs)):
        return None
    return next((pak for pak in ours if not from_root(pak) and not is_machine_path(pak.mount_point)), None)


def _suggest_move(pair: Pairing, unmatched: list[Entry], total: int) -> Move | None:
    """Return the best move. `unmatched` are those of the mod's `total` entries that the game lacks."""
    nothing_matches = len(unmatched) == total
    game, layers = pair.installed, set(pair.others)
    plugins = _plugin_folders(unmatched)
    in_plugin = {entry: depth for entry in unmatched if (depth := _depth_in_plugin(entry, plugins))}
    misplaced = {
        entry for entry in unmatched if entry not in in_plugin and not _is_plausible(game, layers, entry.path)
    }
    by_name = defaultdict(list)
    for entry in unmatched:
        # A translated asset mirrors the path of the original.
        if entry in misplaced or (nothing_matches and "/l10n/" not in fold(entry.path)):
            by_name[fold(entry.name)].append(entry)
    votes: dict[Shift, dict[Entry, int]] = defaultdict(dict)
    for theirs in _game_files(pair) if by_name else ():
        for entry in by_name.get(fold(theirs.name), ()):
            depth = _shared_names(entry.path, theirs.path)
            # A plugin has its own AssetRegistry.bin and Config/, so its own folder must match too.
            if depth > in_plugin.get(entry, 0) and (depth > 1 or nothing_matches):
                votes[_align(entry, theirs, depth)][entry] = depth
    convincing = [
        shift
        for shift, voters in votes.items()
        if misplaced & voters.keys() or _is_no_chance(voters, shift, total)
    ]
    best = max(convincing, key=lambda shift: (len(votes[shift]), sum(votes[shift].values())), default=None)
    return best and Move(*best, sorted(entry.path for entry in votes[best]))


def _is_no_chance(voters: dict[Entry, int], shift: Shift, total: int) -> bool:
    """Tell whether files are misplaced, and not new ones that happen to have the names of the game's."""
    assets = {asset_key(entry.path) for entry in voters}
    if len(voters) < total and (2 * len(voters) <= total or len(assets) < 2):
        return False
    entry, depth = max(voters.items(), key=lambda vote: vote[1])
    named_in_index = entry.path.removeprefix(prefix_of(entry.archive.mount_point)).count("/")
    doubled = any(
        upper == lower for upper, lower in pairwise(fold(entry.path).split("/")[-depth - 2 : -1][:3])
    )
    strong = depth > 2 or (depth == 2 and (len(assets) > 1 or (named_in_index > 0 and not shift.surplus)))
    packages = [entry for entry in voters if is_package(entry.name)][:_PACKAGES_ASKED]
    if any(_was_cooked_for(package, package.path) for package in packages):
        return False
    is_cooked_for_there = (_was_cooked_for(package, shift.path_of(package)) for package in packages)
    return doubled or strong or len(packages) > 1 or any(is_cooked_for_there)


def _was_cooked_for(package: Entry, path: str) -> bool:
    """Tell whether a package names itself after a path. That tells a mod's copy from a misplaced edit."""
    with suppress(PakError):
        if name := package_name(path):
            return fold(name).encode() in package.read(0, _NAMES_SEARCHED).lower()
    return False


def _plugin_folders(entries: list[Entry]) -> set[str]:
    """Return the folded folders of the mod's plugins, whichever game they are for."""
    folders = set()
    for path in (fold(entry.path) for entry in entries):
        if path.endswith(".uplugin") and path.count("/") > 1:
            folders.add(path.rpartition("/")[0])
        elif match := _PLUGIN.match(path):
            folders.add(match[0].removesuffix("/"))
    return folders


def _depth_in_plugin(entry: Entry, plugins: Container[str]) -> int:
    """Return how many names of a path follow its plugin's folder; 0 outside a plugin."""
    names = fold(entry.path).split("/")
    return next((depth for depth in range(1, len(names)) if "/".join(names[:-depth]) in plugins), 0)


def _is_plausible(game: MergedTree, layers: Container[Layer], path: str) -> bool:
    """Tell whether a new file lies where the game could look for one."""
    parent = game.folder(path.rpartition("/")[0])
    if parent and any(part.layer in layers for part in parent.parts):
        return True
    top = game.folder(path.partition("/")[0]) if is_game_path(path) else None
    return top is not None and _has_files_of(top, layers)


def _has_files_of(top: Folder, layers: Container[Layer]) -> bool:
    """Tell whether any of these archives has a file in a folder or below it."""
    pending = [top]
    while pending:
        folder = pending.pop()
        if any(part.layer in layers for part in folder.parts):
            return True
        pending += folder.folders.values()
    return False


def _game_files(pair: Pairing) -> Iterator[Entry]:
    """Yield the game's files, less those whose real place is known only when it runs."""
    layers = {layer for layer in pair.others if not is_machine_path(layer.archive.mount_point)}
    return (entry for entry in pair.installed.entries() if entry.layer in layers)


def _shared_names(path: str, other: str) -> int:
    """Count the names that two paths end in alike."""
    return sum(takewhile(bool, map(eq, reversed(fold(path).split("/")), reversed(fold(other).split("/")))))


def _align(ours: Entry, theirs: Entry, shared: int) -> Shift:
    """Return the mount point and surplus that turn one path into the other."""
    own_prefix = prefix_of(ours.archive.mount_point)
    names, wanted = ours.path[len(own_prefix) :].split("/"), theirs.path.split("/")
    depth = min(shared, len(names))
    surplus, front = ("".join(name + "/" for name in path[:-depth]) for path in (names, wanted))
    games_point = theirs.archive.mount_point or ""
    games_prefix = prefix_of(games_point)
    if games_point.startswith("../") and fold(front).startswith(fold(games_prefix)):
        return Shift(with_slash(games_point) + front[len(games_prefix) :], surplus)
    return Shift(DEFAULT_MOUNT_POINT + front, surplus)


def games_projects(pair: Pairing) -> list[str]:
    """Return the top folders of the game's own archives that are laid out as a project, less `Engine`."""
    return [
        top.name
        for key, top in pair.installed.root.folders.items()
        if key != "engine"
        and any(
            _has_files_of(top.folders[name], pair.own_layers) for name in _IN_A_PROJECT if name in top.folders
        )
    ]


def _move_into_project(projects: list[str], unmatched: list[Entry]) -> Move | None:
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


def _project_problems(pair: Pairing, projects: list[str], unmatched: list[Entry]) -> Iterator[Problem]:
    places = (fold(os.path.abspath(archive.path)).replace(os.sep, "/") for archive in pair.own)
    known = {"engine", *(name for place in places for name in _PAKS_FOLDER.findall(place))}
    by_top = defaultdict(list)
    for entry in unmatched if projects else ():
        looks_placed = is_game_path(entry.path) or package_name(entry.path) or _IN_MODS.match(entry.path)
        if looks_placed and not is_machine_path(entry.archive.mount_point):
            by_top[entry.path.partition("/")[0]].append(entry.path)
    for top, paths in by_top.items():
        folder = pair.installed.folder(top)
        if fold(top) not in known and not (folder and _has_files_of(folder, pair.own_layers)):
            cause = f"the game has no project {top}, only {first_of(projects)}"
            cure = "the mod is for another game, or its top folder needs that name"
            yield Problem("project", f"{first_of(paths)}: {cause}; {cure}", paths)
