"""Open packages, and find what they refer to in the rest of the game."""

import contextlib
import functools
import itertools
import threading
from collections.abc import Callable, Hashable, Sequence

from pakfs.assets.mappings import parse_mappings
from pakfs.assets.package.header_bytes import read_header_bytes
from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.legacy_header import read_legacy_header
from pakfs.assets.package.model import Package
from pakfs.assets.package.script_objects import (
    Chain,
    ScriptObjects,
    common_class,
    common_default_objects,
    join_chain,
)
from pakfs.assets.package.versions import describe_releases, releases_with
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_header import read_zen_header, releases_of_layout
from pakfs.assets.source import Asset, Resolver
from pakfs.support.cache import Cache
from pakfs.support.errors import PakError, UnsupportedError, log
from pakfs.unreal.engine import Engine
from pakfs.unreal.hashes import script_object_id
from pakfs.unreal.packages import MAGIC
from pakfs.unreal.paths import fold

_MEMORY_PER_HEADER_BYTE = 10


class PackageLoader:
    """Opens packages from any thread. It caches those that others import, and the script objects."""

    def __init__(self, resolver: Resolver | None = None, cache_bytes: int = 32 << 20) -> None:
        self.resolver = Resolver() if resolver is None else resolver
        self._packages: Cache[tuple[Package | None]] = Cache(cache_bytes)
        self._script_objects: tuple[ScriptObjects | None] | None = None
        self._lock = threading.Lock()

    def load(self, asset: Asset) -> Package:
        """Parse a header, afresh. A release that the user stated replaces the search for one."""
        package = self.parse(asset)
        stated = self.resolver.engine
        if stated in package.engines or stated in package.fits:
            package.engines = (stated,)
        elif stated and not package.versioned:  # a game also loads older packages that state their version
            raise UnsupportedError(
                f"the package is of Unreal Engine {describe_releases(package.fits)}, not {stated}; "
                "correct --engine, or leave it out"
            )
        return package

    def parse(self, asset: Asset) -> LegacyPackage | ZenPackage:
        """Parse a header as `load` does, but ignore the release that the user stated."""
        data = read_header_bytes(asset.header)
        package: LegacyPackage | ZenPackage
        if data.startswith(MAGIC):
            package = LegacyPackage(self, asset, read_legacy_header(data))
        else:
            package = ZenPackage(self, asset, read_zen_header(data))
        package.engines = _likeliest_first(_possible_releases(package), tuple(asset.engines))
        return package

    def by_name(self, name: str) -> Package | None:
        """Return a package of the game; None if it is absent or cannot be read."""
        return self._cached(fold(name), lambda: self.resolver.by_name(name))

    def by_id(self, package_id: int) -> Package | None:
        return self._cached(package_id, lambda: self.resolver.by_id(package_id))

    def forget(self) -> None:
        """Drop the cached packages, after files of the game have changed."""
        self._packages = Cache(self._packages.capacity)  # a load that is under way fills the old one

    def _cached(self, key: Hashable, find: Callable[[], Asset | None]) -> Package | None:
        packages = self._packages
        if known := packages.get(key):
            return known[0]
        try:
            asset = find()
            package = self.load(asset) if asset else None
        except PakError:
            package = None
        # One that is too large for the cache is kept all the same, or each import would parse it again.
        size = _MEMORY_PER_HEADER_BYTE * package.header_size if package else 0
        packages.put(key, (package,), min(size, packages.capacity // 2))
        return package

    def script_objects(self) -> ScriptObjects | None:
        """Return the game's table; None if it has no `global.utoc` that can be read."""
        if self._script_objects is None:
            with self._lock:
                self._script_objects = self._script_objects or (self._read_script_objects(),)
        return self._script_objects[0]

    def _read_script_objects(self) -> ScriptObjects | None:
        try:
            chunks = self.resolver.script_objects()
            return ScriptObjects(chunks) if chunks else None
        except PakError as error:
            log.warning("the game's classes cannot be named: %s", error)
            return None

    def script_chain(self, object_id: int) -> Chain | None:
        if chain := common_class(object_id):
            return chain
        table = self.script_objects()
        chain = table.chain(object_id) if table else self._mapped_types.get(object_id)
        return chain or common_default_objects().get(object_id)

    @functools.cached_property
    def _mapped_types(self) -> dict[int, Chain]:
        """The mappings' types by id. An id is the hash of module and name, so a match is no guess."""
        modules = [f"/Script/{module}" for module in self.resolver.likely_modules()]
        with contextlib.suppress(PakError):  # whatever needs the mappings says what is wrong with them
            if modules and (file := self.resolver.mappings()):
                mappings = parse_mappings(file[1], file[0])
                chains = itertools.product(modules, [*mappings.structs, *mappings.enums])
                return {script_object_id(join_chain(chain)): chain for chain in chains}
        return {}


def _possible_releases(package: Package) -> tuple[Engine, ...]:
    fits = package.fits
    if (
        isinstance(package, LegacyPackage)
        and fits == ((5, 7),)
        and not any(package.header.preamble.saved_hash)
    ):
        # A converter made it. Zen looks alike from 5.6 on, and editors know only this header.
        return releases_with(package.header.version) if package.versioned else releases_of_layout(fits[0])
    if package.unversioned and fits[0] < (4, 25) <= fits[-1]:
        return tuple(release for release in fits if release >= (4, 25))
    return fits


@functools.lru_cache(maxsize=256)
def _likeliest_first(releases: tuple[Engine, ...], hints: Sequence[Engine]) -> tuple[Engine, ...]:
    return tuple(sorted(releases, key=lambda release: (release in hints, release), reverse=True))
