"""Pictures of another size, with new alpha, or where the game has no texture."""

import io
import itertools
import json
import shutil
import struct

import numpy as np
import pytest
from PIL import Image

from pakfs.assets.classes.texture.decode import decode
from pakfs.assets.classes.texture.platform_data import find_platform_data, table_pieces
from pakfs.assets.classes.texture.resizing import Shape, plan_mips
from pakfs.assets.package import PackageEdit, PackageLoader
from pakfs.assets.source import EditError
from tests.helpers import games, real_assets
from tests.helpers.cli import invoke
from tests.helpers.judges import shared
from tests.helpers.maketexture import files, picture, png_of, texture, virtual_texture
from tests.helpers.textures import FORMS, PATH, asset_of, compile_png, mean_error, shown
from tests.helpers.trees import write_tree

REAL = [entry for entry in real_assets.MEDIA if entry["kind"] == "texture"]
SUFFIXES = (".uasset", ".uexp", ".ubulk", ".uptnl", ".m.ubulk")


def compiled(parts, image):
    changed = parts | compile_png(asset_of(parts), png_of(image)).parts
    return {suffix: data for suffix, data in changed.items() if data}


def table(asset):
    return find_platform_data(PackageLoader(), asset_of(asset) if isinstance(asset, dict) else asset)


def stored(asset, payload):
    return payload.file(asset).read(payload.offset, payload.size)


def parts_of(asset):
    blobs = {suffix: asset.header if suffix == ".uasset" else asset.part(suffix) for suffix in SUFFIXES}
    return {suffix: blob.read(0, blob.size) for suffix, blob in blobs.items() if blob and blob.size}


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_the_result_is_what_cooking_a_picture_of_that_size_gives(form):
    new = Image.new("RGBA", (256, 128), (9, 99, 199, 50))
    result = compiled(texture(PATH, picture(256, 256), "PF_B8G8R8A8", **form), new)
    if isinstance(form.get("bulk"), list) or form.get("bulk") == ".uptnl":
        form = form | {"bulk": ".ubulk"}
    wanted = texture(PATH, new, "PF_B8G8R8A8", **form)
    if not form.get("unversioned"):  # `ImportedSize` stays
        holder = ".uexp" if ".uexp" in wanted else ".uasset"
        wanted[holder] = wanted[holder].replace(struct.pack("<ii", 256, 128), struct.pack("<ii", 256, 256), 1)
    if form["engine"] == "5.5":  # the maker has the properties end with the export
        del result[".uasset"], wanted[".uasset"]
    assert result == wanted


@pytest.mark.parametrize(
    ("engine", "size", "inline", "last"),
    [
        ("4.27", (1024, 32), 8, 4),
        ("5.3", (512, 8), 9, 1),
        ("5.3", (256, 256), 7, 1),
        ("4.18", (32, 32), 6, 4),
    ],
)
def test_mips_lie_where_the_cooker_puts_them(engine, size, inline, last):
    result = compiled(texture(PATH, picture(128, 128), engine=engine), picture(*size))
    mips = table(result).mips
    assert (sum(mip.is_inline for mip in mips), len(mips)) == (inline, max(size).bit_length())
    assert (mips[-1].width, mips[-1].height, ".ubulk" in result) == (last, last, inline < len(mips))
    assert mean_error(shown(result), picture(*size)) < 5


def test_a_texture_with_one_mip_or_no_side_file_stays_so():
    assert len(table(compiled(texture(PATH, picture(), mips=1), picture(200, 12))).mips) == 1
    assert ".ubulk" not in compiled(texture(PATH, picture()), picture(256, 256))


@pytest.mark.parametrize(
    ("slices", "options", "size", "nearest"),
    [
        (1, {}, (100, 700), "128x512"),
        (1, {}, (2, 16), "4x16"),
        (1, {"mips": 1}, (101, 31), "100x32"),
        (1, {"mips": 1}, (20000, 4), "8192x4"),
        (1, {"mips": 1, "engine": "5.3"}, (20000, 4), "16384x4"),
        (6, {"cls": "TextureCube"}, (32, 32), "32x192"),
        (3, {"cls": "Texture2DArray", "mips": 1}, (32, 50), "32x48"),
    ],
)
def test_a_size_that_cannot_be_is_refused_with_the_nearest_that_can(slices, options, size, nearest):
    parts = texture(PATH, [picture(16, 16)] * slices, **options)
    with pytest.raises(EditError, match=f"the nearest size that it can take is {nearest}$"):
        compiled(parts, Image.new("L", size))
    size = tuple(map(int, nearest.split("x")))
    assert shown(compiled(parts, Image.new("L", size))).size == size


@pytest.mark.parametrize("side", [8, 16])
@pytest.mark.parametrize("cls", ["TextureCube", "Texture2DArray"])
def test_slices_are_taken_from_top_to_bottom_and_never_mixed(cls, side):
    faces = [Image.new("RGB", (side, side), (40 * n, 0, 9)) for n in range(6)]
    stack = Image.fromarray(np.concatenate(faces))
    options = {"pixel_format": "PF_B8G8R8A8", "engine": "5.3", "cls": cls, "unversioned": True}
    assert compiled(texture(PATH, [picture(8, 8)] * 6, **options), stack) == texture(PATH, faces, **options)


def test_a_volume_halves_in_depth_too():
    parts = texture(PATH, [picture(4, 4)] * 4, "PF_G16", "5.3", cls="VolumeTexture", mips=2)
    result = compiled(parts, Image.fromarray(np.repeat(np.uint8([0, 20, 100, 200]), 4).reshape(8, 2)))
    values = [stored(asset_of(result), mip.payload)[::2] for mip in table(result).mips]
    assert values[1:] == [bytes([10, 150]), bytes([80])]


@pytest.mark.parametrize("form", FORMS[1::4], ids=str)
def test_alpha_turns_bc1_into_bc3(form):
    new = picture(128, 128, 4, alpha=True)
    result = compiled(texture(PATH, picture(128, 128), **form), new)
    assert table(result).form.name == "PF_DXT5" and mean_error(shown(result), new) < 4


def given(asset, other):
    """Return a texture with the encoded mips of another."""
    data, others = table(asset), table(other)
    top, edit = others.mips[0], PackageEdit(PackageLoader().load(asset))
    plan = plan_mips(data, Shape(others.form, top.width, top.height, len(others.mips) > 1))
    mips = [new._replace(data=stored(other, mip.payload)) for new, mip in zip(plan, others.mips, strict=True)]
    edit.set_pieces(data.table.export, table_pieces(edit, data, others.form, mips, False))
    return asset.with_parts(edit.save().parts)


def flat_textures():
    assets = [(entry, real_assets.open_media(entry)[1]) for entry in REAL if not entry["virtual"]]
    return [(entry, asset) for entry, asset in assets if entry["class"] == "Texture2D"]


def test_a_real_texture_given_the_mips_of_another_has_its_bytes(corpus):
    def from_the_skip_offset(asset):
        package, where = PackageLoader().load(asset), table(asset).table
        export = package.exports[where.export]
        return package.read(export.offset, export.size)[where.start + 8 : where.end], parts_of(asset).get(
            ".ubulk"
        )

    count = 0
    for (entry, asset), (others, other) in itertools.permutations(flat_textures(), 2):
        streams = [bool(asset.part(".ubulk")), bool(other.part(".ubulk"))]
        if entry["engine"] == others["engine"] >= "5.5" and streams != [False, True] and count < 400:
            assert from_the_skip_offset(given(asset, other)) == from_the_skip_offset(other)
            count += 1
    assert count > 100


def test_a_real_texture_given_another_size_and_then_its_own_is_itself_again(corpus):
    for entry in (entry for entry in REAL if not entry["virtual"] and "ETC2" not in entry["pixel_format"]):
        _, asset = real_assets.open_media(entry)
        width = 128 if entry["mips"] > 7 else 8
        other = Image.new("L", (width, width * entry["slices"] if entry["slices"] > 1 else width), 99)
        other = other.resize((32, 32 * entry["slices"])) if entry["width"] == width else other
        resized = asset.with_parts(compile_png(asset, png_of(other)).parts)
        assert shown(resized).size == other.size
        assert parts_of(given(resized, asset)) == parts_of(asset), real_assets.label(entry)


@pytest.mark.parametrize("name", ["T_Virtual", "T_UDIM"])
@pytest.mark.parametrize("with_properties", [True, False])
def test_real_tiles_come_out_as_the_cooker_made_them(corpus, name, with_properties, monkeypatch):
    """Give the texture another picture, and then its own."""
    _, asset = real_assets.open_media(next(entry for entry in REAL if name in real_assets.label(entry)))
    own, tiles = shown(asset), table(asset).tiles
    if not with_properties:
        monkeypatch.setattr("pakfs.assets.document.documents.Documents.document", lambda *_: [{"$error": ""}])
        negative = Image.eval(own, lambda value: 255 - value)
    other = Image.new("RGB", own.size, (1, 130, 7)) if with_properties else negative
    again = asset.with_parts(compile_png(asset, png_of(other)).parts)
    again = again.with_parts(compile_png(again, png_of(own)).parts)
    for mip in tiles.mips:
        first, second = (
            decode(table(asset).form, each.part(".ubulk").read(mip.base, tiles.stride), 136, 136)
            for each in (asset, again)
        )
        if 1 < mip.width <= 8:  # each encoder has its own guess for a block of many colours
            continue
        assert mean_error(first, second) < (4 if mip.width >= 128 else 9), mip.width
    colours = [PackageLoader().load(each) for each in (asset, again)]
    colours = [
        struct.unpack("<4f", each.read(each.exports[0].offset + tiles.colour_at, 16)) for each in colours
    ]
    assert colours[1] == pytest.approx(colours[0], abs=0.02)


def build(tmp_path, game, edits, output="M_P.pak"):
    write_tree(tmp_path / "mod", edits)
    return invoke("build", tmp_path / "mod", tmp_path / output, "--game", game, "--patch")


def picture_in(path, *sources):
    """Return a texture's picture with a mod installed."""
    result = invoke("extract", *sources, sources[-1].parent / "out", "--view", "png,json", "--force")
    assert result.code == 0, result.err
    return Image.open(sources[-1].parent / "out" / f"{path}.png")


@pytest.mark.parametrize("name", ["texture-of-another-size", "virtual-texture-edit"])
def test_the_reported_cases(tmp_path, name):
    folder = shutil.copytree(shared(f"asset-cases/{name}"), tmp_path / "case")
    case = json.loads((folder / "case.json").read_text())
    assert invoke("build", folder / "mod", tmp_path / "M_P.pak", "--game", folder / "game").code == 0
    image = Image.open(io.BytesIO(invoke("cat", tmp_path / "M_P.pak", case["path"] + ".png").raw))
    assert mean_error(image, Image.new("RGB", case["size"], tuple(case["colour"]))) < 4


@pytest.mark.parametrize("make", [games.make_game, games.make_container_game])
@pytest.mark.parametrize(
    ("size", "alpha", "form", "mips"),
    [((256, 64), False, "PF_DXT1", 9), ((100, 20), True, "PF_DXT5", 1), ((33, 7), True, "PF_B8G8R8A8", 1)],
)
def test_a_picture_where_the_game_has_none_is_a_new_texture(tmp_path, make, size, alpha, form, mips):
    game, path, new = make(tmp_path / "X"), "Game/Content/Mine/Logos/T_New.uasset", picture(*size, 3, alpha)
    result = build(tmp_path, game, {f"{path}.png": png_of(new)})
    assert result.code == 0 and f"made like {games.TEXTURE}" in result.err
    mod = next(tmp_path.glob("M_P.utoc"), tmp_path / "M_P.pak")
    assert mean_error(picture_in(path, game, mod), new) < 6
    [export] = json.loads((tmp_path / "out" / f"{path}.json").read_text())
    assert (export["Name"], export["$pixel_format"], export["$mips"]) == ("T_New", form, mips)
    assert tuple(export["Properties"]["ImportedSize"].values()) == size
    assert invoke("check", mod, game).code == 0


def test_the_model_is_the_nearest_plain_texture(tmp_path):
    small = picture(16, 16)
    makers = {
        "A/B/T_Normal": lambda path: texture(path, small, "PF_BC5"),
        "A/B/T_Sky": lambda path: texture(path, [small] * 6, cls="TextureCube"),
        "A/B/T_Tiles": lambda path: virtual_texture(path, small),
        "A/T_Near": lambda path: texture(path, small),
        "A/A/T_Farther": lambda path: texture(path, small),
    }
    assets = {f"Game/Content/{name}.uasset": make for name, make in makers.items()}
    content = [files(path, make(path)) for path, make in assets.items()]
    edit = {"Game/Content/A/B/T_New.uasset.png": png_of(small)}
    game = games.make_game(tmp_path / "X", content[0] | content[1] | content[2])
    assert "no plain texture to make a new one like" in build(tmp_path, game, edit).err
    games.make_game(game, {path: data for asset in content for path, data in asset.items()})
    assert "made like Game/Content/A/T_Near.uasset" in build(tmp_path, game, edit).err


def test_the_recipe_in_the_guide(follow, home):
    (home / "sword_4k.png").write_bytes(png_of(picture(512, 256, 8)))
    (home / "logo.png").write_bytes(png_of(picture(90, 30, 9, alpha=True)))
    follow("docs/guide.md", "Replace a texture")
    for name, file in [("T_Sword", "sword_4k.png"), ("T_New", "logo.png")]:
        view = invoke("cat", home / "Art_P.pak", f"Game/Content/UI/{name}.uasset.png").raw
        assert mean_error(Image.open(io.BytesIO(view)), Image.open(home / file)) < 4


@pytest.mark.parametrize("name", ["T_Sword", "T_New"])
@pytest.mark.parametrize(("cut", "cause"), [(slice(-40), "cut short"), (slice(1, None), "not a PNG")])
def test_a_damaged_picture_gets_a_clear_error(tmp_path, name, cut, cause):
    edit = {f"Game/Content/UI/{name}.uasset.png": png_of(picture(256, 256))[cut]}
    result = build(tmp_path, games.make_game(tmp_path / "X"), edit)
    assert result.code == 5 and cause in result.err and not (tmp_path / "M_P.pak").exists()
