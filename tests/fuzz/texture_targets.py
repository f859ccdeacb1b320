"""Fuzz targets for textures and edited PNG files."""

import functools
import struct
import zlib

from pakfs.assets.source import Asset, EditError
from pakfs.support.errors import PakError
from tests.fuzz.target import Target
from tests.helpers import maketexture
from tests.helpers.maketexture import picture, png_of, raw_png
from tests.helpers.textures import compile_png, compressed, find_texture, pixel_digest

PART_MARK = b"<part>"  # an input of `texture` is a .uasset, a .uexp and a .ubulk with this between them
_SUFFIXES = (".uasset", ".uexp", ".ubulk")
_PATH = "Game/Content/T.uasset"
_MOST_PIXELS = 1 << 16


def texture(data):
    asset = Asset.of(_PATH, dict(zip(_SUFFIXES, data.split(PART_MARK), strict=False)))
    view = find_texture(asset)
    if view is None:
        return False
    try:
        middle = view.read(view.size // 2, 30)
        if view.picture.width * view.picture.height <= _MOST_PIXELS:
            whole = view.read(0, view.size + 1)
            assert len(whole) == view.size and middle == whole[view.size // 2 :][:30]
            assert pixel_digest(whole) == pixel_digest(compressed(view))
            _edit(asset, png_of(picture(view.picture.width, view.picture.height, 9)))
    except PakError as error:
        assert not isinstance(error, EditError), "pakfs cannot read a PNG of its own"
        return False
    return True


def png(data):
    """The input is tried with its chunks' checksums repaired, or few mutations would get past them."""
    data, at = bytearray(data), 8
    while at + 12 <= len(data) and (end := at + 8 + int.from_bytes(data[at : at + 4])) + 4 <= len(data):
        struct.pack_into(">I", data, end, zlib.crc32(data[at + 4 : end]))
        at = end + 4
    accepted = _edit(_small_texture(), bytes(data))
    try:
        return bool(pixel_digest(bytes(data)))
    except EditError:
        assert not accepted
        return False


def _edit(asset, source):
    try:
        parts = compile_png(asset, source).parts
    except EditError:
        return False
    assert not parts or find_texture(asset.with_parts(parts))
    return True


@functools.cache
def _small_texture():
    return Asset.of(_PATH, maketexture.texture(_PATH, picture(4, 4), "PF_DXT5", mips=1))


def _textures():
    image = picture(8, 4)
    made = [
        maketexture.texture(_PATH, image, "PF_DXT1", "4.14", bulk=["end"], split=False),
        maketexture.texture(_PATH, image, "PF_BC5", "4.22", bulk=[".ubulk"], mips=2),
        maketexture.texture(_PATH, image, "PF_BC7", "4.27", zen=True, mips=2),
        maketexture.texture(_PATH, image, "PF_G8", "5.1", unversioned=True),
        maketexture.texture(_PATH, [image] * 6, "PF_DXT3", "5.3", cls="TextureCube", mips=1),
        maketexture.texture(_PATH, image, "PF_B8G8R8A8", "5.5", zen=True, bulk=[".ubulk"], mips=2),
        maketexture.virtual_texture(_PATH, picture(20, 20), holes=[(1, 0)]),
    ]
    for name, size in (("PF_ASTC_6x6", 32), ("PF_ETC2_RGBA", 32), ("PF_BC6H", 32), ("PF_G16", 64)):
        made.append(maketexture.cooked(_PATH, [(8, 4, bytes(range(size)))], name, "5.0"))
    return [PART_MARK.join(parts.get(suffix, b"") for suffix in _SUFFIXES) for parts in made]


def _pngs():
    image = picture(4, 4, alpha=True)
    return [
        *(png_of(image.convert(mode), compress_level=0) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
        raw_png(4, 4, 16, 2, bytes(100), {b"tRNS": bytes(6), b"tEXt": b"a\0b"}),
        raw_png(4, 4, 16, 0, bytes(36)),
        raw_png(4, 4, 8, 0, bytes(23), interlaced=True),
    ]


TARGETS = [
    Target(texture, _textures, rounds=300),
    Target(png, _pngs, rounds=300),
]
