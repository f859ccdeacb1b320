"""A localization target: the folder `Localization/TARGET`, with a `.locres` in a folder for each culture."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from pakfs.assets.source import Asset, Resolver
from pakfs.assets.translations.locmeta import Locmeta
from pakfs.assets.translations.locres import (
    COMPACT,
    LATEST,
    LEGACY,
    MAX_BYTES,
    OPTIMIZED,
    LocEntry,
    Locres,
    NameHash,
    Namespace,
    city_name_hash,
    mixed_name_hash,
    name_hash_of,
    read_locres,
)
from pakfs.assets.translations.messages import named_entries
from pakfs.support.errors import PakError, about
from pakfs.support.tuning import trim_malloc
from pakfs.unreal.binary import pack_string
from pakfs.unreal.engine import Engine
from pakfs.unreal.hashes import text_crc32
from pakfs.unreal.paths import fold, join

_EDIT_SUFFIXES = (".po", ".csv")
_ENGINE_TARGETS = "Engine/Content/Localization"
_MOST_MOD_SEARCHES = 1000
_MOST_SEARCHED = 20  # texts for which searching a file's bytes is quicker than reading it


class KnownText(NamedTuple):
    """An entry of another culture's file."""

    namespace: Namespace  # without its entries
    entry: LocEntry
    version: int
    is_native: bool
    order: int


def stored_bytes(asset: Asset) -> bytes:
    data = asset.header.read(0, min(asset.header.size, MAX_BYTES + 1))
    trim_malloc()  # its blocks took as much again
    return data


class Target:
    """The target that a `.locres` at `path` belongs to, or would."""

    def __init__(self, resolver: Resolver, path: str) -> None:
        self._resolver = resolver
        self._searches = 0
        culture_folder, _, self.file_name = path.rpartition("/")
        self.folder, _, self.culture = culture_folder.rpartition("/")
        self.meta_path = join(self.folder, self.file_name.rpartition(".")[0] + ".locmeta")

    def path_for(self, culture: str) -> str:
        return join(self.folder, join(culture, self.file_name))

    @cached_property
    def files(self) -> dict[str, Asset]:
        """The target's files, by culture."""
        cultures = [*_folders(self._resolver, self.folder), self.culture]
        files = {fold(name): (name, self._resolver.by_path(self.path_for(name))) for name in cultures[::-1]}
        return {name: file for name, file in sorted(files.values(), key=lambda pair: pair[0]) if file}

    def read(self, culture: str) -> Locres:
        try:
            return read_locres(stored_bytes(self.files[culture]))
        except PakError as error:
            raise about(self.path_for(culture), error) from None

    def is_edited(self, culture: str) -> bool:
        """Tell whether the mod has an edited view for a culture."""
        return any(self._resolver.by_path(self.path_for(culture) + suffix) for suffix in _EDIT_SUFFIXES)

    def is_mods_text(self, source: str) -> bool:
        """Tell whether an edited asset of the mod has this source text. Past a limit, none is sought."""
        self._searches += 1
        spellings = {
            json.dumps(source, ensure_ascii=escaped)[1:-1].encode(errors="replace")
            for escaped in (True, False)
        }
        return self._searches <= _MOST_MOD_SEARCHES and any(map(self._edited_texts.__contains__, spellings))

    @cached_property
    def _edited_texts(self) -> bytes:
        return self._resolver.edited_texts()

    @cached_property
    def meta(self) -> Locmeta | None:
        """The `.locmeta`, if there is one. Raises if it cannot be read."""
        file = self._resolver.by_path(self.meta_path)
        try:
            return Locmeta(stored_bytes(file)) if file else None
        except PakError as error:
            raise about(self.meta_path, error) from None

    @cached_property
    def named_native(self) -> str | None:
        """The culture that the `.locmeta` names as native, if the game has its file."""
        with suppress(PakError):
            named = fold(self.meta.native_culture) if self.meta else None
            return next((culture for culture in self.files if fold(culture) == named), None)
        return None

    @cached_property
    def native(self) -> str | None:
        """The source texts' culture: the named one, or else that in which most texts fit their hashes."""
        if self.named_native is not None or len(self.files) < 2:
            return self.named_native or next(iter(self.files), None)
        return max(self.files, key=lambda culture: (*self._fit(culture), fold(culture[:2]) == "en"))

    def _fit(self, culture: str) -> tuple[int, int]:
        try:
            entries = list(self.read(culture).entries())
        except PakError:
            return -1, 0
        return sum(text_crc32(entry.text) == entry.source_hash for entry in entries), len(entries)

    def may_have(self, texts: Collection[str]) -> bool:
        """Tell quickly whether another culture may have one of these texts. False is certain."""
        others = [file for culture, file in self.files.items() if fold(culture) != fold(self.culture)]
        if len(texts) > _MOST_SEARCHED:
            return bool(others)
        needles = [form for text in texts for form in (pack_string(text)[4:], _wide(text))]
        return bool(needles) and any(any(map(stored_bytes(file).__contains__, needles)) for file in others)

    def find(self, names: Iterable[str], has_slashes: bool, elsewhere: bool) -> dict[str, KnownText]:
        """Look names up in the native file, or if `elsewhere` in the other cultures' files."""
        wanted, known = set(names), dict[str, KnownText]()
        if not wanted or self.native is None:
            return known
        for culture in self.files:
            if (is_native := culture == self.native) == elsewhere:
                continue
            with suppress(*() if is_native else [PakError]):
                known |= _look_up(self.read(culture), wanted, has_slashes, is_native)
            if not (wanted := wanted - known.keys()):
                break
        return known

    def edited_cultures(self) -> list[str]:
        """Return the cultures for which the mod has an edited view, but the game has no file."""
        folders = _folders(self._resolver, self.folder)
        return [culture for culture in folders if culture not in self.files and self.is_edited(culture)]

    def meta_of_same_mod(self) -> dict[str, bytes]:
        """Return the `.locmeta` if it came with this culture in a patch, which a new build may replace."""
        meta, own = (self._resolver.by_path(path) for path in (self.meta_path, self.path_for(self.culture)))
        native = self.files.get(self.named_native or "")
        is_added = meta and own and native and meta.archive == own.archive != native.archive
        return {self.meta_path: stored_bytes(meta)} if meta and is_added else {}

    def beside(self) -> list[str]:
        """Return the names of the game's targets in the same `Localization` folder."""
        above = self.folder.rpartition("/")[0]
        return [
            name for name in _folders(self._resolver, above) if target_in(self._resolver, above, name).files
        ]

    def _samples(self) -> Iterator[Locres]:
        """Yield files of the game, the nearest first: this target's, its neighbours' and the engine's."""
        folders = (self.folder.rpartition("/")[0], _ENGINE_TARGETS)
        others = (
            target_in(self._resolver, up, name) for up in folders for name in _folders(self._resolver, up)
        )
        for target in (self, *others):
            for culture in sorted(target.files, key=lambda culture: culture != target.named_native):
                with suppress(PakError):
                    yield target.read(culture)

    def _releases(self) -> list[Engine]:
        stated = self._resolver.engine
        return [stated] if stated else list(self._resolver.releases())

    def version(self) -> int:
        """Return the version for a new file: the game's, or else one that its release surely reads."""
        if sample := next(self._samples(), None):
            return sample.version
        releases = self._releases()
        if not releases or releases[0] < (4, 20):
            return LEGACY
        # Version 1 leaves the hashes of names to the game, so it serves where the function is in doubt.
        return (
            LATEST
            if releases[0] >= (4, 26) and (releases[0] >= (6, 0)) == (releases[-1] >= (6, 0))
            else COMPACT
        )

    def name_hash(self, locres: Locres) -> NameHash:
        """Return the hash of names for a file. Version 3 has two, so a key of the game's is tried."""
        if locres.version < OPTIMIZED:
            return lambda name: 0
        if own := name_hash_of(locres):
            return own
        hashers = (name_hash_of(sample) for sample in self._samples() if sample.version == locres.version)
        is_ue6 = any(release >= (6, 0) for release in self._releases()[:1])
        usual = text_crc32 if locres.version == OPTIMIZED else mixed_name_hash if is_ue6 else city_name_hash
        return next(filter(None, hashers), usual)


def target_in(resolver: Resolver, folder: str, name: str, culture: str = "en") -> Target:
    return Target(resolver, join(folder, f"{name}/{culture}/{name}.locres"))


def _folders(resolver: Resolver, folder: str) -> list[str]:
    return sorted(name[:-1] for name in resolver.listing(folder) if name.endswith("/"))


def _wide(text: str) -> bytes:
    return (text + "\0").encode("utf-16-le", "surrogatepass")


def _look_up(locres: Locres, names: set[str], has_slashes: bool, is_native: bool) -> dict[str, KnownText]:
    known: dict[str, KnownText] = {}
    bare: dict[str, Namespace] = {}
    for slashes in {has_slashes: None, True: None}:  # a PO may have either form
        for order, (name, space, at) in enumerate(
            named_entries(locres, slashes) if len(known) < len(names) else ()
        ):
            if name in names and name not in known:
                namespace = bare.get(space.name) or bare.setdefault(space.name, space._replace(entries=[]))
                known[name] = KnownText(namespace, space.entries[at], locres.version, is_native, order)
    return known
