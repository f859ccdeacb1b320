import gzip
import random
import subprocess
import sys
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pakfs.codecs import canonical, decoder, encoder, is_available
from pakfs.support.errors import CorruptError, UnsupportedError, UsageError
from pakfs.support.limits import MAX_BLOCK_BYTES

TEXT = " ".join(map(str, random.Random(1).choices(range(500), k=20_000))).encode()
each_method = pytest.mark.parametrize("method", ["Zlib", "Gzip", "Zstd", "LZ4"])


def test_names():
    spellings = ["zlib", "GZIP", "zStd", "lz4", "oodle", "XB1Zlib", "xboxonegdkzlib", "bROTLI"]
    assert [*map(canonical, spellings)] == ["Zlib", "Gzip", "Zstd", "LZ4", "Oodle", "Zlib", "Zlib", "bROTLI"]


def test_unknown_codec_is_named():
    assert not is_available("Brotli")
    with pytest.raises(UnsupportedError, match="Brotli"):
        decoder("Brotli")


def test_asking_imports_no_codec():
    program = (
        "import sys, pakfs.codecs as c; assert c.is_available('Zstd'); c.is_available('Oodle');"
        "print({'ooz', 'cramjam', 'deflate'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@each_method
@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_round_trip(method, kind):
    blocks = [TEXT, b"", b"x", random.Random(2).randbytes(70_000)]
    batch = [(kind(encoder(method, None)(kind(block))), len(block)) for block in blocks]
    assert decoder(method)([*batch, (kind(b""), 0)]) == [*blocks, b""]


@pytest.mark.parametrize(("method", "other"), [("Zlib", zlib), ("Gzip", gzip)])
def test_agrees_with_the_standard_library(method, other):
    assert other.decompress(encoder(method, None)(TEXT)) == TEXT
    assert decoder(method)([(other.compress(TEXT), len(TEXT))]) == [TEXT]


def test_lz4_is_a_raw_block():
    assert encoder("LZ4", None)(b"hello") == b"\x50hello"
    assert decoder("LZ4")([(b"\x1aa\x01\x00\x50hello", 20)]) == [b"a" * 15 + b"hello"]


@each_method
@pytest.mark.parametrize("size", [-1, 0, 1, len(TEXT) - 1, len(TEXT) + 1, MAX_BLOCK_BYTES + 1, 1 << 70])
def test_any_other_size_is_damage(method, size):
    with pytest.raises(CorruptError, match=f"{method} block does not decode"):
        decoder(method)([(encoder(method, None)(TEXT), size)])


@each_method
@pytest.mark.parametrize("kept", [0, 1, 100, -1])
def test_cut_block_is_damage(method, kept):
    with pytest.raises(CorruptError):
        decoder(method)([(encoder(method, None)(TEXT)[:kept], len(TEXT))])


@each_method
@pytest.mark.parametrize("size", [0, 100])
def test_bomb_is_not_expanded(method, size):
    bomb, decode = encoder(method, 1)(bytes(16 << 20)), decoder(method)
    tracemalloc.start()
    try:
        with pytest.raises(CorruptError):
            decode([(bomb, size)])
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("header", [b"\xe0" + (1 << 40).to_bytes(8, "little"), b"\x00\xf8"])
def test_zstd_frame_that_asks_for_a_terabyte(header):
    magic, block = b"\x28\xb5\x2f\xfd", b"\x29\x00\x00hello"
    assert decoder("Zstd")([(magic + b"\x20\x05" + block, 5)]) == [b"hello"]
    with pytest.raises(CorruptError):
        decoder("Zstd")([(magic + header + block, 5)])


@each_method
@given(stored=st.binary(max_size=40), size=st.integers(0, 40))
def test_noise_gives_the_size_or_an_error(method, stored, size):
    try:
        [block] = decoder(method)([(stored, size)])
    except CorruptError:
        return
    assert len(block) == size


@each_method
def test_threads_get_the_same_bytes(method):
    encode, decode = encoder(method, None), decoder(method)
    with ThreadPoolExecutor(4) as threads:
        stored = list(threads.map(encode, [TEXT] * 16))
        assert stored == [encode(TEXT)] * 16
        assert list(threads.map(decode, [[(block, len(TEXT))] for block in stored])) == [[TEXT]] * 16


@each_method
def test_level_matters(method):
    assert len(encoder(method, 12)(TEXT)) < len(encoder(method, 1)(TEXT))


@pytest.mark.parametrize(
    ("method", "level"), [("Zlib", 13), ("Gzip", -1), ("Zstd", 23), ("LZ4", 0), ("Oodle", None), ("LZO", 1)]
)
def test_what_cannot_be_written(method, level):
    with pytest.raises(UsageError, match=method):
        encoder(method, level)
