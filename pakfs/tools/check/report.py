"""Compare a mod with a game: what becomes of each file, and what is wrong."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pakfs.formats.archive import DELETED
from pakfs.tools.check.compatibility import Pairing, Problem, form_problems
from pakfs.tools.check.containers import container_problems, kept_in_container
from pakfs.tools.check.packages import SwapFinder, package_problems
from pakfs.tools.check.places import games_projects, place_problems
from pakfs.tools.check.references import reference_problems
from pakfs.tools.check.uncompiled import uncompiled_problems
from pakfs.tools.mod_archives import under_games_paths
from pakfs.tree.merged import merge
from pakfs.tree.merged.chunks import Chunk, is_package_data
from pakfs.tree.merged.install import Role
from pakfs.tree.merged.layers import PATCH_STEP, Layer
from pakfs.tree.merged.nodes import NAMELESS, ChunkEntry, Entry, nameless_entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.paths import first_of, fold

OVERRIDES, NEW, OUTRANKED, DELETES, DELETES_NOTHING = "overrides", "new", "outranked", "deletes", "absent"
_PATCH_ENDING = re.compile(r"(?:_[0-9]+(?:\.[0-9]*)?)?_p$", re.IGNORECASE)


class Verdict(NamedTuple):
    path: str
    status: str
    archive: str | None  # the one that it overrides, deletes from, or loses to


@dataclass(slots=True)
class Report:
    mod: str  # the path of its pak, or else of its container
    files: list[Verdict] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    suggested_name: str | None = None
    suggested_mount_point: str | None = None


def compare(pair: Pairing, swaps: SwapFinder, loose: Collection[str] = ()) -> Report:
    """Check one mod. `loose` has the folded paths of files that the game has outside its archives."""
    mod = pair.mod
    report = Report(min(mod.archives, key=lambda archive: archive.facts.format != "pak").path)
    entries = _as_installed(pair)
    unmatched = []
    lost: dict[str, Entry] = {}  # the winner, by path
    strongest = 0
    for entry in entries:
        rivals = _rivals(pair, entry)
        status, other = _outcome(entry, rivals)
        if status == NEW and fold(entry.path) in loose:
            status = OVERRIDES
        elif not rivals and entry.inode != NAMELESS:
            unmatched.append(entry)
        elif status == OUTRANKED and other and _rank_matters(pair, entry, other):
            lost[entry.path] = other
        strongest = max([strongest, *(rival.layer.rank.value for rival in rivals)])
        report.files.append(Verdict(entry.path, status, other.layer.path if other else None))
    if lost:
        report.suggested_name = winning_name(report.mod, strongest)
        report.problems.append(_rank_problem(pair, lost, report.suggested_name))
    misplaced, report.suggested_mount_point = place_problems(pair, entries, unmatched)
    report.problems += misplaced
    report.problems += _own_problems(mod, report.mod, entries)
    report.problems += uncompiled_problems(pair, unmatched)
    report.problems += form_problems(pair)
    report.problems += container_problems(pair, entries)
    report.problems += package_problems(pair, entries, swaps)
    broken = {path for problem in report.problems if problem.kind != "outranked" for path in problem.paths}
    report.problems += reference_problems(pair, entries, broken, loose)
    return report


def _rank_matters(pair: Pairing, entry: Entry, winner: Entry) -> bool:
    return not (kept_in_container(pair, entry) or _is_a_note(pair, entry) or entry.same_bytes(winner))


def _is_a_note(pair: Pairing, entry: Entry) -> bool:
    """Tell whether a file is for a mod manager or a person, as a `readme.txt` beside the project is."""
    if "/" in entry.path or not (pair.mod.root.folders and games_projects(pair)):
        return False
    return not pair.own_rivals(entry.path)


def _as_installed(pair: Pairing) -> list[Entry]:
    """Return the mod's files and delete records, sorted by path, with their ranks and paths in the game."""
    mod, game = pair.mod, pair.installed
    ranks = pair.ranks() if pair.own else {}
    installed = {layer: Layer(layer.archive, ranks.get(layer, layer.rank)) for layer in mod.layers}
    entries, pathless = under_games_paths(mod, game, set(game.layers) - pair.copies)
    entries += (
        nameless_entry(raw, chunk, mod.root) for raw, chunk in pathless.items() if is_package_data(raw)
    )
    for entry in entries:  # no tree keeps these nodes
        entry.layer = installed[entry.layer]
    return sorted({fold(entry.path): entry for entry in entries}.values(), key=lambda entry: entry.path)


def _rivals(pair: Pairing, entry: Entry) -> list[Entry]:
    """Add to the claims on its path the other mods' chunks of its id, which the game may have no path for."""
    rivals = pair.rivals(entry.path)
    known = {Chunk(rival.layer, rival.ref) for rival in rivals}
    for chunk in pair.installed.root.mod_chunks.by_id.get(entry.chunk_id, ()) if entry.chunk_id else ():
        if chunk not in known and chunk.layer not in pair.copies:
            rivals.append(ChunkEntry(entry.name, chunk.size, NAMELESS, *chunk, entry.folder))
    return sorted(rivals, key=lambda rival: rival.layer.rank)


def _outcome(entry: Entry, rivals: list[Entry]) -> tuple[str, Entry | None]:
    before = merge.winner(rivals)
    claims = sorted([*rivals, entry], key=lambda claim: claim.layer.rank)
    after = merge.winner(claims)
    if entry.size == DELETED:
        return (OUTRANKED, after) if after else (DELETES if before else DELETES_NOTHING, before)
    if after is entry:
        return OVERRIDES if before else NEW, before
    return OUTRANKED, after or claims[-1]


def winning_name(path: str, strongest: int) -> str:
    """Return a name that beats `strongest` outright, as a tie depends on the folder and deletes nothing."""
    stem, suffix = os.path.splitext(os.path.basename(path))
    suffix = suffix if fold(suffix) in (".pak", ".utoc") else ".pak"
    return f"{_PATCH_ENDING.sub('', stem)}_{max(1, strongest // PATCH_STEP)}_P{suffix}"


def _rank_problem(pair: Pairing, lost: dict[str, Entry], name: str) -> Problem:
    paths = list(lost)
    winners = list(dict.fromkeys(entry.layer for entry in lost.values()))
    names = first_of([pair.installed.short_names[layer.path] for layer in winners])
    cure = f"name the mod {name}" + (", and its .utoc and .ucas alike" if len(pair.mod.layers) > 1 else "")
    if any(pair.game.role(layer.archive) is not Role.GAME for layer in winners):
        cure += ", or keep the edits of both with pakfs merge"
    return Problem("outranked", f"{first_of(paths)}: outranked by {names}; {cure}", paths)


def _own_problems(mod: MergedTree, path: str, entries: list[Entry]) -> Iterator[Problem]:
    if not entries and not any(archive.pathless() for archive in mod.archives):
        hint = "; if it came with a .utoc and a .ucas, all three need one name and one folder"
        yield Problem("empty", "the mod holds no file" + hint * (len(mod.archives) == 1))
    if not fold(path).endswith((".pak", ".utoc")):
        yield Problem("name", f"{path}: a game loads only files whose names end in .pak")
