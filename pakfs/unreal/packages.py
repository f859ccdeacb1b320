"""The files that make up a package, by their names."""

import re

from pakfs.unreal.paths import fold

MAGIC = b"\xc1\x83\x2a\x9e"  # starts a legacy package
HEADER_SUFFIXES = (".uasset", ".umap")
_PART = re.compile(r"\.(?:uasset|umap|uexp|uptnl|(?:m\.|[0-9]{3}\.)?ubulk)$")


def is_package(path: str) -> bool:
    """Tell whether a path is that of a package's header."""
    return fold(path).endswith(HEADER_SUFFIXES)


def split_part(path: str) -> tuple[str, str]:
    """Return a path's stem and its lower-case suffix, such as `.m.ubulk`; empty if it is in no package."""
    match = _PART.search(fold(path))
    return (path[: match.start()], match[0]) if match else (path, "")
