"""Read an index region: decrypt it, with a key found by trial, and check its hash."""

from typing import NamedTuple

from pakfs.formats.keychoice import KeyChoice
from pakfs.formats.pak.footer import Footer
from pakfs.keys.cipher import Cipher, counter_block
from pakfs.support.errors import CorruptError
from pakfs.support.limits import MAX_INDEX_BYTES
from pakfs.support.storage import Storage
from pakfs.unreal.binary import ZERO_HASH
from pakfs.unreal.hashes import sha1


class Region(NamedTuple):
    name: str
    offset: int
    size: int
    digest: bytes
    iv: bytes


def read_primary(storage: Storage, footer: Footer, key: KeyChoice) -> tuple[bytes, Cipher | None]:
    """Return the primary index, and the cipher that opens the indexes if they are encrypted."""
    region = Region("the index", footer.index_offset, footer.index_size, footer.index_hash, footer.ivs[0])
    if not footer.encrypted_index:
        return read_region(storage, region, None), None
    raw = _read_raw(storage, region, encrypted=True)
    counter = counter_block(region.iv)
    cipher = key.for_index(raw, counter)
    return _checked(cipher.decrypt(raw, counter), region), cipher


def read_region(storage: Storage, region: Region, cipher: Cipher | None) -> bytes:
    raw = _read_raw(storage, region, cipher is not None)
    return _checked(cipher.decrypt(raw, counter_block(region.iv)) if cipher else raw, region)


def _read_raw(storage: Storage, region: Region, encrypted: bool) -> bytes:
    if region.offset < 0 or not 0 <= region.size <= storage.size - region.offset:
        raise CorruptError(f"{region.name} lies outside the file, which is cut short or damaged")
    if region.size > MAX_INDEX_BYTES:
        raise CorruptError(f"{region.name} has {region.size} bytes, past the limit of {MAX_INDEX_BYTES}")
    if encrypted and (region.size % 16 or not region.size):
        raise CorruptError(f"{region.name} is marked as encrypted but is not whole AES blocks; it is damaged")
    return storage.read(region.offset, region.size)


def _checked(data: bytes, region: Region) -> bytes:
    if region.digest not in (ZERO_HASH, sha1(data)):
        raise CorruptError(
            f"{region.name} does not match its hash: the pak is damaged, or the game has its own layout;"
            " compare it with the original"
        )
    return data
