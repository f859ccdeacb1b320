"""What the PO and CSV forms of a translation share: their entries, and how they name the game's texts."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from pakfs.assets.translations.locres import Locres, Namespace

_FIRST_COMMA = re.compile(r"(?<!\\),")


class Message(NamedTuple):
    """One entry of a PO file, or one row of a CSV file."""

    line: int
    name: str  # the msgctxt or the key
    source: str
    translation: str
    is_fuzzy: bool = False
    has_references: bool = False  # `#:` lines, as in a file for translators and in no view
    source_hash: int | None = None  # from `pakfs texts`, for a text that no `.locres` has
    target: str = ""  # from `pakfs texts`: the folder of the target that has the text

    @property
    def text(self) -> str:
        """What the game is to show."""
        return self.translation or self.source


class Form(NamedTuple):
    """One kind of view of a `.locres`."""

    suffix: str
    has_slashes: bool  # its names are `namespace/key`, and not `namespace,key`
    render: Callable[[Mapping[str, str]], Iterator[bytes]]  # in pieces
    # Takes a file, the texts that its view showed, and a list for warnings. Raises EditError at its end.
    parse: Callable[[bytes, Mapping[str, str], list[str]], Iterator[Message]]


def context_of(namespace: str, key: str) -> str:
    """Return `namespace,key`, the msgctxt that the Unreal editor exports."""
    return namespace.replace(",", "\\,") + "," + key.replace(",", "\\,")


def split_name(name: str, has_slashes: bool) -> tuple[str, str] | None:
    """Return the namespace and the key in a name. One with no comma may have a slash in a PO too."""
    parts = [name] if has_slashes else _FIRST_COMMA.split(name, 1)
    if len(parts) == 2:
        return parts[0].replace("\\,", ","), parts[1].replace("\\,", ",")
    namespace, slash, key = name.rpartition("/")
    return (namespace, key) if slash else None


def _prefix(space: Namespace, has_slashes: bool) -> str:
    return space.name + "/" if has_slashes else context_of(space.name, "")


def named_entries(locres: Locres, has_slashes: bool = False) -> Iterator[tuple[str, Namespace, int]]:
    """Yield each entry's name, its namespace and its position there. `,2` marks a name's first repeat."""
    seen: set[str] = set()
    repeats: Counter[str] = Counter()
    for space in locres.namespaces:
        prefix = _prefix(space, has_slashes)
        for position, entry in enumerate(space.entries):
            name = first = prefix + (entry.key if has_slashes else entry.key.replace(",", "\\,"))
            while name in seen:
                repeats[first] += 1
                name = f"{first},{repeats[first] + 1}"
            seen.add(name)
            yield name, space, position


def texts_of(locres: Locres, has_slashes: bool = False) -> dict[str, str]:
    """Return the texts by name, in the file's order."""
    texts: dict[str, str] = {}
    for space in locres.namespaces:
        prefix = _prefix(space, has_slashes)
        texts |= {prefix + entry.key: entry.text for entry in space.entries if "," not in entry.key}
    if len(texts) == sum(len(space.entries) for space in locres.namespaces):
        return texts  # as in most files, no key is repeated or has a comma
    return {name: space.entries[at].text for name, space, at in named_entries(locres, has_slashes)}
