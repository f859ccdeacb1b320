import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pakfs.mount import mount_points
from tests.helpers.mounts import processes_with, wait_until
from tests.helpers.needs import fusermount, need_fuse

_STUB = """#!{python} -IS
import json, sys
with open({log!r}, "a") as log:
    print(json.dumps(sys.argv[1:]), file=log)
sys.exit({code})
"""


class Desktop:
    """A runtime directory, and stubs that stand in for the file manager and for notifications."""

    def __init__(self, folder):
        self.folder = folder
        self.runtime = folder / "run time"
        self.programs = folder / "bin"
        self.runtime.mkdir(mode=0o700)
        self.programs.mkdir()
        for name in ("xdg-open", "notify-send", "gdbus", "kdialog"):
            self.stub(name)

    def stub(self, name, code=0):
        program = self.programs / name
        program.write_text(_STUB.format(python=sys.executable, log=f"{program}.log", code=code))
        program.chmod(0o755)

    def calls(self, name):
        log = self.programs / f"{name}.log"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def mounts(self):
        return sorted(
            Path(path) for path in mount_points.mounts() if mount_points.is_within(path, str(self.folder))
        )

    def close(self):
        for path in self.mounts():
            subprocess.run([fusermount(), "-u", "-z", path], capture_output=True, timeout=30)
            if not wait_until(lambda path=path: not processes_with(path), seconds=2):
                for pid in processes_with(path):
                    os.kill(pid, signal.SIGKILL)


@pytest.fixture
def desktop(tmp_path_factory, monkeypatch):
    need_fuse()
    desktop = Desktop(tmp_path_factory.mktemp("desktop"))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(desktop.runtime))
    monkeypatch.setenv("PATH", f"{desktop.programs}:/usr/bin:/bin")
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    yield desktop
    desktop.close()
