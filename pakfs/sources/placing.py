"""Rank what was found. An archive in a zip ranks by the place that it would have once unpacked."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pakfs.support.errors import ReadError
from pakfs.support.storage import Storage
from pakfs.tree.merged.layers import LoadOrder, Rank, patch_bonus

_PROJECT = re.compile(r"(?!.*/engine/(?:programs|content)/)(.*)/content/paks/(.*)", re.IGNORECASE | re.DOTALL)
_UP_TO_PAKS = re.compile(r"^(?:.*/)?paks/", re.IGNORECASE)
_FROM_MOD_FOLDER = re.compile(r"(?:^|/)((?:~[^/]*|logicmods)/.*)", re.IGNORECASE)


class PlaceInZip(NamedTuple):
    source: str  # the outermost zip
    name: str  # in the innermost


class Candidate(NamedTuple):
    """A file that may be an archive."""

    path: str
    searched: str | None = None  # the folder or zip whose search found it; None if it was named
    member: PlaceInZip | None = None
    storage: Storage | None = None  # None for a file on disk that is yet to be opened
    error: ReadError | None = None  # why it cannot be


class _Home(NamedTuple):
    """Where the game keeps its paks."""

    paks: str
    project: str | None = None  # None outside a game's layout
    source: str | None = None  # the zip, if the game is in one


def in_load_order(candidates: Sequence[Candidate]) -> list[tuple[Rank, Candidate]]:
    home = _find_home(candidates) if any(candidate.member for candidate in candidates) else None
    places = [_place(candidate, home) for candidate in candidates]
    order = LoadOrder(path for path, _ in places)
    ranked = []
    for candidate, (path, searched) in zip(candidates, places, strict=True):
        rank = order.rank(path, searched)
        if candidate.member and not (home and home.source == candidate.member.source):
            # Unpacking it would replace a file in the same place, so it sorts after any absolute path.
            rank = rank._replace(tie=(rank.tie[0], "~" + os.path.abspath(candidate.path)))
        ranked.append((rank, candidate))
    return sorted(ranked, key=lambda item: item[0])


def _place(candidate: Candidate, home: _Home | None) -> tuple[str, str | None]:
    """Return a path to rank by, and the folder in whose search it counts as found."""
    if not candidate.member:
        return candidate.path, candidate.searched
    if not home or home.source == candidate.member.source:
        return _unpacked(candidate), os.path.dirname(os.path.abspath(candidate.member.source))
    name = candidate.member.name
    if home.project:
        root, _, project = home.project.rpartition("/")
        layout = rf"(?:^|/)((?:{re.escape(project)}|engine)/(?:content|saved|mods|plugins|programs)/.*)"
        if match := re.search(layout, name, re.IGNORECASE):
            return f"{root}/{match[1]}", None
        if _slashed(candidate.member.source).startswith(home.paks + "/"):
            return _unpacked(candidate), None
    if match := _FROM_MOD_FOLDER.search(name):
        return f"{home.paks}/{match[1]}", None
    return f"{home.paks}/~mods/{_UP_TO_PAKS.sub('', name)}", None


def _find_home(candidates: Sequence[Candidate]) -> _Home | None:
    """Prefer the project with the most paks that are no mods, and one on disk to one in a zip."""
    homes: Counter[_Home] = Counter()
    for candidate in candidates:
        if match := _PROJECT.match(path := _unpacked(candidate)):
            is_games = "/" not in match[2] and not patch_bonus(path)
            if is_games or not candidate.member:
                source = candidate.member.source if candidate.member else None
                homes[_Home(path[: match.start(2) - 1], match[1], source)] += is_games
    if homes:
        return max(homes, key=lambda home: (homes[home] > 0, home.source is None, homes[home]))
    folders = [
        os.path.dirname(candidate.path)
        for candidate in candidates
        if candidate.searched and not candidate.member
    ]
    return _Home(_slashed(min(folders, key=len))) if folders else None


def _unpacked(candidate: Candidate) -> str:
    """Return an archive's path once its zip, if it has one, is unpacked where it lies."""
    if not candidate.member:
        return _slashed(candidate.path)
    return _slashed(os.path.join(os.path.dirname(candidate.member.source), candidate.member.name))


def _slashed(path: str) -> str:
    return os.path.abspath(path).replace(os.sep, "/")
