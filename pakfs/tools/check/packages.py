"""Whether each of a mod's packages can load, with the side files that it will meet in the game."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pakfs.assets.document.decoding import DecodedPackage
from pakfs.assets.document.schemas import SchemaLibrary
from pakfs.assets.package import PackageLoader, diagnose
from pakfs.assets.source import Asset, Resolver
from pakfs.formats.archive import DELETED
from pakfs.support.errors import CorruptError, PakError, log
from pakfs.tools.check.compatibility import (
    ONLY_IN_CONTAINER,
    REBUILD,
    Pairing,
    Problem,
    sample_packages,
    starts_like_zen,
)
from pakfs.tree.asset_files import AssetFiles, asset_key, find_asset, group_assets
from pakfs.tree.merged import merge
from pakfs.tree.merged.nodes import Entry
from pakfs.unreal.engine import Engine
from pakfs.unreal.packages import MAGIC
from pakfs.unreal.paths import first_of

_DAMAGED = "its data in the archive is damaged or cut short; `pakfs verify` says more"
UNCOOKED = (
    "the package is not cooked, so a game cannot load it; take it from the editor's Saved/Cooked folder"
)
_LONE_HEADER = "it is packed without its .uexp, and the game's does not fit it; pack the two together"
_SAMPLED_PACKAGES = 12
_MOST_CAUSES = 10  # further ones are summed up in one problem

Package = AssetFiles[Entry]
_SWAPPED = (
    "the package's .uexp does not decode with its header, as the game's own does, so it is damaged or "
    "another asset's; ship the files that were saved together"
)


class Norm(NamedTuple):
    """What a sample of the game's own packages is like."""

    engines: Collection[Engine] = ()  # every release that one of them fits; a pak's version says too little
    faults: Collection[str] = ()  # those that are no fault here, as when the game has altered the engine


class SwapFinder:
    """Finds a `.uexp` that has the right size but was saved with another header.

    Nothing in the two files ties them together, so the proof is by comparison: under one and the same
    header, the game's data decodes and the mod's does not.

    `resolver` stands for the game: its classes, mappings and engine release.
    `compiled` has the keys of the assets that a build has just compiled, and so has decoded already.
    """

    def __init__(self, resolver: Resolver, compiled: Container[str] = ()) -> None:
        self._compiled = compiled
        self.engine = resolver.engine
        self._library = SchemaLibrary(PackageLoader(resolver))

    def require_sound_mappings(self) -> None:
        if isinstance(error := self._library.mappings(), PakError):
            raise error

    def is_swapped(self, ours: Asset, theirs: Asset) -> bool:
        """Tell whether only the game's data decodes. The two assets must share their header or their data."""
        if asset_key(ours.path) in self._compiled:
            return False
        try:
            exports = DecodedPackage.of(self._library, ours).exports
            if not any(export.is_misfit or isinstance(export.error, CorruptError) for export in exports):
                return False
            original = DecodedPackage.of(self._library, theirs)
        except PakError:
            return False
        return not (original.failures or original.has_misfit)


def package_problems(pair: Pairing, entries: list[Entry], swaps: SwapFinder) -> Iterator[Problem]:
    files = {entry.path: entry for entry in entries if entry.size != DELETED and not entry.archive.missing}
    packages = [asset for asset in group_assets(files).values() if asset.is_package and asset.parts]
    faults = _faults(pair, packages, swaps) if packages else {}
    if zen := faults.pop(ONLY_IN_CONTAINER, None):
        cause = f"{ONLY_IN_CONTAINER}, not from a pak"
        yield Problem("zen", f"{first_of(zen)}: {cause}; pack it with {REBUILD}", zen)
    for fault, paths in islice(faults.items(), _MOST_CAUSES):
        yield Problem("asset", f"{first_of(paths)}: {fault}", paths)
    if rest := [path for paths in islice(faults.values(), _MOST_CAUSES, None) for path in paths]:
        yield Problem("asset", f"{first_of(rest)}: further packages that cannot load", rest)


def _faults(pair: Pairing, packages: list[Package], swaps: SwapFinder) -> dict[str, list[str]]:
    """Return the paths of the packages that cannot load, by cause."""
    norm = _sample_game(pair)
    if swaps.engine:
        norm = norm._replace(engines={swaps.engine})
    faults, unread = defaultdict(list), []
    for ours in packages:
        subject = ours.header or next(iter(ours.parts.values()))
        try:
            theirs = _games_parts(pair, subject)
            if ours.header and _is_zen_in_pak(ours.header):
                faults[ONLY_IN_CONTAINER].append(subject.path)
            elif fault := _fault(ours, theirs, norm) or _swap(ours, theirs, swaps):
                faults[fault].append(subject.path)
        except CorruptError:
            faults[_DAMAGED].append(subject.path)
        except PakError as error:
            unread.append(error)
    if unread:
        log.warning("%s (%d of the mod's packages not examined)", unread[0], len(unread))
    return faults


def _is_zen_in_pak(header: Entry) -> bool:
    if header.archive.toc_version or header.read(0, len(MAGIC)) == MAGIC:
        return False
    return starts_like_zen(header) or not diagnose(_asset(header, {}))  # UE4's start otherwise


def _games_parts(pair: Pairing, part: Entry) -> Package:
    """Return the game's files of a package. One in a container takes none from a pak, nor the reverse."""

    def winner(path: str) -> Entry | None:
        in_container = bool(part.archive.toc_version)
        return merge.winner(
            rival for rival in pair.rivals(path) if bool(rival.archive.toc_version) == in_container
        )

    return find_asset(part.path, winner)


def _fault(ours: Package, theirs: Package, norm: Norm) -> str | None:
    """Return what is wrong with a package once the mod is installed, unless the game's own are no better."""
    original = theirs.header
    header = ours.header or original
    if header is None:
        return None
    if header is not original and UNCOOKED not in norm.faults and _is_uncooked(_asset(header, {})):
        return UNCOOKED
    fault = diagnose(_asset(header, theirs.parts | ours.parts), () if header is original else norm.engines)
    if not fault or fault in norm.faults:
        return None
    with suppress(PakError):
        before = original and diagnose(_asset(original, theirs.parts))
        if before == fault or (before and header is original):
            return None
    return fault


def _is_uncooked(asset: Asset) -> bool:
    with suppress(PakError):
        package = PackageLoader().parse(asset)
        return not (package.is_zen or package.cooked)
    return False


def _swap(ours: Package, theirs: Package, swaps: SwapFinder) -> str | None:
    """Return the fault if the mod's half of a package and the game's other half do not decode together."""
    original, header = theirs.header, ours.header
    data, games_data = ours.parts.get(".uexp"), theirs.parts.get(".uexp")
    if not (original and games_data) or (data and data.size != games_data.size):
        return None
    has_own_header = bool(header and not header.same_bytes(original))
    is_mixed = data is None if has_own_header else data is not None and not data.same_bytes(games_data)
    if not is_mixed:
        return None
    installed = _asset(header or original, theirs.parts | ours.parts)
    if not swaps.is_swapped(installed, _asset(original, theirs.parts)):
        return None
    return _LONE_HEADER if has_own_header else _SWAPPED


def _asset(header: Entry, parts: Mapping[str, Entry]) -> Asset:
    return Asset(header.path, header, parts.get, header.archive.engines, header.archive)


def _sample_game(pair: Pairing) -> Norm:
    engines: set[Engine] = set()
    faults, uncooked = set(), set()
    for header in islice(sample_packages(pair), _SAMPLED_PACKAGES):
        try:
            package = PackageLoader().parse(_asset(header, {}))
        except PakError as error:
            faults.add(str(error))
        else:
            engines.update(package.fits, package.engines)
            uncooked.add(not (package.is_zen or package.cooked))
    return Norm(engines, [UNCOOKED] * (uncooked == {True}) if engines else faults)
