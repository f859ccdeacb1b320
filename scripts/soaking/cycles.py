"""Mount, use and unmount one folder again and again: no process, mount or folder may stay."""

from pathlib import Path

from soaking import archives
from soaking.harness import expect, is_alive, mounts, session_members
from tests.helpers.mounts import wait_until


def run(libfuse: int, count: int, folder: Path) -> str:
    known = archives.make(folder / "paks")
    # One file of each form, so that every kind of thread and worker has started.
    files = [min(files.items(), key=lambda file: len(file[1])) for files in known.forms.values()]
    path, ended = folder / "made/by/pakfs", 0
    for cycle in range(count):
        with mounts(folder) as mount:
            overlay = ["--overlay", folder / "overlay"] if cycle % 2 else []
            mount(*known.arguments, *overlay, libfuse=libfuse, at=path)
            for name, content in files:
                with open(path / name, "rb") as file:
                    expect(file.read(4096) == content[:4096], f"{name}: wrong bytes")
            if overlay:
                (path / "cycle.txt").write_text(str(cycle))
            processes = session_members(mount.pid(path))
            mount.unmount(path)
            gone = wait_until(lambda processes=processes: not any(map(is_alive, processes)))
            expect(gone, f"cycle {cycle} left a process")
        expect(not (folder / "made").exists(), f"cycle {cycle} left the mount's folder")
        ended += len(processes)
    return f"{count} mounts and {ended} processes came and went"
