"""A full disk, Ctrl-C, and archives that change under a mount: a clear error, and nothing half done."""

import errno
import os
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from soaking.harness import MIB, counter, expect, mounts, session_members, small_disk
from tests.helpers.cli import PAKFS, run
from tests.helpers.makepak import Repeated, make_pak
from tests.helpers.mounts import wait_until
from tests.helpers.samples import compressible, noise
from tests.helpers.trees import read_tree, write_tree

_DISK = MIB
_TOO_MUCH = {"a.txt": b"fits", "b.bin": noise(2 * _DISK)}
_OLD_PAK = {"out.pak": b"the last good build"}
_UNDER_WAY = 4 * MIB


def full_disk_in_extract(folder: Path) -> str:
    pak = make_pak(folder / "a.pak", _TOO_MUCH, method="Zlib")
    with small_disk(folder, _DISK) as disk:
        said = _refused_for_space("extract", pak, disk)
        expect(_extracted(disk) == {"a.txt": b"fits"}, "a part of a file was left")
    return said


def full_disk_in_build(folder: Path) -> str:
    source = write_tree(folder / "mod", _TOO_MUCH)
    with small_disk(folder, _DISK) as disk:
        write_tree(disk, _OLD_PAK)
        said = _refused_for_space("build", source, disk / "out.pak", "--force")
        expect(read_tree(disk) == _OLD_PAK, "the old pak was lost, or a part of the new one was left")
    return said


def full_disk_in_overlay(libfuse: int, folder: Path) -> str:
    pak = make_pak(folder / "a.pak", _TOO_MUCH, method="Zlib")
    with small_disk(folder, _DISK) as disk, mounts(folder) as mount:
        path = mount(pak, "--overlay", disk / "mod", libfuse=libfuse)

        def edit() -> None:
            with open(path / "b.bin", "r+b") as file:
                file.write(b"edit")

        expect(_errno_of(edit) == errno.ENOSPC, "editing a file that does not fit gave no ENOSPC")
        expect(read_tree(path) == _TOO_MUCH, "the failed edit changed a file")
        (path / "a.txt").write_bytes(b"still room")
        expect((disk / "mod/a.txt").read_bytes() == b"still room", "the next edit was lost")
    return "ENOSPC; the file is intact, and the next edit works"


def interrupted_extract(folder: Path) -> str:
    files = {"a.txt": b"done", "b.bin": Repeated(bytes(MIB), 4096)}
    pak = make_pak(folder / "a.pak", files, method="Zlib", block_size=MIB)
    figures = _interrupt("extract", pak, folder / "out")
    expect(_extracted(folder / "out") in ({}, {"a.txt": b"done"}), "a part of a file was left")
    return figures


def interrupted_build(folder: Path) -> str:
    source = write_tree(folder / "mod", {"b.bin": compressible(8 * _UNDER_WAY)})
    os.truncate(source / "b.bin", 16 << 30)
    out = write_tree(folder / "out", _OLD_PAK)
    figures = _interrupt("build", source, out / "out.pak", "--force")
    expect(read_tree(out) == _OLD_PAK, "the old pak was lost, or a part of the new one was left")
    return figures


def changed_archives(libfuse: int, folder: Path) -> str:
    files = {name: compressible(MIB, name) for name in ("removed", "cut", "rewritten", "untouched")}
    paks = {name: make_pak(folder / f"paks/{name}.pak", {name: data}) for name, data in files.items()}
    with mounts(folder) as mount:
        path = mount(folder / "paks", libfuse=libfuse)
        os.unlink(paks["removed"])
        os.truncate(paks["cut"], MIB // 2)
        make_pak(paks["rewritten"].path, {"rewritten": noise(MIB)})
        for name in ("cut", "rewritten"):
            expect(_errno_of((path / name).read_bytes) == errno.EIO, f"the {name} archive gave no EIO")
            expect(f"{name}.pak was changed" in mount.log(path), f"the log does not name {name}.pak")
        for name in ("removed", "untouched"):
            expect((path / name).read_bytes() == files[name], f"the {name} archive gave wrong bytes")
        expect(sorted(os.listdir(path)) == sorted(files), "the listing changed")
        mount.unmount(path)
    return "a removed archive still reads; a cut or rewritten one gives EIO and a line in the log"


def _refused_for_space(*arguments: object) -> str:
    result = run(*arguments)
    errors = [line for line in result.err.splitlines() if line.startswith("error")]
    right = result.code == 7 and len(errors) == 1 and os.strerror(errno.ENOSPC) in errors[0]
    expect(right, f"exit code {result.code}: {result.err}")
    return f"exit code 7, {errors[0]}"


def _interrupt(*arguments: object) -> str:
    """Signal the whole group, as a terminal does, once the command is writing."""
    command = [*PAKFS, *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            writing = wait_until(
                lambda: any(counter(pid, "io", "wchar") > _UNDER_WAY for pid in session_members(process.pid)),
                seconds=30,
            )
            expect(writing, "the command never got under way")
            os.killpg(process.pid, signal.SIGINT)
            start = time.monotonic()
            expect(wait_until(lambda: not session_members(process.pid)), "a process went on after Ctrl-C")
            seconds = time.monotonic() - start
        finally:
            if session_members(process.pid):
                os.killpg(process.pid, signal.SIGKILL)
        said = process.communicate()[1]
    expect((process.returncode, said) == (130, ""), f"exit code {process.returncode}: {said}")
    return f"exit code 130 after {seconds:.2f} s, and no partial file"


def _extracted(folder: Path) -> dict[str, bytes]:
    return {path: data for path, data in read_tree(folder).items() if path != ".pakfs.json"}


def _errno_of(action: Callable[[], object]) -> int | None:
    try:
        action()
    except OSError as error:
        return error.errno
    return None
