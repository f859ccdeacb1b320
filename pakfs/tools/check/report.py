"""Compare a mod with a game: what becomes of each file, and what is wrong."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from pakfs.formats.archive import DELETED, Archive
from pakfs.formats.names import with_slash
from pakfs.keys import KeyRing
from pakfs.sources.session import OpenOptions, open_archives
from pakfs.support.errors import UsageError
from pakfs.tools.check.compatibility import GameSide, Problem, form_problems, open_mod, package_problems
from pakfs.tools.check.suggest_mount_point import Move, suggest_move
from pakfs.tree.merged import merge
from pakfs.tree.merged.layers import PATCH_STEP, FailedArchive, Layer
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.scan import scan
from pakfs.unreal.paths import first_of, fold, is_machine_path, prefix_of, starts_at_root

OVERRIDES, NEW, OUTRANKED, DELETES, DELETES_NOTHING = "overrides", "new", "outranked", "deletes", "absent"
_PATCH_ENDING = re.compile(r"(?:_[0-9]+(?:\.[0-9]*)?)?_p$", re.IGNORECASE)


class Verdict(NamedTuple):
    path: str
    status: str
    archive: str | None  # the one that it overrides, deletes from, or loses to


@dataclass(slots=True)
class Report:
    files: list[Verdict] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    suggested_name: str | None = None
    suggested_mount_point: str | None = None


def check_mod(
    path: str, sources: Sequence[str], keys: KeyRing, overlay: str | None = None
) -> tuple[Report, list[FailedArchive]]:
    """Return the report, and the game's archives that did not open, whose files it cannot know."""
    with (
        closing(open_mod(path, keys)) as mod,
        closing(open_archives(sources, OpenOptions(keys, overlay))) as merged,
    ):
        game = GameSide(merged)
        if not game.own_archives(mod):
            if merged.failures:
                raise merged.failures[-1].error
            raise UsageError(f"{', '.join(sources)}: there is only the mod; name the game's folder or paks")
        return compare(mod, game, set(map(fold, scan(overlay).files)) if overlay else ()), merged.failures


def compare(mod: MergedTree, game: GameSide, loose: Collection[str] = ()) -> Report:
    """`loose` has the folded paths of files that the game has outside its archives."""
    report = Report()
    copies = set(game.copies_of(mod))
    ranks = game.ranks_of(mod) if game.own_archives(mod) else {}
    installed = {layer: Layer(layer.archive, ranks.get(layer, layer.rank)) for layer in mod.layers}
    entries = [
        Entry(entry.name, entry.size, entry.inode, installed[entry.layer], entry.ref, entry.folder)
        for entry in _entries(mod)
    ]
    unmatched = []
    strongest = 0
    for entry in entries:
        rivals = [rival for rival in game.merged.claims(entry.path) if rival.layer not in copies]
        status, other = _outcome(entry, rivals)
        if status == NEW and fold(entry.path) in loose:
            status = OVERRIDES
        elif not rivals:
            unmatched.append(entry)
        strongest = max([strongest, *(rival.layer.rank.value for rival in rivals)])
        report.files.append(Verdict(entry.path, status, other.layer.path if other else None))
    path = min(mod.archives, key=lambda one: one.facts.format != "pak").path
    if losers := [verdict for verdict in report.files if verdict.status == OUTRANKED]:
        report.suggested_name = winning_name(path, strongest)
        report.problems.append(_rank_problem(losers, report.suggested_name, len(mod.layers) > 1))
    if move := suggest_move(game.merged, copies, unmatched, len(entries)):
        report.suggested_mount_point = move.mount_point
        report.problems.append(_move_problem(move))
    elif astray := _not_from_root(mod, game):
        report.suggested_mount_point = "../../../" + prefix_of(astray.mount_point)
        cause = (
            f"the mount point {astray.mount_point or '(empty)'} does not start at ../../../, as the game's do"
        )
        report.problems.append(
            Problem("mount_point", f"{cause}; build with --mount-point {report.suggested_mount_point}")
        )
    report.problems += _own_problems(mod, path, entries, explained=move is not None)
    report.problems += form_problems(mod, game)
    report.problems += package_problems(mod, entries, game)
    return report


def _entries(mod: MergedTree) -> list[Entry]:
    """Return the mod's files and delete records, sorted by path."""
    found = {fold(entry.path): entry for entry in mod.entries()}
    return sorted(found.values(), key=lambda entry: entry.path)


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


def _not_from_root(mod: MergedTree, game: GameSide) -> Archive | None:
    """The tree drops any leading `../`, so such a mod seems to override files, but in a game does not."""

    def from_root(archive: Archive) -> bool:
        return starts_at_root(with_slash(archive.mount_point or "") + archive.listings[0].directory)

    opened = {archive for archive in game.merged.archives if archive.listings}
    theirs = opened.intersection(game.own_archives(mod))
    if not theirs or not all(map(from_root, theirs)):
        return None
    ours = (archive for archive in mod.archives if archive.listings)
    return next((one for one in ours if not from_root(one) and not is_machine_path(one.mount_point)), None)


def _rank_problem(losers: list[Verdict], name: str, has_container: bool) -> Problem:
    paths = [verdict.path for verdict in losers]
    winners = first_of(list(dict.fromkeys(os.path.basename(verdict.archive or "") for verdict in losers)))
    way_out = f"name the mod {name}" + (", and its .utoc and .ucas alike" if has_container else "")
    return Problem("outranked", f"{first_of(paths)}: outranked by {winners}; {way_out}", paths)


def _move_problem(move: Move) -> Problem:
    build = f"pack the folder {move.surplus} itself," if move.surplus else "build"
    cause = "the game has such a path only in another folder"
    message = f"{first_of(move.paths)}: {cause}; {build} with --mount-point {move.mount_point}"
    return Problem("mount_point", message, move.paths)


def _own_problems(mod: MergedTree, path: str, entries: list[Entry], explained: bool) -> Iterator[Problem]:
    if not entries and not any(archive.pathless() for archive in mod.archives):
        yield Problem("empty", "the mod holds no file")
    if not fold(path).endswith((".pak", ".utoc")):
        yield Problem("name", f"{path}: a game loads only files whose names end in .pak")
    for archive in mod.archives:
        if archive.listings and is_machine_path(archive.mount_point) and not explained:
            cause = f"the mount point {archive.mount_point} is a folder of the packer's machine"
            yield Problem("mount_point", f"{cause}; build with --mount-point ../../../<Project>/...")
