"""The sidecar: a file that `extract` leaves in its folder, which tells a build where the files came from."""

import base64
import hashlib
import json
import os
import re
import stat
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

from pakfs.support.atomic import Buffer
from pakfs.support.errors import CorruptError, UsageError, check_format_version
from pakfs.support.limits import MAX_PATH_BYTES
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.names import METADATA

SIDECAR_NAME = ".pakfs.json"
FOREIGN_SIDECAR_NAME = ".unrealpak.json"
NOTES = (METADATA, SIDECAR_NAME, FOREIGN_SIDECAR_NAME)  # what packing tools keep at the top of a folder
Piece = TypeVar("Piece", bound=Buffer)
_FORMAT_VERSION = 1
_LARGEST = 256 << 20  # it has a line for each file
MOST_TEXT_BYTES = 32 << 20  # of all packed texts, as each extraction and build reads them
_LARGEST_TEXT = 1 << 30
_OPTIONAL: dict[str, type] = {
    "deleted": list,
    "kinds": list,
    "mappings": str,
    "engine": str,
    "digests": dict,
    "texts": dict,
    "sources": list,
    "mods": dict,
}
_VERSION_LABEL = re.compile(r"([0-9]{1,4})([A-Z]?)")


@dataclass(frozen=True, slots=True)
class Sidecar:
    """What `extract` notes of a folder; also the header of a snapshot. Empty fields are not written."""

    origin: Origin
    deleted: Sequence[str] | None = None  # the paths of delete records; a snapshot tells none from unknown
    kinds: Sequence[str] = ()  # of views, unless the files were taken as they are stored
    mappings: str | None = None
    engine: str | None = None
    # With views, the `digest_of` each file as it was extracted, so that a build can tell the edited ones.
    digests: Mapping[str, str] = field(default_factory=dict)
    # By digest, the `pack_text` of the JSON and PO views, so that an edit can be told from a game update.
    texts: Mapping[str, str] = field(default_factory=dict)
    sources: Sequence[str] = ()  # with views: absolute paths, so that `status` can try the edits
    mods: Mapping[str, str] = field(default_factory=dict)  # by path: the mod that a view was made from

    def encode(self, indent: int | None = 2) -> bytes:
        optional = {name: getattr(self, name) for name in _OPTIONAL if getattr(self, name)}
        if self.deleted is not None:
            optional["deleted"] = self.deleted
        fields = {"format_version": _FORMAT_VERSION, **asdict(self.origin), **optional}
        return json.dumps(fields, indent=indent).encode() + b"\n"


class Digest:
    """Computes a short hash of the pieces that pass through `watch`."""

    def __init__(self) -> None:
        self._hasher = hashlib.sha256()

    def watch(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            self._hasher.update(piece)
            yield piece

    def __str__(self) -> str:
        return self._hasher.hexdigest()[:16]


def digest_of(pieces: Iterable[Buffer]) -> str:
    digest = Digest()
    for _ in digest.watch(pieces):
        pass
    return str(digest)


def pack_text(text: bytes) -> str:
    return base64.b64encode(zlib.compress(text)).decode()


def unpack_text(texts: Mapping[str, str], digest: str | None) -> bytes | None:
    """Return the text that has this digest, or None if it was not kept or is damaged."""
    try:
        text = zlib.decompressobj().decompress(base64.b64decode(texts[digest or ""]), _LARGEST_TEXT)
    except (KeyError, ValueError, zlib.error):
        return None
    return text if digest_of([text]) == digest else None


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


def read_sidecar(directory: str | os.PathLike[str]) -> Sidecar | None:
    """Return a folder's sidecar. A link, or anything else that is not a plain file, is not one."""
    path = os.path.join(directory, SIDECAR_NAME)
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            return None
    except (FileNotFoundError, NotADirectoryError):
        return None
    with open(path, "rb") as file:
        return parse_sidecar(file.read(min(os.fstat(file.fileno()).st_size, _LARGEST + 1)), path)


def read_foreign_sidecar(directory: str) -> Origin | None:
    """Return what go-unrealpak noted in a folder."""
    path = os.path.join(directory, FOREIGN_SIDECAR_NAME)
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        try:
            mount_point = json.loads(file.read(MAX_PATH_BYTES * 16))["mountPoint"]
        except (ValueError, KeyError, TypeError, RecursionError):
            mount_point = None
    if not isinstance(mount_point, str):
        raise CorruptError(f'{path}: it is not of the form {{"mountPoint": "..."}}; mend or remove this file')
    return Origin(mount_point, True, None)


def parse_sidecar(data: bytes, name: str) -> Sidecar:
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
    optional = {key: fields[key] for key in _OPTIONAL if fields.get(key) is not None}
    for key, value in optional.items():
        if not (isinstance(value, _OPTIONAL[key]) and _holds_only_text(value)):
            raise damaged(f"its {key} is malformed")
    return Sidecar(Origin(point, relative, version), **optional)


def _holds_only_text(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return all(isinstance(item, str) and "\0" not in item for item in items)
