"""What a click in a file manager does: mount the archive, show the folder, or notify of a failure."""

import contextlib
import errno
import fcntl
import hashlib
import html
import os
import re
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pakfs.mount import mount_points
from pakfs.mount.unmount import is_stale, unmount
from pakfs.sources.discovery import discover
from pakfs.support.storage import sibling_path

_LONGEST_STEM = 50  # characters, of up to four bytes each
_OPENERS = (["xdg-open"], ["gio", "open"])
_OPENER_SECONDS = 3
_SECONDS = 5
_SERVICE = "org.freedesktop.Notifications"


class Attempt(NamedTuple):
    directory: str
    code: int  # of `pakfs mount`
    messages: list[str]  # its warnings and errors


def mount(source: str, pakfs: Sequence[str]) -> Attempt:
    """See that `source` is mounted as it is now, with the command `pakfs` if it is not yet."""
    folder, name = os.path.split(os.path.abspath(source))
    source = os.path.join(os.path.realpath(folder), name)
    # The folder's name says which file it shows and in which state, so nothing has to be remembered.
    stem = re.sub(r"[\x00-\x1f\x7f]", "_", os.path.splitext(name)[0])[:_LONGEST_STEM]
    state = _digest(_state(source))
    home = _mounts_home()
    any_state = os.path.join(home, f"{stem}-{_digest(source)}-")
    directory = any_state + state
    with _locked(home):  # a double click can start two of us
        ours = [path for path, kind in mount_points.mounts().items() if kind == mount_points.TYPE]
        for path in ours:
            if path.startswith(any_state) and (path != directory or is_stale(path)):
                unmount(path, lazy=True)
        if mount_points.mounts().get(directory) == mount_points.TYPE:
            return Attempt(directory, 0, [])
        done = subprocess.run(
            [*pakfs, "mount", "--view", "all", source, directory],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    lines = done.stderr.decode(errors="replace").splitlines()
    return Attempt(directory, done.returncode, [re.sub("^(error|warning): ", "", line) for line in lines])


def show(directory: str) -> None:
    """Open the user's file manager on a folder."""
    for opener in _OPENERS:
        if shutil.which(opener[0]) and _starts([*opener, directory]):
            return
    raise OSError(errno.ENOPKG, "mounted, but xdg-open started no file manager; open this folder", directory)


def _starts(command: list[str]) -> bool:
    null = subprocess.DEVNULL
    process = subprocess.Popen(command, stdin=null, stdout=null, stderr=null, start_new_session=True)
    try:
        return process.wait(_OPENER_SECONDS) == 0
    except subprocess.TimeoutExpired:
        return True  # on some desktops it returns only when the window closes


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:8]


def _state(source: str) -> list[tuple[int, int, int]]:
    archives = [archive.path for archive in discover([source], lambda _: None)]
    payloads = [sibling_path(path, ".ucas") for path in archives]
    statuses = map(os.stat, filter(os.path.exists, archives + payloads))
    return [(status.st_ino, status.st_size, status.st_mtime_ns) for status in statuses]


def _mounts_home() -> str:
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    # After `su`, the variable can still name the other user's folder.
    if os.path.isabs(runtime) and os.path.isdir(runtime) and os.stat(runtime).st_uid == os.getuid():
        home = os.path.join(os.path.realpath(runtime), "pakfs")
    else:
        home = os.path.join(os.path.realpath(tempfile.gettempdir()), f"pakfs-{os.getuid()}")
    with contextlib.suppress(FileExistsError):
        os.mkdir(home, 0o700)
    status = os.lstat(home)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o022:
        cause = "not a folder that only you can write to; remove it, or set XDG_RUNTIME_DIR"
        raise PermissionError(errno.EACCES, cause, home)
    return home


@contextlib.contextmanager
def _locked(folder: str) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def notify(title: str, text: str, icon: str) -> None:
    markup = html.escape(text, quote=False)  # names come from strangers, and a body may hold links
    commands = (
        # notify-send reads backslash escapes in the body.
        ["notify-send", "--app-name=pakfs", f"--icon={icon}", "--", title, markup.replace("\\", "\\\\")],
        [
            *("gdbus", "call", "--session", f"--dest={_SERVICE}", f"--method={_SERVICE}.Notify"),
            *("--object-path=/org/freedesktop/Notifications", "--", "pakfs", "0"),
            *(*map(_variant, (icon, title, markup)), "[]", "{}", "-1"),
        ],
        ["kdialog", f"--title={title}", f"--icon={icon}", f"--passivepopup={markup}"],
    )
    null = subprocess.DEVNULL
    for command in commands:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            subprocess.run(command, stdin=null, stdout=null, stderr=null, timeout=_SECONDS, check=True)
            return


def _variant(text: str) -> str:
    """Return a string in the notation of GVariant."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
