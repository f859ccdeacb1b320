"""Compare a mod with a game: what becomes of each file, and what is wrong."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pakfs.assets.source import Resolver
from pakfs.formats.archive import DELETED, Archive
from pakfs.formats.names import with_slash
from pakfs.tools.check.compatibility import Pairing, Problem, form_problems
from pakfs.tools.check.containers import container_problems, kept_in_container
from pakfs.tools.check.packages import package_problems
from pakfs.tools.check.projects import games_projects, move_into_project, project_problems
from pakfs.tools.check.references import reference_problems
from pakfs.tools.check.suggest_mount_point import Move, suggest_move
from pakfs.tools.check.swaps import SwapFinder
from pakfs.tools.check.uncompiled import uncompiled_problems
from pakfs.tree.merged import merge
from pakfs.tree.merged.chunks import Chunk, package_chunks
from pakfs.tree.merged.layers import PATCH_STEP, Layer, is_mod
from pakfs.tree.merged.nodes import NAMELESS, ChunkEntry, Entry, nameless_entry
from pakfs.tree.merged.search import replaced_by_id
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.packages import is_package
from pakfs.unreal.paths import first_of, fold, is_machine_path, prefix_of, starts_at_root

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


def compare(pair: Pairing, loose: Collection[str] = (), swaps: SwapFinder | None = None) -> Report:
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
    _check_places(report, pair, entries, unmatched)
    report.problems += _own_problems(mod, report.mod, entries)
    report.problems += uncompiled_problems(pair, unmatched)
    report.problems += form_problems(pair)
    report.problems += container_problems(pair, entries)
    report.problems += package_problems(pair, entries, swaps or SwapFinder(Resolver()))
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
    replaced = replaced_by_id(game, set(game.layers) - pair.copies, mod, set(mod.layers))
    named = list(mod.entries())
    entries = [
        Entry(entry.name, entry.size, entry.inode, installed[entry.layer], entry.ref, entry.folder)
        for entry in named
        if entry.chunk_id not in replaced
    ]
    named_ids = {entry.chunk_id for entry in named}
    for layer in installed.values():
        for chunk_id, chunk in package_chunks(layer):
            if theirs := replaced.get(chunk_id):
                entries.append(merge.in_place_of(theirs, chunk))
            elif chunk_id not in named_ids:
                entries.append(nameless_entry(chunk_id, chunk, mod.root))
    return sorted({fold(entry.path): entry for entry in entries}.values(), key=lambda entry: entry.path)


def _rivals(pair: Pairing, entry: Entry) -> list[Entry]:
    """Add to the claims on its path the other mods' chunks of its id, which the game may have no path for."""
    rivals = pair.rivals(entry.path)
    known = {Chunk(rival.layer, rival.ref) for rival in rivals}
    for chunk in pair.installed.root.mod_chunks.by_id.get(entry.chunk_id, ()) if entry.chunk_id else ():
        if chunk not in known and chunk.layer not in pair.copies:
            rivals.append(ChunkEntry(entry.name, chunk.size, NAMELESS, *chunk, entry.folder))
    return sorted(rivals, key=lambda rival: rival.layer.rank)


def _check_places(report: Report, pair: Pairing, entries: list[Entry], unmatched: list[Entry]) -> None:
    """Add the problems of mount points and projects."""
    if any(entry.by_id and entry.inode != NAMELESS for entry in entries):
        # The container is for this game, and its paths mean nothing.
        unmatched = [entry for entry in unmatched if not entry.chunk_id]
    projects = games_projects(pair)
    move = suggest_move(pair.installed, pair.copies, unmatched, len(entries))
    if move := move or move_into_project(projects, unmatched):
        report.suggested_mount_point = move.mount_point
        report.problems.append(_move_problem(move))
        # Every game has a DefaultGame.ini, and many have an asset or two from the same template.
        if not any(map(is_package, move.paths)) or 2 * len(move.paths) < len(unmatched):
            report.problems += project_problems(pair, projects, unmatched)
        return
    if astray := _not_from_root(pair):
        report.suggested_mount_point = "../../../" + prefix_of(astray.mount_point)
        cause = (
            f"the mount point {astray.mount_point or '(empty)'} does not start at ../../../, as the game's do"
        )
        report.problems.append(
            Problem("mount_point", f"{cause}; build with --mount-point {report.suggested_mount_point}")
        )
    for archive in _paks_with_files(pair.mod):
        if is_machine_path(archive.mount_point):
            cause = f"the mount point {archive.mount_point} is a folder of the packer's machine"
            report.problems.append(
                Problem("mount_point", f"{cause}; build with --mount-point ../../../<Project>/...")
            )
    report.problems += project_problems(pair, projects, unmatched)


def _paks_with_files(mod: MergedTree) -> list[Archive]:
    """Return the archives whose mount points matter. A container's plays no part in finding its chunks."""
    return [archive for archive in mod.archives if archive.listings and archive.pak_version]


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


def _not_from_root(pair: Pairing) -> Archive | None:
    """Return a pak of the mod that does not start at the root, if all of the game's do.

    The tree drops any leading `../`, so such a mod seems to override files, but in a game does not.
    """

    def from_root(archive: Archive) -> bool:
        return starts_at_root(with_slash(archive.mount_point or "") + archive.listings[0].directory)

    theirs = [archive for archive in pair.own if archive.listings]
    if not theirs or not all(map(from_root, theirs)):
        return None
    ours = _paks_with_files(pair.mod)
    return next((pak for pak in ours if not from_root(pak) and not is_machine_path(pak.mount_point)), None)


def _rank_problem(pair: Pairing, lost: dict[str, Entry], name: str) -> Problem:
    paths = list(lost)
    winners = list(dict.fromkeys(entry.layer for entry in lost.values()))
    names = first_of([pair.installed.short_names[layer.path] for layer in winners])
    cure = f"name the mod {name}" + (", and its .utoc and .ucas alike" if len(pair.mod.layers) > 1 else "")
    if any(map(is_mod, winners)):
        cure += ", or keep the edits of both with pakfs merge"
    return Problem("outranked", f"{first_of(paths)}: outranked by {names}; {cure}", paths)


def _move_problem(move: Move) -> Problem:
    build = f"pack the folder {move.surplus} itself," if move.surplus else "build"
    message = f"{first_of(move.paths)}: {move.cause}; {build} with --mount-point {move.mount_point}"
    return Problem("mount_point", message, move.paths)


def _own_problems(mod: MergedTree, path: str, entries: list[Entry]) -> Iterator[Problem]:
    if not entries and not any(archive.pathless() for archive in mod.archives):
        hint = "; if it came with a .utoc and a .ucas, all three need one name and one folder"
        yield Problem("empty", "the mod holds no file" + hint * (len(mod.archives) == 1))
    if not fold(path).endswith((".pak", ".utoc")):
        yield Problem("name", f"{path}: a game loads only files whose names end in .pak")
