"""The user's MIME types for paks and containers, and the desktop entry that opens them."""

import contextlib
import errno
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pakfs.support.errors import UsageError, log

_TYPES_FILE = "mime/packages/pakfs.xml"
_ENTRY_FILE = "applications/pakfs.desktop"

# The system gives *.pak to Quake's application/x-pak. A glob of the same weight leaves it the files with
# its magic. An Unreal pak has none at its start, so a desktop may pick either type: the entry takes both.
_TYPES = """\
<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-unreal-pak">
    <comment>Unreal Engine pak</comment>
    <generic-icon name="package-x-generic"/>
    <glob pattern="*.pak"/>
  </mime-type>
  <mime-type type="application/x-unreal-iostore">
    <comment>Unreal Engine IoStore container</comment>
    <generic-icon name="package-x-generic"/>
    <glob pattern="*.utoc"/>
    <magic><match type="string" offset="0" value="-==--==--==--==-"/></magic>
  </mime-type>
</mime-info>
"""
_ENTRY = """\
[Desktop Entry]
Type=Application
Name=pakfs
Comment=Open an Unreal Engine archive as a folder
Icon=package-x-generic
TryExec={program}
Exec={command} desktop open %f
MimeType=application/x-unreal-pak;application/x-unreal-iostore;application/x-pak;
NoDisplay=true
Terminal=false
StartupNotify=false
"""
_STRING_ESCAPES = str.maketrans({"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"})


def install(pakfs: Sequence[str]) -> list[Path]:
    """Register `pakfs`, a command whose program is an absolute path. Return the files written."""
    files = {_data_home() / _TYPES_FILE: _TYPES.encode(), _data_home() / _ENTRY_FILE: _entry(pakfs)}
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    _update_databases()
    return list(files)


def uninstall() -> list[Path]:
    """Remove the entry and the MIME types, and return the files removed."""
    removed = []
    for path in (_data_home() / _TYPES_FILE, _data_home() / _ENTRY_FILE):
        with contextlib.suppress(FileNotFoundError):
            path.unlink()
            removed.append(path)
    if removed:
        _update_databases()
    return removed


def _data_home() -> Path:
    chosen = Path(os.environ.get("XDG_DATA_HOME", ""))
    if not chosen.is_absolute():
        chosen = Path(os.path.expanduser("~/.local/share"))
    if not chosen.is_absolute():
        raise OSError(errno.ENOENT, "this user has no home folder; set HOME or XDG_DATA_HOME")
    return chosen


def _entry(pakfs: Sequence[str]) -> bytes:
    program = pakfs[0]
    if "=" in program or "%" in program:  # Exec takes these in an argument, but not in its program
        pakfs = ["/bin/sh", "-c", 'exec "$0" "$@"', *pakfs]
    command = " ".join(map(_quoted, pakfs))
    text = _ENTRY.format(
        program=program.translate(_STRING_ESCAPES), command=command.translate(_STRING_ESCAPES)
    )
    try:
        return os.fsencode(text).decode().encode()  # the bytes on disk count, whatever the locale
    except UnicodeError:
        raise UsageError(f"{program}: a desktop entry needs a UTF-8 path; install pakfs elsewhere") from None


def _quoted(argument: str) -> str:
    if re.fullmatch(r"[\w/.+-]+", argument):
        return argument
    return '"' + re.sub(r'(["`$\\])', r"\\\1", argument).replace("%", "%%") + '"'


def _update_databases() -> None:
    for program, package, folder in (
        ("update-mime-database", "shared-mime-info", _data_home() / "mime"),
        ("update-desktop-database", "desktop-file-utils", _data_home() / "applications"),
    ):
        if not shutil.which(program):
            log.warning("%s was not found; install %s and run this again", program, package)
        elif folder.is_dir():
            done = subprocess.run([program, folder], capture_output=True, check=False)
            if done.returncode:
                said = " ".join(done.stderr.decode(errors="replace").split())
                raise OSError(f"{folder}: {program} failed: {said}")
