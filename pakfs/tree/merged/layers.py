"""Archives in the engine's load order: a rank by location, a bonus for patches, and ties by path."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate, islice, pairwise, takewhile
from operator import eq
from typing import NamedTuple

from pakfs.formats.archive import Archive
from pakfs.support.errors import CorruptError, PakError, ReadError, about, describe
from pakfs.support.limits import MAX_FOLDERS, most_file_text, most_folder_text
from pakfs.unreal import paths
from pakfs.unreal.paths import fold

_DEFAULT_PLACE = 3
PATCH_STEP = 100
_PATCH_NUMBER = re.compile(r"_([0-9]+)(?:\.[0-9]*)?_p$")
_PAKS_FOLDER = re.compile(r"(.*)/(?:content|saved)/paks/")
_MOD_FOLDERS = {"mods", "logicmods", "workshop"}
_LEVEL_COST = 8  # a place in a list


class Rank(NamedTuple):
    """Compares in load order: the greater one wins."""

    value: int
    tie: tuple[str, str]
    by_place: int
    reason: str

    @property
    def is_patch(self) -> bool:
        return self.value > self.by_place


def patch_bonus(path: str) -> int:
    stem = fold(os.path.splitext(os.path.basename(path))[0])
    if not stem.endswith("_p"):
        return 0
    match = _PATCH_NUMBER.search(stem)
    return PATCH_STEP * (int(match[1]) + 1 if match else 1)


def _comparable(path: str) -> str:
    return fold(os.path.abspath(path).replace(os.sep, "/"))


def _place(path: str) -> str:
    """Return where the game sees an archive: as it is named, unless a link to its folder hides the layout."""
    folder, name = os.path.split(path)
    if not _PAKS_FOLDER.match(named := _comparable(path)):
        real = _comparable(os.path.join(os.path.realpath(folder), name))
        if _PAKS_FOLDER.match(real):
            return real
    return named


class LoadOrder:
    """Ranks archives. It learns where the game's projects lie from the paths of all of them."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._places = {path: _place(path) for path in paths}
        matches = map(_PAKS_FOLDER.match, self._places.values())
        self._projects = sorted({match[1] for match in matches if match}, key=len)

    def rank(self, path: str, searched: str | None = None) -> Rank:
        """Rank one of the archives. `searched` is the source folder in which it was found."""
        full = self._places[path]
        by_place, reason = self._place(full, searched and _comparable(searched))
        reason = f"{by_place} {reason}"
        if bonus := patch_bonus(path):
            ending = "_P" if bonus == PATCH_STEP else f"_{bonus // PATCH_STEP - 1}_P"
            reason += f", +{bonus} for {ending}"
        return Rank(by_place + bonus, (full, os.path.abspath(path)), by_place, reason)

    def _place(self, full: str, searched: str | None) -> tuple[int, str]:
        if "/engine/programs/" in full:  # the crash reporter has a layout like a project's
            return 0, "as another program's pak"
        for project in self._projects:
            if full.startswith(project + "/"):
                return _place_in_project(project.rpartition("/")[2], full[len(project) + 1 :])
        if "/engine/content/" in full:
            return _place_in_project("engine", "content/")
        if any(project.rpartition("/")[0] == searched for project in self._projects):
            return _place_in_project("", "")
        return _DEFAULT_PLACE, "outside a game's layout"


def _place_in_project(name: str, rest: str) -> tuple[int, str]:
    if name == "engine":
        if rest.startswith("content/"):
            return 2, "under Engine/Content"
    elif rest.startswith(f"content/paks/{name}-"):
        return 4, "as the project's own pak"
    elif rest.startswith("content/"):
        return 3, "under the project's Content"
    elif rest.startswith("saved/"):
        return 1, "under the project's Saved"
    return 0, "outside the game's pak folders"


@dataclass(eq=False, frozen=True, slots=True)
class Layer:
    """An open archive and its place in the load order."""

    archive: Archive
    rank: Rank
    folders: list[list[str]] = field(default_factory=list)  # the path of each listing, until it is merged

    @property
    def path(self) -> str:
        return self.archive.path

    @property
    def missing(self) -> list[PakError]:
        return [about(self.archive.path, error) for error in self.archive.missing]


def is_mod(layer: Layer) -> bool:
    """Tell whether an archive is a patch by its name, or lies in a folder such as `~mods`."""
    return layer.rank.is_patch or is_in_mod_folder(layer)


def is_in_mod_folder(layer: Layer) -> bool:
    folders = layer.rank.tie[0].split("/")[:-1]  # where the game sees it, which differs for a zip's
    depth = folders[::-1].index("paks") if "paks" in folders else 2
    return any(name.startswith("~") or name in _MOD_FOLDERS for name in folders[len(folders) - depth :])


@dataclass(frozen=True, slots=True)
class FailedArchive:
    """An archive that did not open. `archive` is there if its footer or header could be read."""

    path: str
    rank: Rank
    error: ReadError
    archive: Archive | None = None

    @property
    def warning(self) -> str:
        consequence = "skipped, so older files may show" if self.rank.is_patch else "skipped"
        return f"{describe(self.error)} ({consequence})"


def listed_folders(archive: Archive, mount_point: str) -> list[list[str]]:
    """Return the names from the tree's root down to each of an archive's listings."""
    text_limit = most_folder_text(archive.storage.size)
    folders = []
    listed_text = file_text = implied_text = levels = 0
    for listing in archive.listings:
        names = paths.folder_names(mount_point, listing.directory)
        folders.append(names)
        length = max(len(mount_point) + len(listing.directory), sum(map(len, names)) + len(names))
        levels += len(names)
        implied_text += length * len(names)
        file_text += length * listing.files
        listed_text += length + _LEVEL_COST * len(names)
        if listed_text > text_limit:
            raise paths.too_much_path_text()
    if file_text > most_file_text(archive.storage.size):
        raise paths.too_much_path_text()
    # One path can imply hundreds of folders. These two sums are upper bounds, which mostly settle it.
    if levels > MAX_FOLDERS or implied_text > text_limit:
        _check_implied(folders, text_limit)
    return folders


def _check_implied(folders: list[list[str]], text_limit: int) -> None:
    count = text = 0
    for last, path in pairwise([[], *sorted(folders)]):
        shared = sum(takewhile(bool, map(eq, last, path)))
        count += len(path) - shared
        text += sum(islice(accumulate(map(len, path)), shared, None)) + sum(range(shared, len(path)))
        if count > MAX_FOLDERS:
            raise CorruptError(f"the index has more folders than the limit of {MAX_FOLDERS}")
        if text > text_limit:
            raise paths.too_much_path_text()
