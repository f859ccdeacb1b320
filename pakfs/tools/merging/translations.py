"""Merge the `.locres` and `.locmeta` files of several mods, with the keys and cultures that they add."""

from collections.abc import Sequence

from pakfs.assets.translations.locmeta import Locmeta
from pakfs.assets.translations.locres import COMPACT, LocEntry, Locres, Namespace, read_locres, write_locres
from pakfs.assets.translations.messages import named_entries
from pakfs.assets.values.merging import Conflict, merge_mods

_Entries = dict[str, tuple[Namespace, LocEntry]]


def merge_locres(original: bytes | None, mods: Sequence[tuple[str, bytes]]) -> tuple[bytes, list[Conflict]]:
    """Merge `.locres` files as `merge_mods` does values. `original` is None if the game lacks the file."""
    files = [Locres(COMPACT, []) if original is None else read_locres(original)]
    files += [read_locres(data) for _, data in mods]
    entries = list(map(_entries, files))
    values = list(map(_values, entries))
    merged, conflicts, _ = merge_mods(values[0], [(name, values[n]) for n, (name, _) in enumerate(mods, 1)])
    namespaces: dict[str, Namespace] = {}
    versions = set()
    for context, value in merged.items():
        owner = next(n for n, texts in enumerate(values) if texts.get(context) == value)
        space, entry = entries[owner][context]
        namespaces.setdefault(space.name, space._replace(entries=[])).entries.append(entry)
        versions.add(files[owner].version)
    # Each version hashes names in its own way. Version 1 stores no hashes, and leaves them to the game.
    version = versions.pop() if len(versions) == 1 else COMPACT
    return write_locres(Locres(version, list(namespaces.values()))), conflicts


def has_same_texts(left: bytes, right: bytes) -> bool:
    """Tell whether two `.locres` files give the game the same translations."""
    return _values(_entries(read_locres(left))) == _values(_entries(read_locres(right)))


def _entries(file: Locres) -> _Entries:
    return {name: (space, space.entries[at]) for name, space, at in named_entries(file)}


def _values(entries: _Entries) -> dict[str, tuple[str, int]]:
    """Return each text with the hash of the source that it translates, without which it does not count."""
    return {context: (str(entry.text), entry.source_hash) for context, (_, entry) in entries.items()}


def merge_locmeta(original: bytes | None, mods: Sequence[tuple[str, bytes]]) -> tuple[bytes, list[Conflict]]:
    """Return the last mod's file, with the cultures of all."""
    metas = [(name, Locmeta(data)) for name, data in mods]
    winner, meta = metas[-1]
    losers = tuple(name for name, other in metas if other.native_culture != meta.native_culture)
    merged = meta.with_cultures(culture for _, other in metas for culture in other.cultures)
    return merged, [Conflict("the native culture", winner, losers)] if losers else []
