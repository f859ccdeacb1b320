"""The form of a container that is to be written. What the format cannot hold is refused here."""

from dataclasses import dataclass
from typing import NamedTuple

from pakfs.formats.archive import STORED
from pakfs.formats.content import BLOCK_SIZE
from pakfs.formats.iostore.store import HeaderVersion
from pakfs.formats.iostore.toc import TocVersion
from pakfs.formats.writer import check_compression
from pakfs.keys.signing import SigningKey
from pakfs.support.errors import UsageError
from pakfs.unreal.engine import Engine

CONTAINER_IDS = range(1, (1 << 64) - 1)  # 0 and all ones mean "none"


class ContainerVersions(NamedTuple):
    toc: TocVersion
    header: HeaderVersion


_VERSIONS_SINCE = {
    Engine(4, 25): (TocVersion.DIRECTORY_INDEX, HeaderVersion.UE4),
    Engine(4, 27): (TocVersion.PARTITIONS, HeaderVersion.UE4),
    Engine(5, 0): (TocVersion.HASH_OVERFLOW, HeaderVersion.LOCALIZED_PACKAGES),
    Engine(5, 1): (TocVersion.HASH_OVERFLOW, HeaderVersion.OPTIONAL_SEGMENTS),
    Engine(5, 3): (TocVersion.HASH_OVERFLOW, HeaderVersion.NO_EXPORT_COUNTS),
    Engine(5, 4): (TocVersion.ON_DEMAND, HeaderVersion.NO_EXPORT_COUNTS),
    Engine(5, 5): (TocVersion.SHORT_METAS, HeaderVersion.SOFT_REFERENCES),
    Engine(5, 6): (TocVersion.SHORT_METAS, HeaderVersion.SOFT_REFERENCES_OFFSET),
    Engine(6, 0): (TocVersion.CIPHER_CHOICE, HeaderVersion.SOFT_REFERENCES_OFFSET),
}


def versions_for(engine: Engine) -> ContainerVersions:
    """Return the versions that a stock release loads. A game's own containers are the better guide."""
    known = [since for since in _VERSIONS_SINCE if since <= engine]
    if not known:
        raise UsageError(
            f"UE {engine} has no containers, which came with {min(_VERSIONS_SINCE)}; build a .pak"
        )
    return ContainerVersions(*_VERSIONS_SINCE[known[-1]])


@dataclass(frozen=True, slots=True)
class ContainerSettings:
    toc_version: TocVersion
    header_version: HeaderVersion
    method: str = STORED
    level: int | None = None
    block_size: int = BLOCK_SIZE
    container_id: int | None = None  # by default a hash of the file's name and its chunks
    signing_key: SigningKey | None = None

    def __post_init__(self) -> None:
        check_compression(self.method, self.level, self.block_size)
        if self.block_size.bit_count() != 1:
            raise UsageError(
                f"a container's block size is a power of two, and {self.block_size} is not; try 64K"
            )
        ue4_header = self.header_version <= HeaderVersion.UE4
        if self.toc_version != TocVersion.PERFECT_HASH and ue4_header != self.ue4:
            raise UsageError(
                f"no engine has toc version {self.toc_version:d} with container header version"
                f" {self.header_version:d}; take both from one of the game's own containers"
            )
        if self.container_id is not None and self.container_id not in CONTAINER_IDS:
            raise UsageError(
                f"{self.container_id} cannot be a container's id; choose 1 to {CONTAINER_IDS[-1]}"
            )
        if self.signing_key:
            self.signing_key.require_private()

    @property
    def ue4(self) -> bool:
        """Whether chunk types and hashes are those of UE4."""
        return self.toc_version < TocVersion.HASH_OVERFLOW
