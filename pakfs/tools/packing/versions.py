"""The versions that a game loads: copied from its own archives, or else those of an engine release."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pakfs.formats.archive import Archive
from pakfs.formats.iostore.header import has_ue4_types
from pakfs.formats.iostore.store import HeaderVersion
from pakfs.formats.iostore.toc import TocVersion
from pakfs.formats.iostore.writing.settings import versions_for
from pakfs.formats.pak.version import PakVersion
from pakfs.formats.pak.writing.settings import DEFAULT_VERSION, WRITABLE
from pakfs.support.errors import DecryptionError, PakError, UsageError, log
from pakfs.tools.packing.contents import ChunkContent, ContentBlob
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.unreal.engine import RELEASES, Engine
from pakfs.unreal.packages import is_package

_WITH_PACKAGES = [release for release in RELEASES if release >= (4, 26)]  # Zen packages came with 4.26
_PACKAGES_TRIED = 3


class ContainerForm(NamedTuple):
    toc: TocVersion
    header: HeaderVersion
    engines: Sequence[Engine]  # the releases that the game may be of, oldest first


def default_pak_version(games: PakVersion | None, engine: Engine | None) -> PakVersion:
    versions = [DEFAULT_VERSION, games or DEFAULT_VERSION]
    if engine:
        # Delete records came during 4.20, and not every game of that release has them.
        fitting = (version for version in PakVersion if version.releases.engines()[0] <= engine)
        versions.append(PakVersion.RELATIVE_BLOCKS if engine == (4, 20) else max(fitting))
    return max(WRITABLE[0], min(versions))


def form_of_engine(engine: Engine) -> ContainerForm:
    return ContainerForm(*versions_for(engine), [engine])


def form_of_game(game: GameInstall, engine: Engine | None) -> ContainerForm | None:
    """Return the versions of a game's containers, or None if it has none."""
    containers = sorted(game.containers, key=lambda archive: archive.storage.size)
    if not containers:
        return None
    toc = max(archive.toc_version for archive in containers if archive.toc_version)
    # A patch may be a mod tool's, so it is asked last. But a game can have all its packages in one.
    patches = [archive for archive in game.archives(Role.GAME, Role.IN_DOUBT) if archive.toc_version]
    header = _stated_header(game, containers)
    if header is None:
        header = _stated_header(game, patches)
    releases = [
        release
        for release in _WITH_PACKAGES
        if header is None or versions_for(release).header == max(header, HeaderVersion.UE4)
    ]
    if header is not None and engine and engine not in releases:
        cause = "the game's containers are those of another release, so it may not load packages of this one"
        log.warning("--engine %s: %s; drop it, unless the game has changed the engine", engine, cause)
    engines = [engine] if engine else list(filter(toc.releases.engines().__contains__, releases)) or releases
    if len(engines) > 1:
        fits = _releases_of_a_package(game, [*containers, *patches])
        engines = [release for release in engines if release in fits] or engines
    if header is None:
        header = _only_header(game, engines)
    has_ue4_toc = toc < TocVersion.HASH_OVERFLOW
    if header > HeaderVersion.UE4 and has_ue4_toc and not any(map(has_ue4_types, containers)):
        toc = versions_for(engines[0]).toc  # one mod tool writes UE4's toc for every game
    return ContainerForm(toc, header, engines)


def _stated_header(game: GameInstall, containers: list[Archive]) -> HeaderVersion | None:
    """Return the version of the containers' headers. An empty one of UE4 shows neither of its two forms."""
    versions = []
    for header in filter(None, map(game.container_header, containers)):
        if header.entries or header.version > HeaderVersion.UE4:
            return header.version
        versions.append(HeaderVersion.UE4)
    return next(iter(versions), None)


def _releases_of_a_package(game: GameInstall, containers: list[Archive]) -> Sequence[Engine]:
    """Return the releases that a package of the game fits, as some share their containers' versions."""
    from pakfs.assets.package import store_facts
    from pakfs.assets.source import Asset

    packages = (
        (archive, ref)
        for archive in containers
        if archive in game.installed.archives
        for listing in archive.listings
        for name, _, ref in archive.files(listing)
        if is_package(name)
    )
    for archive, ref in islice(packages, _PACKAGES_TRIED):
        with suppress(PakError):
            header = ContentBlob(ChunkContent(archive, ref))
            return store_facts(Asset("package.uasset", header)).fits
    return ()


def _only_header(game: GameInstall, engines: Sequence[Engine]) -> HeaderVersion:
    headers = {versions_for(engine).header for engine in engines}
    if len(headers) == 1:
        return headers.pop()
    for failure in game.installed.failures:
        if isinstance(failure.error, DecryptionError):
            raise DecryptionError(f"{failure.error}; a container takes its versions and ids from the game's")
    choices = f"{', '.join(map(str, engines[:-1]))} or {engines[-1]}"
    raise UsageError(f"the game's containers do not tell whether it is of UE {choices}; pass --engine")
