"""The footer (`FPakInfo`), at the end of a pak: its version, and where the index lies."""

import re
import struct
from dataclasses import dataclass
from functools import cache

from pakfs import codecs
from pakfs.formats.pak.version import PakVersion
from pakfs.keys.cipher import IV_SIZE, Mode
from pakfs.unreal.binary import ZERO_GUID, Reader, guid_bytes, guid_text

MAGIC = b"\xe1\x12\x6f\x5a"
CORE = struct.Struct("<4sIqq20s")  # magic, version, index offset, index size, index SHA-1
_METHOD_NAME = 32
_CLEAN_NAME = re.compile(rb"[ -~]*\0+")


@dataclass(frozen=True, slots=True)
class Footer:
    version: PakVersion
    index_offset: int
    index_size: int
    index_hash: bytes
    encrypted_index: bool = False
    key_guid: str | None = None
    frozen: bool = False
    methods: tuple[str, ...] = ()
    chunk: int | None = None
    mode: Mode = Mode.ECB
    ivs: tuple[bytes, ...] = (b"", b"", b"")  # of the primary index, path hashes and directories
    # As they were read. A game can have its own magic and number.
    magic: bytes = MAGIC
    number: int = 0
    magic_at: int = 0
    falsely_encrypted: bool = False  # the footer says that the index is encrypted, but it is plain

    @property
    def start(self) -> int:
        return self.magic_at - bytes_before_magic(self.version)

    @property
    def index_end(self) -> int:
        return self.index_offset + self.index_size

    @property
    def encryption(self) -> Mode | None:
        """How the index is encrypted."""
        return self.mode if self.encrypted_index else None


def method_slots(version: PakVersion) -> int:
    return 0 if version < PakVersion.METHOD_NAMES else 4 if version < PakVersion.WIDE_METHOD else 5


@cache
def bytes_before_magic(version: PakVersion) -> int:
    return 16 * (version >= PakVersion.KEY_GUID) + (version >= PakVersion.INDEX_ENCRYPTION)


@cache
def bytes_from_magic(version: PakVersion) -> int:
    return (
        CORE.size
        + (version == PakVersion.FROZEN_INDEX)
        + _METHOD_NAME * method_slots(version)
        + 4 * (version >= PakVersion.CHUNK_NUMBER)
        + (1 + 3 * IV_SIZE) * (version >= PakVersion.CIPHER_CHOICE)
    )


DISTANCES = sorted(set(map(bytes_from_magic, PakVersion)))  # of the magic from the pak's end


def find_footer(tail: bytes, file_size: int) -> Footer | None:
    """Return the footer in a file's last bytes, if it has a stock one whose index is inside the file."""
    for version in reversed(PakVersion):
        magic_at = len(tail) - bytes_from_magic(version)
        start = magic_at - bytes_before_magic(version)
        if start < 0:
            continue
        magic, number, offset, size, _ = CORE.unpack_from(tail, magic_at)
        inside = offset >= 0 and 0 <= size <= file_size - (len(tail) - start) - offset
        if magic == MAGIC and number == version.number and inside:
            return read_footer(tail, file_size - len(tail), file_size - len(tail) + magic_at, version)
    return None


def has_clean_fields(data: bytes, magic_at: int, version: PakVersion) -> bool:
    """Tell whether the bytes around a magic can be this version's flags and codec names."""
    if not bytes_before_magic(version) <= magic_at <= len(data) - bytes_from_magic(version):
        return False
    at = magic_at + CORE.size
    flags = data[magic_at - 1 : magic_at] if version >= PakVersion.INDEX_ENCRYPTION else b""
    if version == PakVersion.FROZEN_INDEX:
        flags += data[at : at + 1]
        at += 1
    names = range(at, at + _METHOD_NAME * method_slots(version), _METHOD_NAME)
    return set(flags) <= {0, 1} and all(_CLEAN_NAME.fullmatch(data, at, at + _METHOD_NAME) for at in names)


def read_footer(data: bytes, data_at: int, magic_at: int, version: PakVersion) -> Footer:
    """Read a footer as `version`, whatever its number. Both positions are in the file."""
    reader = Reader(data, "the footer", magic_at - data_at - bytes_before_magic(version))
    key_guid = guid_text(reader.take(16)) if version >= PakVersion.KEY_GUID else None
    encrypted = version >= PakVersion.INDEX_ENCRYPTION and reader.take(1) != b"\0"
    magic, number, offset, size, digest = reader.unpack(CORE)
    frozen = version == PakVersion.FROZEN_INDEX and reader.take(1) != b"\0"
    names = [reader.take(_METHOD_NAME).partition(b"\0")[0] for _ in range(method_slots(version))]
    methods = tuple(codecs.canonical(name.decode("latin-1")) for name in names if name)
    chunk = reader.i32() if version >= PakVersion.CHUNK_NUMBER else None
    mode = Mode.numbered(reader.take(1)[0] if version >= PakVersion.CIPHER_CHOICE else 0, "pak")
    ivs = tuple(reader.take(IV_SIZE if mode is Mode.CTR else 0) for _ in range(3))
    return Footer(
        version=version,
        index_offset=offset,
        index_size=size,
        index_hash=digest,
        encrypted_index=encrypted,
        key_guid=key_guid,
        frozen=frozen,
        methods=methods,
        chunk=chunk,
        mode=mode,
        ivs=ivs,
        magic=magic,
        number=number,
        magic_at=magic_at,
    )


def pack_footer(footer: Footer) -> bytes:
    """Encode the footer of a version up to 13."""
    version = footer.version
    data = guid_bytes(footer.key_guid or ZERO_GUID) if version >= PakVersion.KEY_GUID else b""
    if version >= PakVersion.INDEX_ENCRYPTION:
        data += bytes([footer.encrypted_index])
    data += CORE.pack(MAGIC, version.number, footer.index_offset, footer.index_size, footer.index_hash)
    if version == PakVersion.FROZEN_INDEX:
        data += b"\0"
    if slots := method_slots(version):
        names = b"".join(name.encode().ljust(_METHOD_NAME, b"\0") for name in footer.methods)
        data += names.ljust(slots * _METHOD_NAME, b"\0")
    return data
