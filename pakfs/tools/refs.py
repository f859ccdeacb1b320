"""Which packages refer to a package, and which it refers to."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from pakfs.assets.package import Package, PackageLoader
from pakfs.assets.used_packages import RefKind, may_use, used_packages
from pakfs.assets.views.kinds import asset_of_view
from pakfs.sources.session import Session
from pakfs.support.errors import PakError, about, log
from pakfs.support.processes import Advance, no_progress
from pakfs.tools.which import with_suggestion
from pakfs.tree.base import FileAtPath
from pakfs.unreal.packages import HEADER_SUFFIXES, is_package, name_fits_path, package_name, split_part
from pakfs.unreal.paths import first_of, fold


class Ref(NamedTuple):
    package: str
    path: str | None  # None if the package is absent
    kind: RefKind


def find_refs(
    session: Session,
    text: str,
    uses: bool = False,
    on_unread: Callable[[PakError], None] = lambda error: None,
    advance: Advance = no_progress,
) -> list[Ref]:
    """Return the packages that refer to the one that the user named, or that it `uses`, sorted.

    Packages that cannot be read get one warning, and go to `on_unread`.
    """
    resolver = session.resolver
    stem = split_part(asset_of_view(path := session.path_of(text)) or path)[0]
    asset = next(filter(None, (resolver.asset(stem + suffix) for suffix in HEADER_SUFFIXES)), None)
    if not asset:  # a mod that is opened alone still refers to the game's packages
        name = text.rstrip("'").rpartition("'")[2].partition(".")[0]
        refs = _users(session, name, on_unread, advance) if name.startswith("/") and not uses else []
        if not refs:
            raise with_suggestion(session, text)
        return refs
    try:
        package = PackageLoader(resolver).load(asset)
        used = used_packages(package, resolver.path_of) if uses else {}
    except PakError as error:
        raise about(asset.path, error) from None
    if uses:
        return _sorted([Ref(name, resolver.path_of(name), kind) for name, kind in used.items()])
    return _users(session, _name_in_game(package), on_unread, advance)


def _users(
    session: Session,
    name: str,
    on_unread: Callable[[PakError], None],
    advance: Advance,
) -> list[Ref]:
    packages = [file for file in session.stored.files() if is_package(file[0])]
    with closing(session.map_files(partial(_search, session, name), packages, advance)) as searched:
        results = list(searched)
    if unread := dict(result for result in results if not isinstance(result, Ref)):
        first = next(iter(unread.values()))
        log.warning("%s: not searched: %s", first_of(list(unread)), first)
        on_unread(first)
    return _sorted([result for result in results if isinstance(result, Ref)])


def _search(session: Session, name: str, batch: list[FileAtPath]) -> Iterator[Ref | tuple[str, PakError]]:
    resolver, loader = session.resolver, PackageLoader(session.resolver)
    for path, node in batch:
        try:
            asset = resolver.asset_of(resolver.in_game(node) or node)
            if may_use(asset, name):
                package = loader.load(asset)
                kinds = {fold(used): kind for used, kind in used_packages(package, resolver.path_of).items()}
                if kind := kinds.get(fold(name)):
                    yield Ref(_name_in_game(package), path, kind)
        except PakError as error:
            yield path, error


def _name_in_game(package: Package) -> str:
    """Return the name that a package is found by. A copy still holds its original's, until it is built."""
    path = package.asset.path
    return package.name if name_fits_path(package.name, path) else package_name(path) or package.name


def _sorted(refs: list[Ref]) -> list[Ref]:
    return sorted(refs, key=lambda ref: ref.package)
