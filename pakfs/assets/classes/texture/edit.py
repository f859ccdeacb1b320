"""Give a texture another picture: in place if its size and format stay, and else with a new table of mips."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pakfs.assets.bulk import Payload
from pakfs.assets.classes.texture import encode, virtual_edit
from pakfs.assets.classes.texture.decode import with_rebuilt_blue
from pakfs.assets.classes.texture.encode import Pixels, difference
from pakfs.assets.classes.texture.formats import FORMATS, Decoding, PixelFormat
from pakfs.assets.classes.texture.levels import Level, Mask, encode_level, halved
from pakfs.assets.classes.texture.picture import Picture
from pakfs.assets.classes.texture.platform_data import PlatformData, find_platform_data, table_pieces
from pakfs.assets.classes.texture.resizing import (
    Shape,
    is_power_of_two,
    most_pixels_a_side,
    plan_mips,
    shape_for,
    side_step,
)
from pakfs.assets.package import Package, PackageEdit
from pakfs.assets.png.reading import UserPng
from pakfs.assets.source import Asset, Blob, Compiled, EditError
from pakfs.support.processes import Advance
from pakfs.support.progress import task
from pakfs.support.threads import ordered_map
from pakfs.unreal.packages import split_part

# Out of 255.
_VISIBLE_ERROR = 12
_MAX_BLUE_ERROR = 32  # rounding X and Y moves a flat normal's Z by up to half of this
_MAX_TINT = 2
_CLEARLY_CLOSER = 0.9
_PIECE = 4 << 20
_MOST_SAMPLED = 256  # the side of the mips that tell whether a texture is sRGB
_SRGB_FORMATS = ("PF_DXT", "PF_BC7", "PF_B8G8R8A8", "PF_R8G8B8A8", "PF_G8", "PF_R5", "PF_B5", "PF_ASTC")
_PLAIN_FORMATS = ("PF_DXT1", "PF_DXT5", "PF_BC7", "PF_B8G8R8A8", "PF_ASTC")
_PLAIN_COMPRESSIONS = ("TC_Default", "TC_BC7", "TC_EditorIcon")
_SPECIAL_GROUPS = ("NormalMap", "ColorLookupTable", "Terrain", "Data", "Bokeh", "map")


class _Survey(NamedTuple):
    """What a picture has, and how it differs from the game's."""

    painted: Mask | None  # in the channels that the format holds; None if the sizes differ
    is_same: bool
    has_alpha: bool
    had_alpha: bool
    has_tint: bool
    has_own_blue: bool


@dataclass(frozen=True)
class TextureEdit:
    """A texture that is about to get a picture. `properties` are None if they cannot be read."""

    package: Package
    data: PlatformData
    properties: Any
    png: UserPng

    def replace(self) -> Compiled:
        data, view = self.data, self.data.picture(self.package.asset)
        same_size = self.png.size == (view.width, view.height)
        obstacle = self._obstacle(same_size)
        if obstacle and not same_size:
            raise EditError(obstacle)
        if not same_size:
            shape_for(data, data.form, *self.png.size)  # refuses before any pixel is decoded
        survey = _survey(data.form, self.png, view, same_size)
        if survey.is_same:
            return Compiled({})
        if obstacle:
            raise EditError(obstacle)
        gains_alpha = survey.has_alpha and data.form.name == "PF_DXT1" and not data.tiles
        form = FORMATS["PF_DXT5"] if gains_alpha else data.form
        warnings = list(_losses(data.form, form, survey))
        if survey.painted is None or gains_alpha:
            compiled = self._rebuild(shape_for(data, form, *self.png.size))
        else:
            compiled = self._overwrite(survey.painted) if survey.painted.any() else Compiled({})
        return Compiled(compiled.parts, [*warnings, *compiled.warnings] or ())

    def is_plain(self) -> bool:
        """Tell whether this is an ordinary colour texture, and so a model for a new one."""
        data, properties = self.data, self.properties or {}
        is_special = any(word in str(properties.get("LODGroup")) for word in _SPECIAL_GROUPS)
        return (
            data.form.name.startswith(_PLAIN_FORMATS)
            and not (data.tiles or data.table.first_mip or is_special or self._obstacle(same_size=True))
            and str(properties.get("CompressionSettings", "TC_Default")).endswith(_PLAIN_COMPRESSIONS)
            and bool(data.mips)
            and self.is_srgb()
        )

    def create(self) -> Compiled:
        """Give a copy of a plain texture the picture, with the format and mips that its size allows."""
        (width, height), form = self.png.size, self.data.form
        if max(width, height) > (most := most_pixels_a_side(self.data)):
            raise EditError(f"the picture is {width}x{height} pixels; scale it to at most {most:,} a side")
        if width % side_step(form) or height % side_step(form):
            form = FORMATS["PF_B8G8R8A8"]
        elif form.name.startswith("PF_DXT"):
            strips = (np.asarray(self.png.rows(strip.start, strip.stop)) for strip in self.png.strips())
            form = FORMATS["PF_DXT1" if all(map(encode.is_opaque, strips)) else "PF_DXT5"]
        has_chain = len(self.data.mips) > 1 and is_power_of_two(width, height)
        return self._rebuild(Shape(form, width, height, has_chain), is_new=True)

    def _rebuild(self, shape: Shape, is_new: bool = False) -> Compiled:
        """Write a new table of mips. A new texture's `ImportedSize` follows; a replaced one keeps its own."""
        mips, errors, srgb = plan_mips(self.data, shape), [], is_new or self.is_srgb()
        self.png.load()
        sizes = [shape.form.size_of(mip.width, mip.height) * mip.slices for mip in mips]
        with task(f"encoding {self._name}", sum(sizes)) as advance:
            for number, level in zip(range(len(mips)), self._levels(None, srgb), strict=False):
                mips[number] = mips[number]._replace(data=bytearray(sizes[number]))
                stored = np.frombuffer(mips[number].data, np.uint8).reshape(-1, shape.form.block_size)
                errors.append(encode_level(shape.form, level, stored, advance))
        self.png.unload()
        edit = PackageEdit(self.package)
        edit.set_pieces(self.data.table.export, table_pieces(edit, self.data, shape.form, mips, is_new))
        wanted = [(*mip[:3], zlib.crc32(mip.data)) for mip in mips]
        del mips, stored, level  # saving makes copies enough
        compiled = edit.save()
        asset = self.package.asset.with_parts(compiled.parts)
        written = find_platform_data(self.package.loader, asset)
        if not written or wanted != [(*mip[1:4], _checksum(asset, mip.payload)) for mip in written.mips]:
            raise EditError("the texture's new mips do not read back; this is a fault in pakfs")
        return Compiled(compiled.parts, [*_detail_lost(shape.form, errors[0]), *compiled.warnings])

    def is_srgb(self) -> bool:
        """Tell whether the values are sRGB. Without the properties, the game's own mips tell."""
        data, asset = self.data, self.package.asset
        if not data.form.name.startswith(_SRGB_FORMATS) or data.form.variant == "HDR":
            return False
        if self.properties is not None:
            return self.properties.get("SRGB", True) is not False
        small = [
            picture for picture in data.pictures(asset) if max(picture.width, picture.height) <= _MOST_SAMPLED
        ]
        errors = {True: 0, False: 0}
        for srgb in errors if small and not (data.mips and data.mips[0].slices > 1) else ():
            level = Level.of(_rows(small[0], 0, small[0].height))
            for picture in small[1:]:
                level = halved(level, srgb)
                if (level.width, level.height) == (picture.width, picture.height):
                    off = difference(level.rows(0, level.height), _rows(picture, 0, picture.height))
                    errors[srgb] += int(off.sum()) * _MOST_SAMPLED // level.width
        return errors[False] >= _CLEARLY_CLOSER * errors[True]

    @property
    def _name(self) -> str:
        return split_part(self.package.asset.path)[0].rpartition("/")[2]

    def _obstacle(self, same_size: bool) -> str | None:
        """Say why the texture cannot take the picture."""
        data, asset = self.data, self.package.asset
        if data.form.decoding is Decoding.ETC:
            return f"a texture in {data.form.name} is read-only; remove this file, or undo the edit"
        payloads = data.payloads()
        if data.has_other_formats or any(payload.duplicated for payload in payloads):
            return "a texture that is stored more than once is read-only; remove this file, or undo the edit"
        if data.tiles and not all(mip.payload for mip in data.tiles.mips):
            return "a virtual texture with compressed tiles is read-only; remove this file, or undo the edit"
        missing = next((payload for payload in payloads if payload.file(asset) is None), None)
        if missing and (same_size or data.tiles):
            return (
                f"a larger mip is in {self._name}{missing.suffix}, which is missing or cut short, so the old"
                " picture would stay; add the archive that holds it to the game's sources"
            )
        if data.tiles and not same_size:
            top = data.tiles.mips[0]
            return f"a virtual texture keeps its size; scale the picture to {top.width}x{top.height}"
        for payload, following in pairwise(sorted(payloads)):
            if payload.suffix == following.suffix and payload.offset + payload.size > following.offset:
                return "the texture's mips overlap; the game's asset is damaged"
        return None

    def _levels(self, painted: Mask | None, srgb: bool) -> Iterator[Level]:
        (width, rows), slices = self.png.size, self.data.mips[0].slices if self.data.mips else 1
        level = Level(width, rows // slices, slices, lambda *rows: np.asarray(self.png.rows(*rows)), painted)
        while True:
            yield level
            level = halved(level, srgb, self.data.class_name == "VolumeTexture")
            self.png.unload()

    def _overwrite(self, painted: Mask) -> Compiled:
        """Encode the painted blocks where they lie."""
        data, asset = self.data, self.package.asset
        holders = {payload.suffix: payload.file(asset) for payload in data.payloads()}
        files = {suffix: _buffer(file) for suffix, file in holders.items() if file}
        with task(f"encoding {self._name}", sum(payload.size for payload in data.payloads())) as advance:
            warnings = (self._write_tiles if data.tiles else self._write_mips)(painted, files, advance)
        self.png.unload()
        parts = {suffix: file.getvalue() for suffix, file in files.items()}
        if find_platform_data(self.package.loader, asset.with_parts(parts)) != data:
            raise EditError("the texture's mips overlap its other data; the game's asset is damaged")
        return Compiled(parts, warnings)

    def _write_mips(self, painted: Mask, files: dict[str, BytesIO], advance: Advance) -> list[str]:
        form, errors = self.data.form, []
        levels = enumerate(self._levels(painted, self.is_srgb()))
        for mip in self.data.mips:
            level = next(level for number, level in levels if number == mip.level)
            if form.size_of(level.width, level.height) * level.slices != mip.payload.size:
                raise EditError(
                    f"its {mip.width}x{mip.height} mip is not half the one before, as the engine's are"
                )
            stored = np.frombuffer(_part(files, mip.payload), np.uint8)
            errors.append(encode_level(form, level, stored.reshape(-1, form.block_size), advance))
        return _detail_lost(form, errors[0])

    def _write_tiles(self, painted: Mask, files: dict[str, BytesIO], advance: Advance) -> list[str]:
        tiles, package, srgb = self.data.tiles, self.package, self.is_srgb()
        assert tiles
        if (tiles.mips[0].width, tiles.mips[0].height) != self.png.size:
            raise EditError(
                "the virtual texture is too large or too sparse to be shown whole, and so read-only"
            )
        modes, results = virtual_edit.address_modes(tiles, package.asset, self.properties), []
        chunks = {payload: _part(files, payload) for payload in self.data.payloads()}
        for mip, level in zip(tiles.mips, self._levels(painted, srgb), strict=False):
            assert mip.payload
            results.append(virtual_edit.encode_tiles(tiles, mip, level, modes, chunks[mip.payload], advance))
        header = package.asset.header
        for position, value in list(virtual_edit.summaries(tiles, chunks, level, srgb)):
            at = package.exports[self.data.table.export].offset + position
            suffix, at = (package.suffix, at) if at < header.size else (".uexp", at - header.size)
            if suffix not in files:
                files[suffix] = _buffer(package.asset.part(suffix) or header)
            files[suffix].getbuffer()[at : at + len(value)] = value
        error, is_lost = results[0]
        lost = [
            "the virtual texture has no tiles where its view is empty, so what is painted there is dropped"
        ]
        return [*_detail_lost(tiles.form, error), *lost * is_lost]


def _buffer(file: Blob) -> BytesIO:
    """Copy a file into memory. Neither this nor `getvalue` ever holds it twice."""
    buffer = BytesIO()
    buffer.writelines(file.read(offset, _PIECE) for offset in range(0, file.size, _PIECE))
    return buffer


def _part(files: dict[str, BytesIO], payload: Payload) -> memoryview:
    return files[payload.suffix].getbuffer()[payload.offset : payload.offset + payload.size]


def _checksum(asset: Asset, payload: Payload) -> int:
    checksum = 0
    if span := payload.span(asset):
        for offset in range(0, span.size, _PIECE):
            checksum = zlib.crc32(span.read(offset, _PIECE), checksum)
    return checksum


def _rows(view: Picture, top: int, bottom: int) -> Pixels:
    bands = list(view.bands(top, bottom))
    pixels = np.concatenate([encode.as_pixels(view.form, view.decode(band)) for band in bands])
    return pixels[top - bands[0].start : bottom - bands[0].start]


def _survey(form: PixelFormat, png: UserPng, view: Picture, same_size: bool) -> _Survey:
    painted = np.empty((view.height, view.width), bool) if same_size else None

    def look(strip: range) -> tuple[bool, ...]:
        new, differs, had_alpha = np.asarray(png.rows(strip.start, strip.stop)), True, False
        kept = encode.kept(form, new)
        if painted is not None:
            old = _rows(view, strip.start, strip.stop)
            differs = not np.array_equal(encode.words(new), encode.words(old))
            had_alpha = not encode.is_opaque(old)
            painted[strip.start : strip.stop] = encode.words(kept) != encode.words(encode.kept(form, old))
        has_tint = form.channels == "L" and difference(new, kept)[..., :3].max() > _MAX_TINT
        has_own_blue = form.channels == "RG" and _has_own_blue(form, new)
        return differs, not encode.is_opaque(new), had_alpha, has_tint, has_own_blue

    png.load()
    differs, has_alpha, had_alpha, *others = map(any, zip(*ordered_map(look, png.strips()), strict=True))
    if painted is None and form.channels == "RGBA":
        had_alpha = not all(
            encode.is_opaque(_rows(view, band.start, band.stop)) for band in view.bands(0, view.height)
        )
    return _Survey(painted, not differs, has_alpha, had_alpha, *others)


def _has_own_blue(form: PixelFormat, pixels: Pixels) -> bool:
    """Tell whether blue is other than the view of a format with only red and green would show."""
    blue = pixels[..., 2]
    if form.normal_map:
        blue = difference(blue, np.asarray(with_rebuilt_blue(Image.fromarray(pixels)))[..., 2])
    return bool(blue.max() > _MAX_BLUE_ERROR)


def _losses(old_form: PixelFormat, form: PixelFormat, survey: _Survey) -> Iterator[str]:
    """Name what the user painted and the format cannot hold, and what their editor may have dropped."""
    if form is not old_form:
        yield (
            "the picture has alpha, so the texture turns from BC1 (PF_DXT1) into BC3 (PF_DXT5), of twice the "
            "size; the alpha shows only if the game's material uses it"
        )
    if form.channels != "RGBA" and survey.has_alpha:
        yield f"{form.name} has no alpha here, so the picture's transparency is dropped"
    if survey.had_alpha and not survey.has_alpha:
        yield "the picture is opaque, so the alpha of the game's texture, which may be a mask, is lost"
    if survey.has_tint:
        yield f"{form.name} has one channel, so the picture's colours become grey"
    if survey.has_own_blue:
        yield f"{form.name} holds only red and green, so the picture's blue is dropped"
    if form.is_wide:
        yield f"{form.name} holds more than a PNG view shows; the new pixels have 8 bits, within 0 to 1"


def _detail_lost(form: PixelFormat, error: float) -> list[str]:
    warning = f"{form.name} loses fine detail: values are off by {error:.0f} of 255 on average"
    return [warning] if error > _VISIBLE_ERROR else []
