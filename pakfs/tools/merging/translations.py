"""Merge the `.locres` files of several mods, including the keys that they add."""

from collections.abc import Sequence

from pakfs.assets.locres import COMPACT, Locres, Namespace, read_locres, write_locres
from pakfs.assets.po import by_context
from pakfs.assets.values.merging import Conflict, merge_mods


def merge_locres(base: bytes | None, mods: Sequence[tuple[str, bytes]]) -> tuple[bytes, list[Conflict]]:
    """As `merge_mods`, on whole files. `base` is None if the game lacks the file."""
    files = [Locres(COMPACT, []) if base is None else read_locres(base)]
    files += [read_locres(data) for _, data in mods]
    entries = [by_context(file) for file in files]
    # A text counts only with the hash of the source that it translates, so the two travel together.
    values = [
        {context: (entry.translation.text, entry.source_hash) for context, (_, entry) in found.items()}
        for found in entries
    ]
    merged, conflicts, _ = merge_mods(values[0], [(name, values[n]) for n, (name, _) in enumerate(mods, 1)])
    namespaces: dict[str, Namespace] = {}
    versions = set()
    for context, value in merged.items():
        owner = next(n for n, found in enumerate(values) if found.get(context) == value)
        name, entry = entries[owner][context]
        namespaces.setdefault(name.text, Namespace(name, [])).entries.append(entry)
        versions.add(files[owner].version)
    # Each version hashes names in its own way. Version 1 stores no hashes, and leaves them to the game.
    version = versions.pop() if len(versions) == 1 else COMPACT
    return write_locres(Locres(version, list(namespaces.values()))), conflicts
