"""Files of JSON records, one a line, as git and editors leave them. Each starts with its format's version."""

import json
import os
import stat
from collections.abc import Callable
from typing import Any

from pakfs.support.errors import CorruptError, check_format_version
from pakfs.support.text import decode_text

FORMAT_VERSION = 2
_CONFLICT_MARKERS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")

JsonRecord = dict[str, Any]


def read(file: str, take: Callable[[JsonRecord], object]) -> bool:
    """Pass each record to `take`, which raises TypeError for a malformed one. Tell whether there was any.

    Both sides of a merge conflict count.
    """
    has_records = False
    lines = decode_text(read_plain_file(file) or b"", "replace").split("\n")
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith(_CONFLICT_MARKERS):
            continue
        try:
            record = json.loads(line)
            if not has_records or "format_version" in record:
                check_format_version(file, field(record, "format_version", int), FORMAT_VERSION)
            take(record)
        except (ValueError, TypeError, AttributeError, RecursionError):
            if number < len(lines):  # or else a crash cut the last record short
                cure = "remove that line or the file; the edits themselves are not in it"
                raise CorruptError(f"{file}: line {number} is damaged; {cure}") from None
        else:
            has_records = True
    return has_records


def read_plain_file(file: str) -> bytes | None:
    try:
        if not stat.S_ISREG(os.lstat(file).st_mode):
            raise CorruptError(f"{file}: it is not a plain file; remove it")
        with open(file, "rb") as data:
            return data.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def field(record: JsonRecord, name: str, *kinds: type) -> Any:
    if type(record.get(name)) not in kinds:
        raise TypeError(name)
    return record.get(name)


def texts(record: JsonRecord, name: str) -> list[str]:
    items: list[str] = field(record, name, list)
    if not all(isinstance(text, str) for text in items):
        raise TypeError(name)
    return items


def encode(*records: JsonRecord) -> bytes:
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)


def append(file: str, records: list[JsonRecord], dir_fd: int | None = None, **header: object) -> None:
    """Add whole records or none. A new file gets the version and `header` first."""

    def opener(path: str, flags: int) -> int:
        return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o644, dir_fd=dir_fd)

    with open(file, "a+b", buffering=0, opener=opener) as out:
        end = out.seek(0, os.SEEK_END)
        out.seek(max(end - 1, 0))
        data = encode(*records)
        if end and out.read(1) != b"\n":
            out.seek(0)
            last = out.readall().rpartition(b"\n")[2]
            try:
                json.loads(last)
                data = b"\n" + data
            except ValueError:
                end = out.truncate(end - len(last))
        if not end:
            data = encode({"format_version": FORMAT_VERSION, **header}) + data
        try:
            while data:
                data = data[out.write(data) :]
        except OSError:
            out.truncate(end)
            raise
