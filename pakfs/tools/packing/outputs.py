"""The files that a build writes. They appear together or not at all."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import NamedTuple

from pakfs.formats.pak.signature import sign_pak
from pakfs.formats.pak.writing.settings import Settings
from pakfs.formats.pak.writing.writer import PakWriter
from pakfs.formats.writer import NewFile, Totals
from pakfs.keys.signing import SigningKey
from pakfs.support.atomic import DryTarget, Target, commit
from pakfs.support.processes import Advance
from pakfs.support.storage import sibling_path
from pakfs.tools.packing.containers import NewContainer
from pakfs.unreal.paths import fold

_SUFFIXES = (".pak", ".utoc", ".ucas", ".sig")


@dataclass(frozen=True, slots=True)
class Output:
    """A pak, and what lies beside it under the same name."""

    path: str
    mount_point: str
    settings: Settings
    files: list[NewFile]  # sorted
    deleted: list[str]
    container: NewContainer | None = None
    signing_key: SigningKey | None = None

    def beside(self, suffix: str) -> str:
        return sibling_path(self.path, suffix)

    @property
    def paths(self) -> list[str]:
        """In the order in which they appear: the pak last, since a game finds the others through it."""
        suffixes = [".ucas", ".utoc"] * bool(self.container) + [".sig"] * bool(self.signing_key)
        return [*map(self.beside, suffixes), self.path]

    @property
    def size(self) -> int:
        chunks = self.container.chunks if self.container else ()
        return sum(content.size for _, content in self.files) + sum(chunk.content.size for chunk in chunks)


class Written(NamedTuple):
    output: Output
    pak: Totals
    container: Totals | None
    sizes: dict[str, int]  # of each file on disk, by path


def pak_path(output: str) -> str:
    return sibling_path(output, ".pak") if fold(output).endswith((".utoc", ".ucas")) else output


def files_named_like(output: str, is_chunked: bool, endings: str = "|_p") -> list[str]:
    """Return what earlier builds under this name may have left. `endings` may follow a chunk's name."""
    folder, name = os.path.split(output)
    if not is_chunked and not fold(name).endswith(_SUFFIXES):
        return [output]
    stem = re.escape(fold(os.path.splitext(name)[0]))
    stem = rf"pakchunk[0-9]+-{stem}(?:{endings})" if is_chunked else stem
    pattern = re.compile(rf"{stem}(?:{'|'.join(map(re.escape, _SUFFIXES))})")
    with suppress(OSError):
        names = sorted(os.listdir(folder or os.curdir))
        return [os.path.join(folder, one) for one in names if pattern.fullmatch(fold(one))]
    return [output]


def write_all(
    outputs: Sequence[Output], force: bool, advance: Advance, dry_run: bool = False
) -> list[Written]:
    kind = DryTarget if dry_run else Target
    with ExitStack() as stack:
        targets = {
            path: stack.enter_context(kind(path, force)) for output in outputs for path in output.paths
        }
        written = [_write(output, targets, advance) for output in outputs]
        if not dry_run:
            commit(*targets.values())
    return written


def _write(output: Output, targets: dict[str, Target], advance: Advance) -> Written:
    writer = PakWriter(targets[output.path], output.mount_point, output.settings)
    writer.add_files(output.files, advance)
    for path in output.deleted:
        writer.delete(path)
    pak, container = writer.finish(), None
    if output.signing_key:
        targets[output.beside(".sig")].write(sign_pak(targets[output.path], pak, output.signing_key))
    if output.container:
        container = output.container.write(
            targets[output.beside(".utoc")], targets[output.beside(".ucas")], advance
        )
    return Written(output, pak, container, {path: targets[path].position for path in reversed(output.paths)})
