"""Strings, codecs and ciphers for the archive makers. Shares no code with pakfs, on purpose."""

import gzip
import hashlib
import struct
import zlib
from dataclasses import dataclass

import cramjam

KEY = bytes(range(1, 33))
OTHER_KEY = bytes(range(101, 133))
OFFLINE_METHODS = ["Zlib", "Gzip", "Zstd", "LZ4"]


@dataclass(frozen=True)
class Blocks:
    """File content that is compressed already (Oodle, an unknown codec, a bomb), and the size it claims."""

    blocks: list
    size: int


@dataclass(frozen=True)
class Repeated:
    """File content of `count` copies of one full block and then `tail`; the block is compressed once."""

    block: bytes
    count: int
    tail: bytes = b""

    @property
    def size(self):
        return len(self.block) * self.count + len(self.tail)


def pairs(files):
    return list(files.items() if isinstance(files, dict) else files)


def chosen(choice, name):
    """Options that take True, False or a set of paths."""
    return choice if isinstance(choice, bool) else name in choice


def method_of(method, name):
    """`method` is one name for all files, or {path: name} with the rest stored."""
    return method.get(name) if isinstance(method, dict) else method


def fstring(text):
    """ASCII goes narrow and the rest as UTF-16; `bytes` go narrow as they are."""
    if not text:
        return struct.pack("<i", 0)
    if isinstance(text, bytes) or text.isascii():
        return counted(utf8(text) + b"\0")
    wide = (text + "\0").encode("utf-16-le", "surrogatepass")
    return struct.pack("<i", -(len(wide) // 2)) + wide


def utf8(text):
    return text if isinstance(text, bytes) else text.encode("utf-8", "surrogatepass")


def counted(items):
    """An i32 count and then the bytes, or the list of byte strings."""
    return struct.pack("<i", len(items)) + (items if isinstance(items, bytes) else b"".join(items))


def guid_bytes(guid):
    """From the 32 hex digits that users see, or from the 16 bytes on disk."""
    if isinstance(guid, bytes):
        return guid
    return struct.pack("<4I", *struct.unpack(">4I", bytes.fromhex(guid or "0" * 32)))


def sha1(data):
    return hashlib.sha1(data).digest()


def cut(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def compress(method, data):
    match method and method.lower():
        case None:
            return data
        case "zlib" | "xb1zlib" | "xboxonegdkzlib":
            return zlib.compress(data)
        case "gzip":
            return gzip.compress(data, mtime=0)
        case "zstd":
            return bytes(cramjam.zstd.compress(data))
        case "lz4":
            return bytes(cramjam.lz4.compress_block(data, store_size=False))
    raise ValueError(f"cannot compress with {method}; pass the content as Blocks")


def up16(size):
    return -(-size // 16) * 16


def padded(data):
    """Fill up to 16 with the data's own start, as the engine does."""
    return data + (data[:16] * 16)[: up16(len(data)) - len(data)]


def iv_for(label):
    return sha1(repr(label).encode())[:12]


def encryptor(key, cipher, iv):
    """A function that encrypts padded pieces; under CTR the counter runs on from piece to piece."""
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    if key is None:
        raise ValueError("encrypting needs a key")
    key = bytes.fromhex(key.removeprefix("0x")) if isinstance(key, str) else key
    mode = {"ecb": modes.ECB(), "ctr": modes.CTR(iv + bytes(4))}[cipher]
    return Cipher(algorithms.AES(key), mode).encryptor().update
