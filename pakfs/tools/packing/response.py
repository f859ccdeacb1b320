"""UnrealPak's response file: on each line a source, its path in the game, and that line's switches."""

import fnmatch
import os
import posixpath
import re
import stat
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from pakfs.formats.content import Content, ExemptContent, FileContent
from pakfs.formats.pak.writing.settings import DEFAULT_MOUNT_POINT
from pakfs.sources.exclude import Excluder
from pakfs.support.errors import UsageError, log
from pakfs.support.long_paths import reachable
from pakfs.support.text import CONTROLS, decode_text, split_lines
from pakfs.tools.packing.mod_files import Input, ModFiles, Request
from pakfs.tree.origin import Origin
from pakfs.unreal.paths import fold

_SWITCHES = ("-compress", "-encrypt", "-delete")
_COMMENTS = ("#", ";")
_WORD = re.compile(r'"([^"]*)"|([^\s"]+)')
_FORM = '"SOURCE" "../../../<Project>/Content/..." -compress'


class _Line(NamedTuple):
    number: int
    source: str
    destination: str
    switches: frozenset[str]


def is_response_file(path: str) -> bool:
    return fold(path).endswith(".txt")


def read_response_file(input: Input, excluder: Excluder) -> ModFiles:
    """Return the listed files, with paths that are relative to the folder common to all."""
    request = input.request
    name, matches = request.input, excluder.by_user
    # A glob may spell a destination as the list does, or as every other command shows it.
    excluder.by_user = lambda path: matches(path) or matches(path.removeprefix(DEFAULT_MOUNT_POINT))
    files: dict[str, tuple[_Line, str, int]] = {}
    deleted: dict[str, _Line] = {}
    for line in _lines(name):
        if "-delete" in line.switches:
            if not excluder.by_user(line.destination):
                deleted.setdefault(line.destination, line)
            continue
        sources = list(_sources(name, line, excluder))
        if not sources and "*" in line.source and not request.exclude:
            log.warning("%s: line %d: %s matches no file", name, line.number, line.source)
        for path, file, size in sources:
            other, other_file, _ = files.setdefault(path, (line, file, size))
            if other_file != file and not os.path.samefile(other_file, file):
                raise _fault(name, line.number, f"{path} has another source in line {other.number}; keep one")
            files[path] = other._replace(switches=other.switches | line.switches), file, size
    added = {fold(path): line for path, (line, _, _) in files.items()}
    for path, line in deleted.items():
        if adder := added.get(fold(path)):
            raise _fault(name, line.number, f"it deletes {path}, which line {adder.number} packs; keep one")
    mount_point = _common_folder([*files, *deleted])
    switches = frozenset(switch for line, _, _ in files.values() for switch in line.switches)
    input = replace(input, origin=Origin(mount_point, relative=True), switches=switches)
    contents = {
        path: _switched(FileContent(file, size), line.switches, request)
        for path, (line, file, size) in files.items()
    }
    return ModFiles(input, contents, list(deleted)).moved(len(mount_point), "")


def _switched(content: Content, switches: frozenset[str], request: Request) -> Content:
    """Apply a line's switches. As with UnrealPak, an option of the command holds for every line."""
    compress = "-compress" in switches or request.compression is not None or request.level is not None
    encrypt = (
        "-encrypt" in switches or request.encrypt in ("data", "all") or request.settings_from is not None
    )
    if compress and encrypt:
        return content
    return ExemptContent(content, may_compress=compress, may_encrypt=encrypt)


def _lines(name: str) -> Iterator[_Line]:
    with open(name, "rb") as file:
        data = file.read()
    try:
        text = decode_text(data)
    except UnicodeDecodeError as error:
        number = data.count(b"\n", 0, error.start) + 1
        raise _fault(name, number, "it is not UTF-8 or UTF-16 text; save the file as UTF-8") from None
    for number, line in enumerate(split_lines(text), 1):
        if CONTROLS.search(line):
            raise _fault(
                name, number, "it is not text; INPUT must be a folder, an archive or a response file"
            )
        if line and not line.startswith(_COMMENTS):
            yield _parse(name, number, line)


def _parse(name: str, number: int, line: str) -> _Line:
    if line.count('"') % 2 or re.search("(?:^|\\s)[\u201c\u201d\u201e]", _WORD.sub(r"\2", line)):
        raise _fault(name, number, 'a quote is not closed, or is curly; put each path between two plain "')
    words = [match[1] if match[2] is None else match[2] for match in _WORD.finditer(line)]
    switches = frozenset(fold(word) for word in words if word.startswith("-"))
    if unknown := [word for word in words if word.startswith("-") and fold(word) not in _SWITCHES]:
        raise _fault(name, number, f"unknown switch {unknown[0]}; pakfs knows {', '.join(_SWITCHES)}")
    paths = [word.replace("\\", "/") for word in words if not word.startswith("-")]
    if "-delete" in switches and 1 <= len(paths) <= 2:  # the source plays no part
        if "*" in paths[-1] or paths[-1].endswith("/") or not paths[-1]:
            raise _fault(name, number, "-delete takes one file; give each its own line")
        return _Line(number, "", _tidy(paths[-1]), switches)
    if len(paths) != 2 or not all(paths):
        cause = f"expected a source and a destination, and found {len(list(filter(None, paths)))} paths"
        raise _fault(name, number, f"{cause}; write {_FORM}")
    return _Line(number, paths[0], _tidy(paths[1]), switches)


def _tidy(path: str) -> str:
    """Remove the doubled slashes and `./` that scripts leave when they join paths."""
    return posixpath.normpath(path) + "/" * path.endswith("/")


def _sources(name: str, line: _Line, excluder: Excluder) -> Iterator[tuple[str, str, int]]:
    """Yield the path in the game, the place on disk and the size of each file that a line names."""
    source, pattern = line.source, "*"
    if has_pattern := "*" in posixpath.basename(source):
        source, pattern = posixpath.split(source)
    beside = os.path.join(os.path.dirname(name), source) or os.curdir
    source = source if not os.path.exists(beside) and os.path.exists(source) else beside
    try:
        status = os.stat(source := reachable(source))
    except OSError as error:
        raise OSError(error.errno, f"line {line.number}: {line.source}: {error.strerror}", name) from None
    folder, last = posixpath.split(line.destination)
    names_file = bool(last) and "*" not in last
    if stat.S_ISDIR(status.st_mode):
        folder = line.destination if names_file else folder
        for inner, file, status in excluder.list_folder(source, folder):
            if pattern == "*.*" or fnmatch.fnmatchcase(fold(posixpath.basename(inner)), fold(pattern)):
                yield inner.replace("//", "/"), file, status.st_size
    elif stat.S_ISREG(status.st_mode) and not has_pattern:
        path = line.destination if names_file else posixpath.join(folder, os.path.basename(source))
        if not excluder.by_user(path) and not excluder.is_output(path, source, status):
            yield path, source, status.st_size
    else:
        raise _fault(name, line.number, f"{line.source} is neither a plain file nor a folder")


def _common_folder(paths: list[str]) -> str:
    if not paths:
        return DEFAULT_MOUNT_POINT
    levels = zip(*(path.split("/")[:-1] for path in (min(paths), max(paths))), strict=False)
    return "".join(f"{first}/" for first, _ in takewhile(lambda pair: pair[0] == pair[1], levels))


def _fault(name: str, number: int, cause: str) -> UsageError:
    return UsageError(f"{name}: line {number}: {cause}")
