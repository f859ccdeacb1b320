"""The names of a build's outputs, and of what earlier builds left beside them."""

import os
import re
from collections.abc import Collection
from contextlib import suppress

from pakfs.support.errors import log
from pakfs.support.storage import sibling_path
from pakfs.tree.merged.layers import patch_bonus
from pakfs.unreal.paths import fold

_SUFFIXES = (".pak", ".utoc", ".ucas", ".sig")


def names_container(output: str) -> bool:
    return fold(output).endswith((".utoc", ".ucas"))


def pak_path(output: str) -> str:
    return sibling_path(output, ".pak") if names_container(output) else output


def pak_chunk_path(output: str, number: int, is_update: bool) -> str:
    folder, name = os.path.split(output)
    stem, suffix = os.path.splitext(name)
    ending = "_P" if is_update and not patch_bonus(name) else ""
    return os.path.join(folder, f"pakchunk{number}-{stem}{ending}{suffix}")


def files_named_like(output: str, is_chunked: bool = False, endings: str = "|_p") -> list[str]:
    """Return the files that earlier builds left under this name. `endings` may follow a pak chunk's name."""
    folder, name = os.path.split(output)
    if is_chunked or fold(name).endswith(_SUFFIXES):
        stem = re.escape(fold(os.path.splitext(name)[0]))
        stem = rf"pakchunk[0-9]+-{stem}(?:{endings})" if is_chunked else stem
        pattern = re.compile(rf"{stem}(?:{'|'.join(map(re.escape, _SUFFIXES))})")
        with suppress(OSError):
            names = sorted(os.listdir(folder or os.curdir))
            return [os.path.join(folder, name) for name in names if pattern.fullmatch(fold(name))]
    return [output] if os.path.exists(output) else []


def left_beside(existing: list[str], written: Collection[str]) -> list[str]:
    """Return the files that a build does not replace."""
    new = {fold(os.path.basename(path)) for path in written}
    return [path for path in existing if fold(os.path.basename(path)) not in new]


def warn_of_leftovers(paths: list[str]) -> None:
    if paths:
        cause = "not written by this build, but a game would take it for a part of it"
        log.warning("%s: %s; if an earlier build left it, remove it", ", ".join(paths), cause)
