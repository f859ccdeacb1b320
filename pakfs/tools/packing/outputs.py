"""The files that a build writes. They appear together or not at all."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, NamedTuple, cast

from pakfs.formats.content import PIECE_SIZE
from pakfs.formats.pak.signature import sign_pak
from pakfs.formats.pak.writing.settings import Settings
from pakfs.formats.pak.writing.writer import PakWriter
from pakfs.formats.writer import NewFile, Totals
from pakfs.keys.signing import SigningKey
from pakfs.support.atomic import DryTarget, Target
from pakfs.support.processes import Advance
from pakfs.support.storage import sibling_path
from pakfs.tools.packing.containers import NewContainer
from pakfs.tools.packing.mod_files import Request
from pakfs.tools.packing.names import names_zip
from pakfs.tree.base import FILE_MODE

_UNIX = 3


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
    sizes: dict[str, int]  # of each of its files on disk, or of the zip that holds them, by path


def files_of(outputs: Sequence[Output], name: str) -> list[str]:
    """Return the files that will appear on disk, given the OUTPUT that the user named."""
    return [name] if outputs and names_zip(name) else [path for output in outputs for path in output.paths]


@contextmanager
def written_aside(
    outputs: Sequence[Output], request: Request, advance: Advance
) -> Iterator[tuple[list[Written], list[Target]]]:
    """Write the outputs, and give the targets to commit. What is not committed is discarded."""
    kind, name = DryTarget if request.dry_run else Target, request.output
    with ExitStack() as stack:
        on_disk = {path: stack.enter_context(kind(path, request.force)) for path in files_of(outputs, name)}
        if not names_zip(name):
            yield [_write(output, on_disk, advance) for output in outputs], list(on_disk.values())
            return
        # A member is written whole before it is copied, as a pak's writer goes back in its file.
        folder = tempfile.gettempdir() if request.dry_run else os.path.dirname(name)
        members = {
            path: stack.enter_context(Target(os.path.join(folder, os.path.basename(path)), force=True))
            for output in outputs
            for path in output.paths
        }
        written = [_write(output, members, advance) for output in outputs]
        _write_zip(on_disk[name], members.values())
        sizes = {name: on_disk[name].position}
        yield [result._replace(sizes=sizes) for result in written], [on_disk[name]]


def _write_zip(target: Target, members: Iterable[Target]) -> None:
    import zipfile

    with zipfile.ZipFile(cast(IO[bytes], target), "w") as zip:
        for member in sorted(members, key=lambda member: member.path):
            info = zipfile.ZipInfo(os.path.basename(member.path))  # of 1980, so equal builds give equal zips
            info.compress_type, info.file_size = zipfile.ZIP_DEFLATED, member.position
            info.create_system, info.external_attr = _UNIX, FILE_MODE << 16
            size = member.position
            member.seek(0)
            with zip.open(info, "w") as file:
                for start in range(0, size, PIECE_SIZE):
                    file.write(member.read(min(PIECE_SIZE, size - start)))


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
