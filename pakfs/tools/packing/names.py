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
_MADE_FOLDERS = ("~mods", "logicmods")


def names_container(output: str) -> bool:
    return fold(output).endswith((".utoc", ".ucas"))


def names_zip(output: str) -> bool:
    return fold(output).endswith(".zip")


def pak_path(output: str) -> str:
    """Return the path of the pak that OUTPUT stands for. In a zip it is as the other commands take it."""
    if names_zip(output):
        return os.path.join(output, os.path.basename(output)[: -len(".zip")] + ".pak")
    return sibling_path(output, ".pak") if names_container(output) else output


def missing_mod_folder(output: str) -> str | None:
    """Return OUTPUT's folder if the build is to make it: the first name that it lacks is a mod folder's."""
    first_missing, folder = "", os.path.dirname(os.path.abspath(output))
    existing = folder
    while not os.path.lexists(existing) and os.path.basename(existing):
        existing, first_missing = os.path.split(existing)
    return folder if fold(first_missing) in _MADE_FOLDERS else None


def pak_chunk_path(output: str, number: int, is_update: bool) -> str:
    folder, name = os.path.split(output)
    stem, suffix = os.path.splitext(name)
    ending = "_P" if is_update and not patch_bonus(name) else ""
    return os.path.join(folder, f"pakchunk{number}-{stem}{ending}{suffix}")


def files_named_like(output: str, is_chunked: bool = False, endings: str = "|_p") -> list[str]:
    """Return the files that earlier builds left under this name. `endings` may follow a pak chunk's name."""
    folder, name = os.path.split(output)
    if (is_chunked or fold(name).endswith(_SUFFIXES)) and not names_zip(name):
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


def warn_of_leftovers(existing: list[str], handled: Collection[str]) -> None:
    """Warn of the files under the outputs' name that a build has neither replaced nor removed."""
    if paths := left_beside(existing, handled):
        cause = "not written by this build, but a game would take it for a part of it"
        log.warning("%s: %s; if an earlier build left it, remove it", ", ".join(paths), cause)
