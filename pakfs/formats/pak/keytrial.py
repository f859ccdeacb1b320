"""Choose the key of a pak whose index is plain. No hash can tell, so the data has to."""

from collections.abc import Iterable

from pakfs import codecs
from pakfs.formats import blocks
from pakfs.formats.archive import STORED
from pakfs.formats.keychoice import KeyChoice
from pakfs.formats.pak.layout import PakLayout
from pakfs.formats.pak.methods import can_start
from pakfs.keys.cipher import Cipher
from pakfs.support.errors import CorruptError, UnsupportedError
from pakfs.unreal.packages import MAGIC

MAGICS = {".uasset": MAGIC, ".umap": MAGIC, ".png": b"\x89PNG"}
_TEXT = bytes(range(32, 127)) + b"\t\r\n\0"

Sample = tuple[PakLayout, bytes]  # an encrypted file, and how it should start if that is known


def can_test(method: str, magic: bytes) -> bool:
    return bool(magic) if method == STORED else codecs.is_available(method)


def choose_cipher(path: str, key: KeyChoice, samples: Iterable[Sample]) -> Cipher:
    """Return the cipher that opens the samples, or a guess if they cannot tell, or raise DecryptionError."""
    ciphers = list(key.candidates())
    if not ciphers:
        raise key.none_fits("the data")
    likely = None
    tested = False
    for layout, magic in samples:
        testable = can_test(layout.method, magic)
        tested |= testable
        for cipher in ciphers:
            if testable and _opens(layout, magic, cipher):
                return cipher
            if not likely and layout.method == STORED and _looks_plain(layout, cipher):
                likely = cipher
    if tested and not likely:
        raise key.none_fits("the data")
    return key.guess(path, likely)


def _opens(layout: PakLayout, magic: bytes, cipher: Cipher) -> bool:
    """Tell whether a cipher opens a file. Both ends are tried, since one block may be damaged."""
    numbers = {0} if layout.method == STORED else {0, layout.count - 1}
    return any(_block_opens(layout, number, magic, cipher) for number in numbers)


def _block_opens(layout: PakLayout, number: int, magic: bytes, cipher: Cipher) -> bool:
    try:
        data = blocks.stored_block(layout, number, cipher)
        if layout.method == STORED:
            return data.startswith(magic)
        if not can_start(layout.method, data):
            return False  # noise can crash an Oodle worker, so keep most of it away
        (block,) = layout.blocks(number, number + 1)
        codecs.decoder(layout.method)([(data[: block.stored_size], block.size)])
    except (CorruptError, UnsupportedError):
        return False
    return True


def _looks_plain(layout: PakLayout, cipher: Cipher) -> bool:
    """Tell whether a file decrypts to text, repeats or regular padding, which no wrong key gives."""
    try:
        start = blocks.stored_block(layout, 0, cipher)[:16]
        last = blocks.stored_block(layout, layout.count - 1, cipher)
    except CorruptError:
        return False
    padding = last[layout.size - (layout.count - 1) * layout.block_size :]
    if len(padding) >= 4 and (not any(padding) or start.startswith(padding)):
        return True
    return len(set(start)) <= 8 or not start.translate(None, _TEXT)
