"""Tell what kind of folder the user named. A live mount says so in an attribute of its root."""

import errno
import json
import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from pakfs.sources.sidecar import FOREIGN_SIDECAR_NAME, SIDECAR_NAME, read_foreign_sidecar, read_sidecar
from pakfs.support.errors import check_format_version
from pakfs.support.long_paths import reachable
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.metadata import Metadata, read_metadata
from pakfs.unreal.engine import Engine, parse_engine

ATTRIBUTE = "user.pakfs.mount"
_VERSION = 1
_LARGEST_ATTRIBUTE = 65536
_LARGEST_TEXT = 16 << 20


@dataclass(frozen=True, slots=True)
class LiveMount:
    """What a running mount says about itself. It holds no key."""

    pid: int
    sources: list[str]  # absolute, as are the other paths
    overlay: str | None
    origin: Origin
    views: Sequence[str] = ()  # empty if it shows the files as they are stored
    mappings: str | None = None
    engine: Engine | None = None

    def encode(self) -> bytes:
        """Return JSON; compressed if a thousand sources make it too long for an attribute."""
        fields = {
            "format_version": _VERSION,
            "pid": self.pid,
            "sources": self.sources,
            "overlay": self.overlay,
            **asdict(self.origin),
            "views": self.views,
            "mappings": self.mappings,
            "engine": self.engine and str(self.engine),
        }
        text = json.dumps(fields).encode()
        return text if len(text) <= _LARGEST_ATTRIBUTE else zlib.compress(text, 9)


def read_live_mount(directory: str) -> LiveMount | None:
    """Return what the mount whose root is `directory` says, or None if it is no such root."""
    try:
        data = os.getxattr(directory, ATTRIBUTE) if hasattr(os, "getxattr") else b""
    except OSError as error:
        if error.errno == errno.ENOTCONN:
            raise OSError(error.errno, "the mount's daemon is gone; mount it again", directory) from None
        return None
    try:
        if not data.startswith(b"{"):
            data = zlib.decompressobj().decompress(data, _LARGEST_TEXT)
        fields = json.loads(data)
        check_format_version(directory, fields["format_version"], _VERSION)
        origin = Origin(fields["mount_point"], fields["relative"], fields["version"])
        engine = parse_engine(fields["engine"]) if fields.get("engine") else None
        return LiveMount(
            fields["pid"],
            fields["sources"],
            fields["overlay"],
            origin,
            fields.get("views", ()),
            fields.get("mappings"),
            engine,
        )
    except (ValueError, KeyError, TypeError, zlib.error):
        return None


def find_mount(directory: str) -> tuple[LiveMount, str, str] | None:
    """Return the pakfs mount that holds a folder, its root, and the folder's path in it."""
    root = real = os.path.realpath(directory)
    while not os.path.ismount(root):
        root = os.path.dirname(root)
    live = read_live_mount(root)
    return (live, root, real[len(root) + 1 :]) if live else None


@dataclass(frozen=True, slots=True)
class NamedFolder:
    """A folder that the user named: a mount has `live`, an overlay `metadata`, an extraction `sidecar`."""

    origin: Origin | None = None
    overlay: str | None = None  # the folder itself, or a mount's overlay
    metadata: Metadata | None = None  # of that overlay
    live: LiveMount | None = None
    mount_root: str = ""
    subfolder: str = ""  # the folder's path in the mount
    sidecar: str | None = None  # the name of the file that gave the origin
    deleted: Sequence[str] = ()  # the delete records of what was extracted into it
    digests: Mapping[str, str] = field(default_factory=dict)  # of its files, if extracted with views
    texts: Mapping[str, str] = field(default_factory=dict)  # see `Sidecar`
    extracted_from: Sequence[str] = ()
    mods: Mapping[str, str] = field(default_factory=dict)  # see `Sidecar`
    mappings: str | None = None  # as given when its views were made, if that file is still there
    engine: Engine | None = None

    @property
    def sources(self) -> list[str]:
        """The game that the folder knows itself to be for."""
        return self.live.sources if self.live else self.metadata.sources if self.metadata else []


def _if_there(path: str | None) -> str | None:
    return path if path and os.path.isfile(path) else None


def classify(directory: str) -> NamedFolder:
    """Tell whether a folder is in a mount, an overlay, an extraction or none of them, and read its notes."""
    if mount := find_mount(directory):
        live, root, subfolder = mount
        metadata = read_metadata(live.overlay) if live.overlay else None
        return NamedFolder(
            live.origin,
            live.overlay,
            metadata,
            live,
            root,
            subfolder,
            mappings=_if_there(live.mappings),
            engine=live.engine,
        )
    if metadata := read_metadata(directory):
        mounted = metadata.mounted
        engine = parse_engine(mounted.engine) if mounted.engine else None
        return NamedFolder(
            metadata.origin, directory, metadata, mappings=_if_there(mounted.mappings), engine=engine
        )
    if sidecar := read_sidecar(directory):
        noted = sidecar.deleted or ()
        deleted = [path for path in noted if not os.path.lexists(reachable(os.path.join(directory, path)))]
        return NamedFolder(
            sidecar.origin,
            sidecar=SIDECAR_NAME,
            deleted=deleted,
            digests=sidecar.digests,
            texts=sidecar.texts,
            extracted_from=sidecar.sources,
            mods=sidecar.mods,
            mappings=_if_there(sidecar.mappings),
            engine=parse_engine(sidecar.engine) if sidecar.engine else None,
        )
    origin = read_foreign_sidecar(directory)
    return NamedFolder(origin, sidecar=FOREIGN_SIDECAR_NAME if origin else None)
