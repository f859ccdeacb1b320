"""Make cooked textures from Pillow images. Shares no code with pakfs, on purpose.

    parts = texture("Game/Content/UI/T_Sword.uasset", image, "PF_BC7", engine="5.3", zen=True)
    parts  # {".uasset": ..., ".ubulk": ...}
    files("Game/Content/UI/T_Sword.uasset", parts)  # the same by path

Pillow encodes the block formats, but for BC7.
"""

import io
import itertools
import random
import struct
import zlib

from PIL import Image, ImageDraw

from tests.helpers.makeasset import PackageMaker
from tests.helpers.wire import fstring

_DDS = {"PF_DXT1": "DXT1", "PF_DXT5": "DXT5", "PF_BC5": "BC5"}
BLOCK_FORMATS = (*_DDS, "PF_DXT3", "PF_BC4", "PF_BC7")
_FLAGS = {"inline": 0x48, "end": 0x1, ".ubulk": 0x501, ".uptnl": 0xD01, ".m.ubulk": 0x1501}
_SIDE_FILES = (".ubulk", ".uptnl", ".m.ubulk")


def picture(width=64, height=64, seed=0, alpha=False):
    """A smooth RGBA picture that block formats keep well, different for each seed."""
    chance = random.Random(seed)
    coarse = (max(2, width // 32), max(2, height // 32))
    bands = [Image.frombytes("L", coarse, chance.randbytes(coarse[0] * coarse[1])) for _ in range(4)]
    bands = [band.resize((width, height), Image.Resampling.BICUBIC) for band in bands]
    image = Image.merge("RGBA", bands)
    if not alpha:
        image.putalpha(255)
    ImageDraw.Draw(image).rectangle((0, 0, min(3, width - 1), min(3, height - 1)), (255, 0, 0, 255))
    return image


def png_of(image, **options):
    file = io.BytesIO()
    image.save(file, "PNG", **options)
    return file.getvalue()


def raw_png(width, height, depth, colour_type, lines, chunks=None, interlaced=False):
    """A PNG of any kind from its filtered lines; `chunks` are further ones by type."""
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    chunks = {b"IHDR": header, **(chunks or {}), b"IDAT": zlib.compress(lines), b"IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)
        for kind, data in chunks.items()
    )


def encode(image, pixel_format):
    """Return the stored bytes of one slice of one mip."""
    image = image.convert("RGBA")
    if pixel_format in BLOCK_FORMATS:
        image = _whole_blocks(image)
    match pixel_format:
        case "PF_B8G8R8A8":
            return image.tobytes("raw", "BGRA")
        case "PF_R8G8B8A8":
            return image.tobytes()
        case "PF_G8":
            return image.convert("L").tobytes()
        case "PF_G16":
            return bytes(byte for value in image.convert("L").tobytes() for byte in (value, value))
        case "PF_FloatRGBA":
            return b"".join(struct.pack("<e", value / 255) for value in image.tobytes())
        case "PF_BC4":  # the first half of a BC5 block
            return memoryview(encode(image.convert("L"), "PF_BC5")).cast("Q")[::2].tobytes()
        case "PF_DXT3":  # Pillow gets its alpha wrong
            colours, data = encode(image, "PF_DXT5"), bytearray()
            for top, left in itertools.product(range(0, image.height, 4), range(0, image.width, 4)):
                alphas = image.crop((left, top, left + 4, top + 4)).tobytes()[3::4]
                data += struct.pack("<Q", sum(round(a / 17) << 4 * n for n, a in enumerate(alphas)))
                data += colours[len(data) : len(data) + 8]
            return bytes(data)
        case "PF_BC7":
            import ispc_texcomp

            surface = ispc_texcomp.RGBASurface(image.tobytes(), *image.size, 4 * image.width)
            profile = "ultrafast" if image.getextrema()[3][0] == 255 else "alpha_ultrafast"
            return ispc_texcomp.compress_blocks_bc7(
                surface, ispc_texcomp.BC7EncSettings.from_profile(profile)
            )
    file = io.BytesIO()
    image = image.convert("RGB") if pixel_format in ("PF_DXT1", "PF_BC5") else image
    image.save(file, "DDS", pixel_format=_DDS[pixel_format])
    return file.getvalue()[-image.width * image.height // (2 if pixel_format == "PF_DXT1" else 1) :]


def _whole_blocks(image):
    whole = Image.new("RGBA", (-(-image.width // 4) * 4, -(-image.height // 4) * 4))
    whole.paste(image.resize(whole.size, Image.Resampling.NEAREST))
    whole.paste(image)
    return whole


def texture(
    path, image, pixel_format="PF_DXT1", engine="4.27", zen=False, bulk=".ubulk", mips=None, **options
):
    """Return a texture's files by suffix. `image` may be a list of slices; `mips` is all of them by default.

    `bulk` says where the mips over 64 pixels go: `inline`, `end`, `.ubulk`, `.uptnl` or `.m.ubulk`.
    A list gives the place of each mip, the rest being inline. `options` are those of `cooked`.
    """
    slices = [one.convert("RGBA") for one in (image if isinstance(image, list) else [image])]
    width, height = slices[0].size
    smallest = 4 if pixel_format in BLOCK_FORMATS and engine.startswith("4.") else 1
    levels = []
    for level in range(mips or max(width, height).bit_length()):
        size = max(1, width >> level), max(1, height >> level)
        scaled = [
            Image.merge("RGBA", [b.resize(size, Image.Resampling.BOX) for b in s.split()]) for s in slices
        ]
        data = b"".join(encode(one, pixel_format) for one in scaled)
        levels.append((max(smallest, size[0]), max(smallest, size[1]), data))
    if isinstance(bulk, str):
        bulk = [bulk for *size, _ in levels if max(size) > 64]
    return cooked(path, levels, pixel_format, engine, zen, bulk, slices=len(slices), **options)


def files(path, parts):
    return {path.rpartition(".")[0] + suffix: data for suffix, data in parts.items()}


def cooked(
    path,
    levels,
    pixel_format,
    engine="4.27",
    zen=False,
    places=(),
    *,
    slices=1,
    cls="Texture2D",
    first_mip=0,
    unversioned=False,
    split=True,
    flags=0,
    next_format="None",
):
    """Wrap mips that are already encoded, each `(width, height, data)`. Each record also gets `flags`."""
    release = tuple(map(int, engine.split(".")))
    places = [*places, *["inline"] * len(levels)]
    if zen or release >= (4, 26):
        flags |= 0x10000 if set(places) & set(_SIDE_FILES) else 0
    stem = path.rpartition(".")[0]
    root, _, inner = stem.rpartition("/Content/")
    mount = root.rpartition("/")[2] if "/Plugins/" in root or root == "Engine" else "Game"

    def build(header_size, export_size):
        maker = PackageMaker(f"/{mount}/{inner}", unversioned=unversioned)
        out = _properties(maker, unversioned, release, *levels[0][:2]) + bytes(4)
        out += (b"\5\0\5\0" if release >= (5, 4) else b"\1\0\1\0") + struct.pack("<i", 1)
        out += struct.pack("<i", 1) if release >= (5, 3) and cls == "Texture2D" else b""
        out += maker.name(pixel_format)
        skip_at, skip_code = len(out), "<q" if release >= (4, 20) else "<i"
        out = bytearray(out + struct.pack(skip_code, 0) + bytes(16 if release >= (5, 0) else 0))
        packed = slices | (1 << 31 if "Cube" in cls and release >= (4, 24) else 0)
        out += struct.pack("<iiI", levels[0][0] << first_mip, levels[0][1] << first_mip, packed)
        out += fstring(pixel_format) + struct.pack("<ii", first_mip, len(levels))
        outside = dict.fromkeys(("end", *_SIDE_FILES), b"")
        for (width, height, data), place in zip(levels, places, strict=False):
            out += struct.pack("<i", 1) if release < (5, 0) else b""
            record = _FLAGS[place] | (flags if place in _SIDE_FILES else flags & ~0x10000)
            offset = len(outside.get(place, b""))
            if release >= (5, 2):
                offset = len(out) + 4 if place == "inline" else offset
                out += struct.pack("<i", maker.bulk(offset, len(data), record))
            else:
                if place == "inline":
                    offset = header_size + len(out) + (28 if record & 0x2000 else 20)
                elif place != "end" and not record & 0x10000:
                    offset -= header_size + export_size
                out += struct.pack(
                    "<Iqqq" if record & 0x2000 else "<Iiiq", record, len(data), len(data), offset
                )
            if place == "inline":
                out += data
            else:
                outside[place] += data
            out += struct.pack("<ii", width, height)
            out += struct.pack("<i", 1 if cls == "TextureCube" else slices) if release >= (4, 20) else b""
        out += bytes(4 if release >= (4, 23) else 0)
        struct.pack_into(skip_code, out, skip_at, len(out) + (-skip_at if release >= (5, 0) else header_size))
        out += maker.name(next_format)
        maker.export(stem.rpartition("/")[2], f"/Script/Engine.{cls}", bytes(out))
        end = outside.pop("end")
        return maker, len(out), end, {suffix: data for suffix, data in outside.items() if data}

    maker, size, _, _ = build(0, 0)
    maker, _, end, side_files = build(len(maker.legacy(engine)[".uasset"]), size)
    assert not (zen and end), "a Zen package has no bulk data at its end"
    return (maker.zen(engine) if zen else maker.legacy(engine, end=end, split=split)) | side_files


def _properties(maker, unversioned, release, width, height):
    """`ImportedSize`, so that the JSON view has something; an empty set if there are no tags."""
    if unversioned:
        return b"\0\1"
    if release >= (5, 4):
        kind = maker.name("StructProperty") + struct.pack("<i", 1) + maker.name("IntPoint")
        kind += struct.pack("<i", 1) + maker.name("/Script/CoreUObject") + struct.pack("<iiB", 0, 8, 8)
    else:
        kind = maker.name("StructProperty") + struct.pack("<ii", 8, 0) + maker.name("IntPoint") + bytes(17)
    tag = maker.name("ImportedSize") + kind + struct.pack("<ii", width, height)
    return bytes(release >= (5, 4)) + tag + maker.name("None")


def virtual_texture(path, image, pixel_format="PF_DXT1", side=16, border=4, holes=()):
    """A virtual texture of 5.3 with one mip, in a `.ubulk`. `holes` are absent tiles, as (across, down)."""
    across, down, whole = -(-image.width // side), -(-image.height // side), side + 2 * border
    tiles = {}
    for x, y in itertools.product(range(across), range(down)):
        if (x, y) not in holes:
            address = sum((x >> bit & 1) << 2 * bit | (y >> bit & 1) << 2 * bit + 1 for bit in range(8))
            left, top = x * side - border, y * side - border
            tiles[address] = encode(image.crop((left, top, left + whole, top + whole)), pixel_format)
    order, data = sorted(tiles), b"".join(tiles[address] for address in sorted(tiles))
    starts = [a for a in range(order[-1] + 2) if a == 0 or (a in tiles) != (a - 1 in tiles)]
    offsets = [order.index(a) if a in tiles else 0xFFFFFFFF for a in starts]

    def words(*values):
        return struct.pack(f"<{len(values)}I", *values)

    maker = PackageMaker("/Game/" + path.rpartition("/Content/")[2].rpartition(".")[0], unversioned=True)
    table = bytes(16) + words(*image.size, 1) + fstring(pixel_format) + words(0, 0, 1)
    table += words(1, 1, 1, 1, side, border, 1, len(data) // len(tiles), 1, *image.size, 1, 0, 1, 0)
    table += words(1, across, down, order[-1] + 1, len(starts), *starts, len(offsets), *offsets, 0, 0, 0)
    table += fstring(pixel_format) + bytes(16) + words(1) + bytes(20) + words(len(data), 4) + b"\4" + words(4)
    table += words(maker.bulk(0, len(data), 0x10501))
    start = b"\0\1" + bytes(4) + b"\1\0\1\0" + words(1, 1) + maker.name(pixel_format)
    export = start + struct.pack("<q", 8 + len(table)) + table + maker.name("None")
    maker.export(maker.package_name.rpartition("/")[2], "/Script/Engine.Texture2D", export)
    return maker.legacy("5.3") | {".ubulk": data}
