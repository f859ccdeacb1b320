"""The files that make up a package, by their names."""

import re

from pakfs.unreal.paths import fold

MAGIC = b"\xc1\x83\x2a\x9e"  # starts a legacy package
HEADER_SUFFIXES = (".uasset", ".umap")
BULK_SUFFIXES = (".ubulk", ".uptnl", ".m.ubulk")
LOCALIZED_NAME = re.compile(r"(/[^/]+)/L10N/([^/]+)(/.+)", re.IGNORECASE | re.ASCII)
_PART = re.compile(r"\.(?:uasset|umap|uexp|uptnl|(?:m\.|[0-9]{3}\.)?ubulk)$")


def is_package(path: str) -> bool:
    """Tell whether a path is that of a package's header."""
    return fold(path).endswith(HEADER_SUFFIXES)


def split_part(path: str) -> tuple[str, str]:
    """Return a path's stem and its lower-case suffix, such as `.m.ubulk`; no suffix outside a package."""
    match = _PART.search(fold(path))
    return (path[: match.start()], match[0]) if match else (path, "")


def package_name(path: str) -> str | None:
    """Return the name, such as `/Game/A/B`, of the package that a file belongs to; None outside `Content`.

    A plugin is taken to be named like its folder, which most are.
    """
    stem, suffix = split_part(path)
    folders = [name for name in stem.replace("\\", "/").split("/") if name not in ("", "..")]
    folded = [fold(name) for name in folders]
    if not suffix or "content" not in folded[1:-1]:
        return None
    content = folded.index("content", 1)
    root = folders[content - 1]
    if content == 1:
        root = "Engine" if folded[0] == "engine" else "Game"
    return "/".join(["", root, *folders[content + 1 :]])


def unlocalized_name(name: str) -> str:
    """Return the name of the package that one under `L10N/` stands in for; of any other, its own."""
    match = LOCALIZED_NAME.fullmatch(name)
    return match[1] + match[3] if match else name


def name_fits_path(name: str, path: str) -> bool:
    """Tell whether a package of this name belongs at this path. A plugin may differ from its folder."""
    expected = package_name(path)
    if expected is None:
        return fold(name).endswith("/" + fold(split_part(path)[0].rpartition("/")[2]))
    root, _, rest = fold(name)[1:].partition("/")
    expected_root, _, expected_rest = fold(expected)[1:].partition("/")
    both_plugins = not {root, expected_root} & {"game", "engine"}
    return name.startswith("/") and rest == expected_rest and (root == expected_root or both_plugins)
