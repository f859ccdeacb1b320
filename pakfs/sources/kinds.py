"""Tell what kind of folder the user named."""

from dataclasses import dataclass

from pakfs.sources.live_mount import LiveMount, find_mount
from pakfs.sources.sidecar import FOREIGN_SIDECAR_NAME, SIDECAR_NAME, read_foreign_sidecar, read_sidecar
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.metadata import Metadata, read_metadata


@dataclass(frozen=True, slots=True)
class NamedFolder:
    """A mount has `live`, an overlay `metadata`, an extracted folder `sidecar`; a plain one, none."""

    origin: Origin | None = None
    overlay: str | None = None  # the folder itself, or a mount's overlay
    metadata: Metadata | None = None  # of that overlay
    live: LiveMount | None = None
    mount_root: str = ""
    subfolder: str = ""  # the folder's path in the mount
    sidecar: str | None = None  # the name of the file that gave the origin

    @property
    def sources(self) -> list[str]:
        """The game that the folder knows itself to be for."""
        return self.live.sources if self.live else self.metadata.sources if self.metadata else []


def classify(directory: str) -> NamedFolder:
    if mount := find_mount(directory):
        live, root, subfolder = mount
        metadata = read_metadata(live.overlay) if live.overlay else None
        return NamedFolder(live.origin, live.overlay, metadata, live, root, subfolder)
    if metadata := read_metadata(directory):
        return NamedFolder(metadata.origin, directory, metadata)
    if origin := read_sidecar(directory):
        return NamedFolder(origin, sidecar=SIDECAR_NAME)
    origin = read_foreign_sidecar(directory)
    return NamedFolder(origin, sidecar=FOREIGN_SIDECAR_NAME if origin else None)
