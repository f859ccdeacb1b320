"""Rule out the views that cannot match, without making them.

A word of a JSON view comes from the package's own bytes or path, from the names of a package that it imports,
directly or not, from the mappings, from the engine's script objects, or from pakfs itself. So if a pattern
needs a word that is in none of the last three, a byte search of the packages tells which views may have it.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from pakfs.assets.mappings import parse_mappings
from pakfs.assets.package import PackageLoader
from pakfs.assets.package.header_bytes import read_header_bytes
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.source import Blob
from pakfs.assets.views.kinds import kind_of_view
from pakfs.sources.session import Session
from pakfs.support.errors import PakError
from pakfs.tools.grep.pattern import Pattern
from pakfs.tree.base import FileAtPath, Node
from pakfs.tree.decoded.neighbours import content_above
from pakfs.tree.merged.chunks import package_chunks
from pakfs.unreal.hashes import name_id
from pakfs.unreal.name_batch import split_number
from pakfs.unreal.packages import MAGIC, is_package, package_name, split_part
from pakfs.unreal.paths import fold

_ALWAYS_MADE = 16  # views, so that a warning about the mappings is still given
_WORTH_IT_FROM = 1 / 8  # of the game's packages being searched
_SHORTEST_WORD = 3
_PIECE = 4 << 20
# Letters that may belong to a neighbour: the end of an escape such as \n or \u00ff, or our "...Property".
_BORROWED = re.compile(r"^(?:u?[a-f]{1,4}|[bfnrtu])|p(?:r(?:o(?:p(?:e(?:r(?:ty?)?)?)?)?)?)?$")
_LEAF = re.compile(rb"/([^/\0]{1,1024})\0")
_Key = str | int  # how a package is imported: by the last part of its name, or before 5.3 by its id


class _Scanned(NamedTuple):
    path: str
    in_names: bool
    in_data: bool
    name: str = ""  # a Zen package is imported by its own, wherever it lies
    imports: Sequence[_Key] = ()


def views_without(session: Session, files: Sequence[FileAtPath], pattern: Pattern) -> set[str]:
    """Return the paths of views that surely have no match."""
    views = [
        path for path, node in files if node.is_view and (kind := kind_of_view(path)) and kind.is_partial
    ]
    if len(views) <= _ALWAYS_MADE or not (words := telling_words(session, pattern)):
        return set()
    packages = [file for file in session.stored.files() if is_package(file[0])]
    if len(views) < _WORTH_IT_FROM * len(packages):
        return set()
    with_words = packages_with(session, packages, words)
    ruled_out = {path for path in views if fold(path.rpartition(".")[0]) not in with_words}
    return ruled_out.difference(views[:: len(views) // _ALWAYS_MADE])


def telling_words(session: Session, pattern: Pattern) -> list[str]:
    """Return words of which each match has one, and that only packages can supply; none if there are none."""
    runs = [re.findall("[a-z]+", fold(string)) for string in pattern.strings]
    choices = [
        [word for run in string if len(word := _BORROWED.sub("", run)) >= _SHORTEST_WORD] for string in runs
    ]
    if not (choices and all(choices)) or (common := _common_text(session)) is None:
        return []
    own = [
        [word for word in words if word.strip("abcdef") and not _finder((word,))(common)] for words in choices
    ]
    return [max(words, key=len) for words in own] if all(own) else []


def _common_text(session: Session) -> bytes | None:
    """Return all text that any view may hold, or None if that is not known."""
    resolver, layers = session.resolver, session.merged.layers
    if any(not layer.archive.listings and any(package_chunks(layer)) for layer in layers):
        return None  # they can be imported, and have no path to be searched under
    if any(layer.archive.is_loose and content_above(layer.archive.path) for layer in layers):
        return None  # so can the packages beside a loose source, which are not searched
    # Our own spelling is whatever the source of the layers that make views has, so no list can fall behind.
    top = Path(__file__).parents[2]
    sources = [file for layer in ("assets", "unreal", "support") for file in (top / layer).rglob("*.py")]
    try:
        usmap, script_objects = resolver.mappings(), resolver.script_objects()
        mappings = parse_mappings(usmap[1], usmap[0]) if usmap else None
        texts = [file.read_bytes() for file in sources]
    except (PakError, OSError):
        return None
    names = str((mappings, resolver.likely_modules(), [layer.path for layer in layers]))
    others = [names.encode(errors="replace"), *filter(None, script_objects or ())]
    return b"\n".join([*texts, *others]) if texts else None


@functools.lru_cache(maxsize=1)
def _finder(words: tuple[str, ...]) -> Callable[[bytes], bool]:
    """Return a test for bytes that hold any of the words, in any case, as narrow or wide text."""
    pattern = Pattern(words, ignore_case=True, fixed=True)

    def find(data: bytes) -> bool:
        haystack = pattern.haystack(data)
        return pattern.may_match(haystack, "utf-8") or pattern.may_match(haystack, "utf-16-le")

    return find


def packages_with(session: Session, packages: Sequence[FileAtPath], words: Sequence[str]) -> set[str]:
    """Return the folded paths of the packages whose views may hold any of the words."""
    scan = functools.partial(_scan_batch, session, tuple(words))
    with closing(session.map_files(scan, packages)) as batches:
        scanned = [package for batch in batches for package in batch]
    importers = defaultdict(list)
    pending = [package for package in scanned if package.in_names]
    for package in scanned if pending else ():
        for key in package.imports:
            importers[key].append(package)
    reached = {package.path for package in pending}
    while pending:
        path, _, _, name, _ = pending.pop()
        if not path.isascii():  # its importers spell it in UTF-16, which `_LEAF` does not see
            return {fold(package.path) for package in scanned}
        names = {name, package_name(path) or split_part(path)[0]} - {""}
        keys: list[_Key] = [*map(_leaf_key, names), *map(name_id, names)]
        for key in keys:
            pending += (package for package in importers.get(key, ()) if package.path not in reached)
            reached.update(package.path for package in importers.pop(key, ()))
    return {fold(package.path) for package in scanned if package.in_data or package.path in reached}


def _scan_batch(
    session: Session, words: tuple[str, ...], batch: list[FileAtPath]
) -> Iterator[list[_Scanned]]:
    resolver, loader = session.resolver, PackageLoader(session.resolver)
    find, overlap = _finder(words), 4 * max(map(len, words))

    def has_words(file: Blob) -> bool:
        return any(find(file.read(start, _PIECE + overlap)) for start in range(0, file.size, _PIECE))

    def scan(path: str, file: Node) -> _Scanned:
        asset = resolver.asset_of(file)
        header = read_header_bytes(asset.header)
        in_names = find(header + asset.path.encode(errors="replace"))
        data = asset.part(".uexp") if asset.header.size == len(header) else asset.header
        in_data = not in_names and data is not None and has_words(data)
        if header.startswith(MAGIC) or not isinstance(package := loader.parse(asset), ZenPackage):
            leaves = {leaf.decode("latin-1").partition(".")[0] for leaf in _LEAF.findall(header)}
            return _Scanned(path, in_names, in_data, "", list(map(_leaf_key, leaves)))
        imports = list(map(_leaf_key, package.imported_names)) or package.imported_ids
        return _Scanned(path, in_names, in_data, package.name, imports)

    def scan_or_suspect(path: str, file: Node) -> _Scanned:
        try:
            return scan(path, resolver.in_game(file) or file)
        except (PakError, OSError):  # its view says what is wrong
            return _Scanned(path, in_names=True, in_data=True)

    yield [scan_or_suspect(*file) for file in batch]


def _leaf_key(name: str) -> str:
    return fold(split_number(name.rpartition("/")[2])[0])
