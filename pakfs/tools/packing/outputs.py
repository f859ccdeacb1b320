"""The files that a build writes. They appear together or not at all."""

from collections.abc import Sequence
from contextlib import ExitStack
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
        """Its files in the order of their appearing: the pak last, as a game finds the others through it."""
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
