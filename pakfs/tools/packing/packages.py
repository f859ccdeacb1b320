"""Make each package fit for a container: convert a legacy one, check a Zen one, and read its store entry."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pakfs.assets.package import Package, PackageLoader, StoreFacts, to_zen
from pakfs.assets.package.store import facts_of
from pakfs.assets.package.versions import describe_releases
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.source import Asset, BytesBlob, Compiled, EditError
from pakfs.formats.content import BytesContent, Content, ExemptContent
from pakfs.formats.iostore.chunk_id import ChunkId
from pakfs.formats.iostore.store import StoreEntry
from pakfs.support.errors import DecryptionError, PakError, log
from pakfs.support.processes import map_each
from pakfs.tools.packing.contents import ContentBlob, EntryContent, JoinedContent, PatchedContent
from pakfs.tools.packing.import_graph import ImportGraph
from pakfs.tools.packing.mod_files import Input, ModFiles
from pakfs.tree.decoded.resolver import TreeResolver
from pakfs.tree.merged.install import GameInstall
from pakfs.unreal.engine import Engine
from pakfs.unreal.packages import MAGIC, name_fits_path, package_name
from pakfs.unreal.paths import first_of

_MOST_NAMED = 20
_GUESSED_IMPORTS = (
    "the game has no list of what it imports, and the one in a UE4 package may be short; "
    "if the game crashes, cook the container with the editor"
)


@dataclass(slots=True)
class PreparedPackage:
    package_id: int
    name: str
    entry: StoreEntry
    converted: bytes | None = None  # the Zen package, or its header if the `.uexp` follows as it is
    ends_with_uexp: bool = False
    warnings: Sequence[str] = ()
    is_ours: bool = False  # whether this build converted or changed it


class PackagePreparer:
    """Checks packages for a container, and converts legacy ones.

    `game` has the packages that these replace. `engines` are the releases that it may be of.
    """

    def __init__(self, input: Input, game: GameInstall, engines: Sequence[Engine], grafts: bool) -> None:
        self._game = game
        self._holders = [input.archives, game]  # of the containers that a package may come from
        self._engines = engines
        self._grafts = grafts  # whether also from 5.3, where a package can be converted without the game's
        self._resolver = TreeResolver(game.tree(), game.tree(), keys=input.request.keys)
        self._loader = PackageLoader(self._resolver)

    def prepare_all(
        self, mod: ModFiles, headers: Mapping[str, str | None]
    ) -> tuple[ModFiles, dict[str, PreparedPackage]]:
        """Return the mod with Zen packages, and each by its path. `headers` has each package's `.uexp`."""
        data = {path: mod.files[uexp] for path, uexp in headers.items() if uexp}
        for archive in (archive for holder in self._holders for archive in holder.containers):
            archive.prepare_reads()  # once, and not in each worker

        def package_or_fault(path: str) -> PreparedPackage | str:
            try:
                return self._prepare(path, mod.files[path], data.get(path))
            except DecryptionError:
                raise
            except PakError as error:
                return str(error)

        sizes = {
            path: mod.files[path].size + (data[path].size if path in data else 0) for path in sorted(headers)
        }
        packages = _report(
            dict(zip(sizes, map_each(package_or_fault, sizes, sizes.__getitem__), strict=True))
        )
        if self._engines[0] < (5, 3):
            self._rank(packages)
        converted = {
            path: _zen_content(package, mod.files[path], data.get(path))
            for path, package in packages.items()
            if package.converted is not None
        }
        return mod.without(set(filter(None, map(headers.get, converted)))).with_files(converted), packages

    def _rank(self, packages: Mapping[str, PreparedPackage]) -> None:
        """Give the packages that we made their load order, and warn of those that import in a circle."""
        graph = ImportGraph({package.package_id: package.entry for package in packages.values()}, self._game)
        ours = {path: package for path, package in packages.items() if package.is_ours}
        if circular := [path for path, package in ours.items() if graph.has_new_circle(package.package_id)]:
            cause = (
                "it now imports a package that imports it, which before Unreal Engine 5.3 may hang the game"
            )
            log.warning("%s: %s; if it does, use a soft reference", first_of(circular), cause)
        for package in ours.values():
            package.entry = package.entry._replace(load_order=graph.load_order(package.package_id))

    def _prepare(self, path: str, content: Content, data: Content | None) -> PreparedPackage:
        header, uexp = ContentBlob(content), ContentBlob(data) if data else None
        asset = Asset(path, header, lambda suffix: uexp if suffix == ".uexp" else None, self._engines)
        if header.read(0, len(MAGIC)) != MAGIC:
            if uexp:
                raise EditError("it is no legacy package, so the .uexp beside it is not its own; remove that")
            package = self._describe(asset, self._own_entry(content))
            return replace(package, is_ours=isinstance(content, PatchedContent))
        fitting = [engine for engine in self._loader.parse(asset).engines if engine in self._engines]
        engine = fitting[0] if fitting else self._engines[-1]
        original = self._original(path)
        if original and not self._grafts and engine >= (5, 3):
            compiled = self._as_in_old_release(asset, engine, original) or to_zen(self._loader, asset, engine)
        else:
            compiled = to_zen(self._loader, asset, engine, original)
        [zen] = compiled.parts.values()
        converted = Asset(path, BytesBlob(zen), engines=self._engines)
        package = self._describe(converted, None, is_converted=True)
        # The header alone stays in memory, where the data can be read from its file again.
        if uexp and uexp.size and zen.endswith(uexp.read(0, uexp.size)):
            zen, package.ends_with_uexp = zen[: -uexp.size], True
        return replace(package, converted=zen, warnings=compiled.warnings, is_ours=True)

    def _as_in_old_release(self, asset: Asset, engine: Engine, original: Asset) -> Compiled | None:
        """Return the old release's package if only the engine's spelling of its header differs from ours."""
        with suppress(PakError):  # a release owes nothing to a package that it replaces
            compiled = to_zen(self._loader, asset, engine, original)
            if [*compiled.parts.values()] == [original.header.read(0, original.header.size)]:
                return compiled
        return None

    def _original(self, path: str) -> Asset | None:
        header = self._game.zen_header(path)
        return self._resolver.asset_of(header) if header else None

    def _own_entry(self, content: Content) -> StoreEntry | None:
        """Return the store entry that a package from a container brings along."""
        if not (isinstance(content, EntryContent | PatchedContent) and (raw := content.entry.chunk_id)):
            return None
        archive = content.entry.archive
        holder = next(holder for holder in self._holders if archive in holder.installed.archives)
        return holder.store_entry(ChunkId.unpack(raw).owner, archive)

    def _describe(self, asset: Asset, own: StoreEntry | None, is_converted: bool = False) -> PreparedPackage:
        package = self._loader.parse(asset)
        facts = facts_of(package)
        original = self._game.zen_header(asset.path)
        games_id = original.chunk_id if original else None
        if not is_converted:
            self._check(package, facts, ChunkId.unpack(games_id).owner if games_id else None)
        games = self._game.store_entry(facts.package_id, original.archive) if original else None
        known = own or games or StoreEntry()
        imports, warnings = facts.imported_packages, []
        if facts.fits[0] < (5, 3):
            is_listed = bool(own or (games and self._starts_with_games_imports(asset)))
            if facts.fits[0] < (5, 0):  # the graph may lack some that the entry has
                imports = tuple(dict.fromkeys((*known.imported_packages * is_listed, *(imports or ()))))
                warnings = [_GUESSED_IMPORTS] if imports and not (is_listed or is_converted) else []
            elif imports is None and is_listed:
                imports = known.imported_packages
        if imports is None:
            raise EditError(
                "from Unreal Engine 5.0 to 5.2 only a container knows what its packages import; keep the"
                " imports of the game's package and name the game with --game, or give its container as INPUT"
            )
        entry = known._replace(
            imported_packages=imports, export_count=facts.export_count, export_bundle_count=facts.bundle_count
        )
        return PreparedPackage(facts.package_id, facts.name, entry, warnings=warnings)

    def _check(self, package: Package, facts: StoreFacts, games_id: int | None) -> None:
        asset = package.asset
        if facts.package_id != games_id and not name_fits_path(facts.name, asset.path):
            expected = package_name(asset.path) or "another"
            raise EditError(
                f"the package calls itself {facts.name}, but lies where {expected}"
                " belongs; name the game with --game, and the build renames it"
            )
        if not set(facts.fits) & set(self._engines):
            raise EditError(
                f"the package is of Unreal Engine {describe_releases(facts.fits)}, but the game is of"
                f" {describe_releases(self._engines)}; use a package that was made for this game"
            )
        if package.exports_end > package.size:
            raise package.too_short(package.exports_end)
        # Some packages keep data after their last export, so only the game's own can show that to be wrong.
        if extra := _unlisted_bytes(package):
            original = self._original(asset.path)
            if original and not _unlisted_bytes(self._loader.parse(original)):
                raise EditError(
                    f"the package is {extra} bytes longer than its header says, as after an edit that changed"
                    " its size; edit its JSON view, or its pair from --view legacy"
                )

    def _starts_with_games_imports(self, asset: Asset) -> bool:
        """Tell whether a package has the imports of the game's. In UE4 more may follow."""
        original = self._original(asset.path)
        ours, theirs = self._loader.parse(asset), self._loader.parse(original) if original else None
        if not (isinstance(ours, ZenPackage) and isinstance(theirs, ZenPackage)):
            return False
        imports = ours.header.imports[: theirs.import_count] if ours.fits[0] < (5, 0) else ours.header.imports
        return (imports, ours.header.import_hashes) == (theirs.header.imports, theirs.header.import_hashes)


def _unlisted_bytes(package: Package) -> int:
    """Count what follows the last export, and is neither bulk data nor the closing tag."""
    extra = package.size - package.exports_end
    if extra in (0, len(MAGIC)) or any(not (bulk.inline or bulk.suffix) for bulk in package.bulk_table):
        return 0
    return extra - len(MAGIC) * (package.read(package.size - len(MAGIC), len(MAGIC)) == MAGIC)


def _report(results: Mapping[str, PreparedPackage | str]) -> dict[str, PreparedPackage]:
    """Raise the faults among the results, or else log their warnings, with one line for each cause."""
    packages, faults, warned = {}, defaultdict(list), defaultdict(list)
    for path, result in results.items():
        if isinstance(result, str):
            faults[result].append(path)
        else:
            packages[path] = result
            for warning in result.warnings:
                warned[warning].append(path)
    if problems := [f"{_listed(paths)}: {cause}" for cause, paths in faults.items()]:
        more = [f"and {len(problems) - _MOST_NAMED:,} more"] * (len(problems) > _MOST_NAMED)
        raise EditError(*problems[:_MOST_NAMED], *more)
    for warning, paths in warned.items():
        log.warning("%s: %s", first_of(paths), warning)
    return packages


def _listed(paths: list[str]) -> str:
    return ", ".join(paths) if len(paths) <= _MOST_NAMED else first_of(paths)


def _zen_content(package: PreparedPackage, header: Content, data: Content | None) -> Content:
    new: Content = BytesContent(package.converted or b"")
    if data and package.ends_with_uexp:
        new = JoinedContent(new, data)
    compress = header.may_compress or bool(data and data.may_compress)
    return new if compress else ExemptContent(new, may_compress=False, may_encrypt=False)
