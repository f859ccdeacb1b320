"""The form of a pak that is to be written. A combination that the format cannot hold is refused here."""

from dataclasses import dataclass

from pakfs import codecs
from pakfs.formats.archive import STORED
from pakfs.formats.content import BLOCK_SIZE
from pakfs.formats.pak.methods import METHOD_BITS
from pakfs.formats.pak.version import BY_LABEL, PakVersion
from pakfs.formats.writer import check_compression
from pakfs.keys import Key
from pakfs.support.errors import UsageError

DEFAULT_MOUNT_POINT = "../../../"
DEFAULT_VERSION = PakVersion.FIXED_PATH_HASH
WRITABLE = [version for version in PakVersion if PakVersion.BLOCKS <= version <= PakVersion.UTF8_NAMES]
ENCRYPTED_PARTS = ("index", "data", "all")


@dataclass(frozen=True, slots=True)
class Settings:
    version: PakVersion = DEFAULT_VERSION
    method: str = "Zlib"
    level: int | None = None
    encrypt: str | None = None  # one of ENCRYPTED_PARTS
    key: Key | None = None
    block_size: int = BLOCK_SIZE

    def __post_init__(self) -> None:
        check_compression(self.method, self.level, self.block_size)
        if self.method != STORED and self.method not in METHOD_BITS:
            require(self.version, PakVersion.METHOD_NAMES, f"{self.method} data", "use Zlib")
        if self.encrypt not in (None, *ENCRYPTED_PARTS):
            raise UsageError(f"cannot encrypt {self.encrypt!r}; choose one of {', '.join(ENCRYPTED_PARTS)}")
        if self.encrypt and not self.key:
            raise UsageError("encrypting needs a key; pass one")
        if self.key and not self.encrypt:
            raise UsageError("a key was given, but nothing is to be encrypted; drop it, or say what is")
        if self.encrypts_index:
            require(self.version, PakVersion.INDEX_ENCRYPTION, "an encrypted index", "encrypt only the data")

    @property
    def encrypts_index(self) -> bool:
        return self.encrypt in ("index", "all")

    @property
    def encrypts_data(self) -> bool:
        return self.encrypt in ("data", "all")

    @property
    def method_number(self) -> int:
        """What an entry's method field holds if it is compressed."""
        return 1 if self.version >= PakVersion.METHOD_NAMES else METHOD_BITS.get(self.method, 0)


def require(version: PakVersion, needed: PakVersion, feature: str, way_out: str) -> None:
    if version < needed:
        raise UsageError(
            f"a version {version.label} pak cannot hold {feature}, which came with version {needed.label};"
            f" {way_out}"
        )


def parse_version(version: int | str) -> PakVersion:
    label = str(version).upper().removeprefix("V")
    parsed = BY_LABEL.get("8B" if label == "8" else label)
    if parsed is None or parsed not in WRITABLE:
        labels = ", ".join(version.label for version in WRITABLE)
        raise UsageError(f"pakfs cannot write pak version {version}; choose one of {labels}")
    return parsed


def parse_method(name: str | None) -> str:
    return STORED if name is None or name.lower() == "none" else codecs.canonical(name)
