"""Whether each of a mod's packages can load, with the side files that it will meet in the game."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pakfs.assets.package import PackageLoader, diagnose
from pakfs.assets.source import Asset
from pakfs.formats.archive import DELETED
from pakfs.support.errors import CorruptError, PakError, log
from pakfs.tools.check.compatibility import REBUILD, ZEN_START_SIZE, Pairing, Problem, starts_like_zen
from pakfs.tools.check.swaps import SWAPPED, SwapFinder
from pakfs.tree.merged import merge
from pakfs.tree.merged.nodes import Entry
from pakfs.unreal.engine import Engine
from pakfs.unreal.packages import HEADER_SUFFIXES, MAGIC, is_package, split_part
from pakfs.unreal.paths import first_of, fold

_SUFFIXES = (*HEADER_SUFFIXES, ".uexp", ".ubulk", ".uptnl", ".m.ubulk")
_DAMAGED = "its data in the archive is damaged or cut short; `pakfs verify` says more"
_SAMPLED_PACKAGES = 12
_MOST_CAUSES = 10  # further ones are summed up in one problem

Parts = Mapping[str, Entry]  # the files of one package, by lower-case suffix


class Norm(NamedTuple):
    """What a sample of the game's own packages is like."""

    engines: Collection[Engine] = ()  # every release that one of them fits; a pak's version says too little
    faults: Collection[str] = ()  # if none of them parses, as when the game has altered the engine


def package_problems(pair: Pairing, entries: list[Entry], swaps: SwapFinder) -> Iterator[Problem]:
    packages: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        stem, suffix = split_part(fold(entry.path))
        if suffix and entry.size != DELETED and not entry.archive.missing:
            packages[stem][suffix] = entry
    norm = _sample_game(pair) if packages else Norm()
    if swaps.engine:
        norm = norm._replace(engines={swaps.engine})
    zen, unread = [], []
    faults: dict[str, list[str]] = defaultdict(list)
    for stem, ours in packages.items():
        header = _header(ours)
        subject = header or next(iter(ours.values()))
        try:
            if header and _is_zen_in_pak(header):
                zen.append(header.path)
                continue
            theirs = _games_parts(pair, stem, ours)
            if fault := _fault(ours, theirs, norm) or _swap(ours, theirs, swaps):
                faults[fault].append(subject.path)
        except CorruptError:
            faults[_DAMAGED].append(subject.path)
        except PakError as error:
            unread.append(error)
    if unread:
        log.warning("%s (%d of the mod's packages not examined)", unread[0], len(unread))
    if zen:
        cause = "a Zen package, which a game loads only from a .utoc container, not from a pak"
        yield Problem("zen", f"{first_of(zen)}: {cause}; pack it with {REBUILD}", zen)
    for fault, paths in islice(faults.items(), _MOST_CAUSES):
        yield Problem("asset", f"{first_of(paths)}: {fault}", paths)
    if rest := [path for paths in islice(faults.values(), _MOST_CAUSES, None) for path in paths]:
        yield Problem("asset", f"{first_of(rest)}: further packages that cannot load", rest)


def _header(parts: Parts) -> Entry | None:
    return next((parts[suffix] for suffix in HEADER_SUFFIXES if suffix in parts), None)


def _is_zen_in_pak(header: Entry) -> bool:
    if header.archive.toc_version or (start := header.read(0, ZEN_START_SIZE)).startswith(MAGIC):
        return False
    return starts_like_zen(start, header.size) or not diagnose(_asset(header, {}))  # UE4's start otherwise


def _games_parts(pair: Pairing, stem: str, ours: Parts) -> Parts:
    """A package in a container takes no side file from a pak, nor the other way round."""
    in_container = bool(next(iter(ours.values())).archive.toc_version)
    found = {}
    for suffix in _SUFFIXES:
        rivals = (one for one in pair.rivals(stem + suffix) if bool(one.archive.toc_version) == in_container)
        if winner := merge.winner(rivals):
            found[suffix] = winner
    return found


def _fault(ours: Parts, theirs: Parts, norm: Norm) -> str | None:
    """Return what is wrong with a package once the mod is installed, unless the game's own are no better."""
    original = _header(theirs)
    header = _header(ours) or original
    if header is None:
        return None
    fault = diagnose(_asset(header, {**theirs, **ours}), () if header is original else norm.engines)
    if not fault or fault in norm.faults:
        return None
    with suppress(PakError):
        before = original and diagnose(_asset(original, theirs))
        if before == fault or (before and header is original):
            return None
    return fault


def _swap(ours: Parts, theirs: Parts, swaps: SwapFinder) -> str | None:
    original, header = _header(theirs), _header(ours)
    if not (original and ".uexp" in ours and ".uexp" in theirs) or ours[".uexp"].size != theirs[".uexp"].size:
        return None
    if (header and not header.same_bytes(original)) or ours[".uexp"].same_bytes(theirs[".uexp"]):
        return None
    installed = _asset(original, {**theirs, **ours})
    return SWAPPED if swaps.is_swapped(installed, _asset(original, theirs)) else None


def _asset(header: Entry, parts: Parts) -> Asset:
    return Asset(header.path, header, parts.get, header.archive.engines, header.archive)


def _sample_game(pair: Pairing) -> Norm:
    engines: set[Engine] = set()
    faults = set()
    for header in islice(_one_package_a_folder(pair), _SAMPLED_PACKAGES):
        try:
            package = PackageLoader().parse(_asset(header, {}))
        except PakError as error:
            faults.add(str(error))
        else:
            engines.update(package.fits, package.engines)
    return Norm(engines, () if engines else faults)


def _one_package_a_folder(pair: Pairing) -> Iterator[Entry]:
    """The last folders come first: they are deep in the content, where the packages are."""
    for folder in reversed(pair.game.merged.folders):
        if any(part.layer in pair.own_layers for part in folder.parts):
            claims = (one for one in merge.claims(folder) if one.archive in pair.own and one.size > 0)
            yield from islice((one for one in claims if is_package(one.name)), 1)
