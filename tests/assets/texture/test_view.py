"""The PNG view of made textures."""

import io
import random
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

from pakfs.assets.classes.texture.formats import FORMATS
from pakfs.assets.source import Asset
from pakfs.support.cache import Cache
from pakfs.support.errors import CorruptError, UnsupportedError
from tests.helpers.maketexture import BLOCK_FORMATS, cooked, picture, texture, virtual_texture
from tests.helpers.textures import FORMS, PATH, compressed, find_texture, mean_error, shown, view_of


class Counted:
    """A blob that notes what is read of it."""

    def __init__(self, data):
        self.data, self.size, self.bytes_read = data, len(data), 0

    def read(self, offset, size):
        piece = self.data[offset : offset + size]
        self.bytes_read += len(piece)
        return piece


def counted_view(parts, cache=None):
    blobs = {suffix: Counted(data) for suffix, data in parts.items()}
    return find_texture(Asset(PATH, blobs[".uasset"], blobs.get), cache), blobs


def noise(name, width, height, **options):
    form = FORMATS[name]
    data = random.Random(name).randbytes(form.size_of(width, height) * options.get("slices", 1))
    return cooked(PATH, [(width, height, data)], name, places=[".ubulk"], **options)


def strict_pixels(png):
    """Check every CRC and the Adler-32, which Pillow does not."""
    at, stream = 8, b""
    while at < len(png):
        size, kind = struct.unpack_from(">I4s", png, at)
        assert zlib.crc32(png[at + 4 : at + 8 + size]).to_bytes(4) == png[at + 8 + size : at + 12 + size]
        stream += png[at + 8 : at + 8 + size] * (kind == b"IDAT")
        at += 12 + size
    assert (kind, at) == (b"IEND", len(png))
    image = Image.open(io.BytesIO(png))
    assert len(zlib.decompress(stream)) == len(image.tobytes()) + image.height
    return image.tobytes()


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_every_layout_and_place_gives_the_picture(form):
    image = picture(96, 40, alpha=True)
    assert shown(texture(PATH, image, "PF_B8G8R8A8", **form)).tobytes() == image.tobytes()


@pytest.mark.parametrize("size", [(64, 64), (70, 33), (1, 1)])
@pytest.mark.parametrize("name", [*BLOCK_FORMATS, "PF_G8", "PF_G16", "PF_R8G8B8A8", "PF_FloatRGBA"])
def test_a_format_decodes_to_what_was_encoded(name, size):
    mode = FORMATS[name].mode
    image = picture(*size, alpha=mode == "RGBA").convert(mode)
    view = shown(texture(PATH, image, name, "5.1", mips=1))
    assert view.mode == mode
    assert mean_error(view, image, "RG" if name == "PF_BC5" else "RGBA") <= 5 * (name in BLOCK_FORMATS)


@pytest.mark.parametrize(
    ("name", "data", "pixel"),
    [
        ("PF_FloatRGBA", struct.pack("<4e", float("nan"), -1, float("inf"), 0.5), (0, 0, 255, 128)),
        ("PF_A32B32G32R32F", struct.pack("<4f", float("nan"), -1, 1e30, 0.5), (0, 0, 255, 128)),
        ("PF_A16B16G16R16", struct.pack("<4H", 128, 129, 257 * 200, 65535), (0, 1, 200, 255)),
        ("PF_G16R16F", struct.pack("<2e", 1, 0.25), (255, 64, 0)),
        ("PF_R8G8", b"\x10\x20", (16, 32, 0)),
        ("PF_R5G6B5_UNORM", b"\x00\xf8", (255, 0, 0)),
        ("PF_B5G5R5A1_UNORM", b"\x1f\x80", (0, 0, 255, 255)),
        ("PF_V8U8", b"\x00\x00", (128, 128, 255)),
        ("PF_BC5", bytes([204, 204, *[0] * 6, 128, 128, *[0] * 6]), (204, 128, 229)),
        ("PF_BC5", bytes([255, 255, *[0] * 6]) * 2, (255, 255, 128)),
    ],
)
def test_single_pixels(name, data, pixel):
    assert shown(cooked(PATH, [(1, 1, data)], name, "5.1")).getpixel((0, 0)) == pixel


@pytest.mark.parametrize("name", FORMATS)
def test_any_bytes_decode_and_both_pngs_agree(name):
    view = view_of(noise(name, 37, 29))
    stored = view.read(0, view.size + 1)
    assert len(stored) == view.size
    assert strict_pixels(stored) == strict_pixels(compressed(view))


@pytest.mark.parametrize(
    ("name", "width"), [("PF_B8G8R8A8", 16383), ("PF_B8G8R8A8", 16384), ("PF_DXT1", 21845)]
)
def test_rows_around_the_size_of_a_deflate_block(name, width):
    view = view_of(noise(name, width, 6))
    assert strict_pixels(view.read(0, view.size + 1)) == strict_pixels(compressed(view))


@pytest.mark.parametrize("cls", ["TextureCube", "Texture2DArray", "VolumeTexture"])
@pytest.mark.parametrize("engine", ["4.22", "5.3"])
def test_slices_are_stacked(cls, engine):
    slices = [picture(10, 6, seed) for seed in range(6)]  # 6 rows are no whole blocks
    view = shown(texture(PATH, slices, "PF_DXT5", engine, cls=cls))
    assert view.size == (10, 36)
    for number, one in enumerate(slices):
        alone = shown(texture(PATH, one, "PF_DXT5", engine))
        assert view.crop((0, 6 * number, 10, 6 * number + 6)).tobytes() == alone.tobytes()


def test_the_next_mip_stands_in_for_one_that_is_absent():
    parts = texture(PATH, picture(256, 128), bulk=[".uptnl", ".ubulk"], first_mip=2)
    assert shown(parts).size == (256, 128)
    parts[".uptnl"] = parts[".uptnl"][:-1]
    assert shown(parts).size == (128, 64)
    del parts[".uptnl"], parts[".ubulk"]
    assert shown(parts).size == (64, 32)


@pytest.mark.parametrize(("name", "border"), [("PF_B8G8R8A8", 1), ("PF_DXT1", 4), ("PF_DXT1", 2)])
def test_the_tiles_of_a_virtual_texture_are_joined(name, border):
    image = picture(200, 150)
    view = shown(virtual_texture(PATH, image, name, side=64, border=border, holes=[(1, 1)])).convert("RGB")
    image.paste("black", (64, 64, 128, 128))
    assert mean_error(view, image) <= 4 * (name == "PF_DXT1")


def test_a_virtual_texture_of_nearly_nothing_but_holes_has_no_view():
    holes = {(x, y) for x in range(16) for y in range(16)} - {(0, 0)}
    assert view_of(virtual_texture(PATH, picture(256, 256), holes=holes)) is None


@pytest.mark.parametrize(
    "make",
    [
        lambda: {".uasset": b""},
        lambda: {".uasset": b"not a package" * 40},
        lambda: {".uasset": texture(PATH, picture())[".uasset"]},
        lambda: {suffix: data for suffix, data in noise("PF_DXT1", 8, 8).items() if suffix != ".ubulk"},
        lambda: texture(PATH, picture(), cls="StaticMesh"),
        lambda: texture(PATH, picture(), flags=0x2),
        lambda: texture(PATH, picture(), next_format="Other"),
        lambda: texture(PATH, [picture(), picture()]),
        lambda: cooked(PATH, [(4, 4, bytes(8))], "PF_PVRTC4"),
        lambda: cooked(PATH, [(4, 4, bytes(7))], "PF_DXT1"),
        lambda: cooked(PATH, [(0, 4, bytes(8))], "PF_DXT1"),
        lambda: cooked(PATH, [(-4, -4, bytes(8))], "PF_DXT1"),
        lambda: cooked(PATH, [(40_000, 1, bytes(40_000))], "PF_G8"),
        lambda: cooked(PATH, [(1, 1, b"x")] * 17, "PF_G8"),
    ],
)
def test_what_is_no_readable_texture_has_no_view(make):
    assert view_of(make()) is None


def test_a_header_that_a_mod_tool_grew_keeps_its_view():
    original = texture(PATH, picture(), engine="4.25")
    grown = texture(PATH.replace("T_Sword", "T_Sword_With_A_Longer_Name"), picture(), engine="4.25")
    assert grown[".uexp"] != original[".uexp"]  # its positions are stale now
    assert shown(grown | {".uexp": original[".uexp"]}).tobytes() == shown(original).tobytes()


def test_finding_reads_no_payload():
    view, blobs = counted_view(texture(PATH, picture(512, 512), "PF_G8", bulk=[".ubulk"]))
    assert view.size == 80 + 512 * (17 + 513)
    assert blobs[".ubulk"].bytes_read == 0
    assert blobs[".uexp"].bytes_read < 16 << 10 < 64 << 10 < blobs[".uexp"].size


def test_finding_imports_no_codec(tmp_path):
    for suffix, data in texture(PATH, picture()).items():
        (tmp_path / f"T{suffix}").write_bytes(data)
    code = """if True:
        import pathlib, sys
        from pakfs.assets.source import Asset, Resolver
        from pakfs.assets.views.decoder import Decoder
        from pakfs.assets.views.kinds import KINDS
        parts = {file.suffix: file.read_bytes() for file in pathlib.Path(sys.argv[1]).iterdir()}
        assert Decoder(Resolver()).viewer(KINDS["png"]).find(Asset.of("T.uasset", parts))[0].size
        assert not {"PIL", "ispc_texcomp", "astc_encoder", "texture2ddecoder"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True, cwd=Path(__file__).parents[3])


def test_a_reader_in_order_decodes_each_row_once():
    view, blobs = counted_view(noise("PF_DXT5", 1024, 1000), Cache(300_000))
    png = b"".join(view.read(at, 128 << 10) for at in range(0, view.size, 128 << 10))
    assert blobs[".ubulk"].bytes_read == blobs[".ubulk"].size
    assert (
        strict_pixels(png) == Image.frombytes("RGBA", (1024, 1000), blobs[".ubulk"].data, "bcn", 3).tobytes()
    )


def test_a_random_read_decodes_only_its_rows():
    view, blobs = counted_view(noise("PF_DXT1", 1024, 1024))
    assert len(view.read(0, 47)) == 47 and blobs[".ubulk"].bytes_read == 0
    assert len(view.read(view.size // 3, 4096)) == 4096
    assert blobs[".ubulk"].bytes_read <= blobs[".ubulk"].size // 8


@pytest.mark.parametrize("capacity", [0, 1 << 20])
def test_any_range_in_any_order_from_any_thread(capacity):
    parts = noise("PF_DXT1", 510, 301, slices=2, cls="Texture2DArray")
    whole = view_of(parts).read(0, 1 << 30)
    strict_pixels(whole)
    view, chance = view_of(parts, Cache(capacity)), random.Random(1)
    ranges = [(chance.randrange(len(whole)), chance.choice([0, 1, 5000, 300_000])) for _ in range(40)]
    ranges += [(at, 2) for at in (0, 45, 46, 47, *range(len(whole) - 36, len(whole) + 2))]
    chance.shuffle(ranges)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda one: view.read(*one), ranges)) == [whole[at : at + n] for at, n in ranges]


@pytest.mark.parametrize("name", ["PF_DXT1", "PF_ETC2_RGBA", "PF_ASTC_6x6"])
def test_a_file_that_shrank_never_reaches_a_decoder(name):
    view, blobs = counted_view(noise(name, 64, 64))
    blobs[".ubulk"].data = blobs[".ubulk"].data[:-1]
    with pytest.raises(CorruptError, match="cut short"):
        view.read(0, view.size)


@pytest.mark.parametrize(
    ("name", "module"), [("PF_ASTC_4x4", "astc_encoder"), ("PF_ETC2_RGB", "texture2ddecoder")]
)
def test_a_phone_format_names_the_extra(name, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    view = view_of(noise(name, 8, 8))
    with pytest.raises(UnsupportedError, match=r"install pakfs\[mobile\]"):
        view.read(0, view.size)
