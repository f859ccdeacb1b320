"""The sidecar: a file that `extract` leaves in its folder, from which a build restores the origin."""

import json
import os
import re
import stat
from collections.abc import Iterable
from dataclasses import asdict

from pakfs.support.errors import CorruptError, UsageError, check_format_version
from pakfs.support.limits import MAX_PATH_BYTES
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.names import METADATA

SIDECAR_NAME = ".pakfs.json"
FOREIGN_SIDECAR_NAME = ".unrealpak.json"
NOTES = (METADATA, SIDECAR_NAME, FOREIGN_SIDECAR_NAME)  # what packing tools keep at the top of a folder
_FORMAT_VERSION = 1
_LARGEST = 64 << 10
_VERSION_LABEL = re.compile(r"([0-9]{1,4})([A-Z]?)")


def encode_sidecar(origin: Origin, indent: int | None = 2) -> bytes:
    return json.dumps({"format_version": _FORMAT_VERSION, **asdict(origin)}, indent=indent).encode() + b"\n"


def join_origins(earlier: Origin, later: Origin, directory: str) -> Origin:
    """Return what holds for a folder after a second extraction into it."""
    same_point = earlier.mount_point == later.mount_point
    if earlier.relative != later.relative or (earlier.relative and not same_point):
        how = f"with --relative, from {earlier.mount_point}" if earlier.relative else "without --relative"
        raise UsageError(
            f"{directory}: its files were extracted {how}, so these paths would not fit;"
            f" use another folder, or remove its {SIDECAR_NAME}"
        )
    version = newest_version([earlier.version, later.version])
    return Origin(earlier.mount_point if same_point else None, earlier.relative, version)


def newest_version(labels: Iterable[str | None]) -> str | None:
    matches = [match for label in labels if (match := _VERSION_LABEL.fullmatch(label or ""))]
    return max(matches, key=lambda match: (int(match[1]), match[2]))[0] if matches else None


def read_sidecar(directory: str | os.PathLike[str]) -> Origin | None:
    """Return a folder's sidecar. A link, or anything else that is not a plain file, is not one."""
    path = os.path.join(directory, SIDECAR_NAME)
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            return None
    except (FileNotFoundError, NotADirectoryError):
        return None
    with open(path, "rb") as file:
        return parse_sidecar(file.read(_LARGEST + 1), path)


def read_foreign_sidecar(directory: str) -> Origin | None:
    """Return what go-unrealpak noted in a folder."""
    path = os.path.join(directory, FOREIGN_SIDECAR_NAME)
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        try:
            mount_point = json.loads(file.read(_LARGEST))["mountPoint"]
        except (ValueError, KeyError, TypeError, RecursionError):
            mount_point = None
    if not isinstance(mount_point, str):
        raise CorruptError(f'{path}: it is not of the form {{"mountPoint": "..."}}; mend or remove this file')
    return Origin(mount_point, True, None)


def parse_sidecar(data: bytes, name: str) -> Origin:
    def damaged(cause: str) -> CorruptError:
        return CorruptError(f"{name}: {cause}; mend or remove this file")

    if len(data) > _LARGEST:
        raise damaged(f"longer than the limit of {_LARGEST} bytes")
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError):
        raise damaged("not valid JSON") from None
    number = fields.get("format_version") if isinstance(fields, dict) else None
    if type(number) is not int or number < 1:
        raise damaged("it has no format_version, so pakfs did not write it")
    check_format_version(name, number, _FORMAT_VERSION)
    point, relative, version = fields.get("mount_point"), fields.get("relative"), fields.get("version")
    if point is not None and not (isinstance(point, str) and len(point) <= MAX_PATH_BYTES):
        raise damaged("its mount_point is not a path")
    if not isinstance(relative, bool):
        raise damaged("its relative is not true or false")
    if version is not None and not (isinstance(version, str) and _VERSION_LABEL.fullmatch(version)):
        raise damaged('its version is not a pak version such as "11" or "8B"')
    return Origin(point, relative, version)
