"""Meshes as glTF: real ones against their answers, and made ones in every layout, read by trimesh."""

import io
import json
import struct
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from pakfs.assets.source import Asset, BytesBlob, Resolver
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import KINDS
from pakfs.support.errors import CorruptError, PakError
from tests.helpers import maketexture, real_assets
from tests.helpers.judges import judge
from tests.helpers.makemesh import BONES, material, skeletal_mesh, static_mesh, surface
from tests.helpers.real_assets import FilesResolver

MESHES = real_assets.ASSETS / "meshes"
ANSWERS = json.loads((MESHES / "answers.json").read_bytes()) if real_assets.PRESENT else []
RELEASES = [*(f"4.{minor}" for minor in range(14, 28)), *(f"5.{minor}" for minor in range(9)), "6.0"]
MAKERS = pytest.mark.parametrize("make", [static_mesh, skeletal_mesh])
PATH = "Game/Content/M.uasset"


def view_of(parts, others=None):
    resolver = FilesResolver(maketexture.files(PATH, parts) | (others or {}))
    (view,) = Decoder(resolver).viewer(KINDS["glb"]).find(resolver.asset(PATH))
    return view


class Glb:
    def __init__(self, view, extracted=False):
        self.data = b"".join(view.extracted() if extracted else view.pieces())
        length, size = struct.unpack_from("<8xII", self.data)
        assert length == len(self.data) and (extracted or length == view.size)
        self.json, self.buffer = json.loads(self.data[20 : 20 + size]), self.data[28 + size :]
        self.primitives = self.json["meshes"][0]["primitives"]

    def view(self, number):
        view = self.json["bufferViews"][number]
        return self.buffer[view["byteOffset"] :][: view["byteLength"]], view.get("byteStride")

    def attribute(self, name):
        accessor = self.json["accessors"][self.primitives[0]["attributes"][name]]
        dtype = np.dtype({5121: "u1", 5123: "<u2", 5126: "<f4"}[accessor["componentType"]])
        data, stride = self.view(accessor["bufferView"])
        shape = accessor["count"], int(accessor["type"][-1])
        return np.ndarray(shape, dtype, data, accessor["byteOffset"], (stride, dtype.itemsize))

    def textures(self):
        """The names of the first material's base colour and normal map."""
        first = self.json["materials"][0]
        uses = first["pbrMetallicRoughness"].get("baseColorTexture"), first.get("normalTexture")
        return tuple(use and self.json["images"][use["index"]]["name"] for use in uses)

    def picture(self, number):
        return Image.open(io.BytesIO(self.view(self.json["images"][number]["bufferView"])[0]))

    def parts(self):
        """The primitives as trimesh reads them."""
        return list(trimesh.load_scene(io.BytesIO(self.data), "glb", process=False).geometry.values())


def real_view(answer):
    root = real_assets.ASSETS.parent if answer["root"] == "shared" else MESHES / "samples"
    if answer["member"]:
        resolver, path = real_assets.archive_resolver(root / answer["paths"][0]), answer["member"]
    else:
        path = Path(answer["paths"][0]).stem + ".uasset"
        names = [path, *(Path(other).name for other in [*answer["paths"][1:], *answer.get("also", ())])]
        paths = [*answer["paths"], *answer.get("also", ())]
        resolver = FilesResolver(
            {name: (root / file).read_bytes for name, file in zip(names, paths, strict=True)}
        )
    return Decoder(resolver).viewer(KINDS["glb"]).find(resolver.asset(path))[0]


def check_geometry(glb, side=5):
    made = surface(side)
    first, second = glb.parts()
    assert np.array_equal(np.concatenate([first.faces, second.faces]), made.triangles)
    assert np.allclose(first.vertices, made.positions[:, [0, 2, 1]] / 100, atol=1e-6)
    assert (first.face_normals[:, 1] > 0).all()
    assert np.allclose(glb.attribute("NORMAL"), made.normals[:, [0, 2, 1]], atol=0.01)
    assert np.allclose(
        glb.attribute("TANGENT"), np.insert(made.tangents[:, [0, 2, 1]], 3, 1, axis=1), atol=0.01
    )
    sets = [name for name in glb.primitives[0]["attributes"] if name.startswith("TEXCOORD")]
    assert all(np.allclose(glb.attribute(name), made.uvs + n, atol=0.002) for n, name in enumerate(sets))
    if "skins" in glb.json:
        check_weights(glb)
    return len(sets)


def check_weights(glb):
    sets = [name[-1] for name in glb.primitives[0]["attributes"] if name.startswith("JOINTS")]
    joints, weights = (np.hstack([glb.attribute(kind + n) for n in sets]) for kind in ("JOINTS_", "WEIGHTS_"))
    for vertex, expected in [(0, {"head": 0.6, "root": 0.4}), (-1, {"tail": 0.6, "spine": 0.4})]:
        used = weights[vertex] > 0
        names = [glb.json["nodes"][joint]["name"] for joint in joints[vertex][used]]
        amounts = weights[vertex][used] / np.iinfo(weights.dtype).max
        assert dict(zip(names, amounts, strict=True)) == pytest.approx(expected) and len(names) == 2
    assert not joints[weights == 0].any() and len(glb.json["skins"][0]["joints"]) == len(BONES)


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: f"{answer['name'][:20]}-{answer['engine']}")
def test_real_meshes(corpus, answer):
    glb = Glb(real_view(answer), extracted=answer["class"] == "StaticMesh")
    assert judge("check_glb").problems(glb.data, answer) == []
    assert sum(len(part.faces) for part in glb.parts()) == answer["triangles"]
    assert ("nanite" in glb.json["extras"]) == ("Nanite fallback" in answer["traits"])
    assert f"TEXCOORD_{answer['uv_sets'] - 1}" in glb.primitives[0]["attributes"]
    first = answer["sections"][0]
    assert "base_color" not in first or glb.textures() == (first["base_color"], first.get("normal"))


@MAKERS
@pytest.mark.parametrize("engine", RELEASES)
def test_every_release(make, engine):
    number = RELEASES.index(engine)
    options = {"zen": number > 11 and number % 2, "cloth": number % 3 == 0, "full_uvs": number % 2}
    glb = Glb(view_of(make("/Game/M", engine, uv_sets=3, materials=["/Game/M_Sand.M_Sand", None], **options)))
    assert check_geometry(glb) == 3
    # A Zen package of 5.0 to 5.2 has no names for what it imports.
    expected = "Part_0" if options["zen"] and engine in ("5.0", "5.1", "5.2") else "M_Sand"
    assert [each["name"] for each in glb.json["materials"]] == [expected, "Part_1"]


@MAKERS
@pytest.mark.parametrize(
    "engine", ["4.19", "4.23", "4.24", "4.25", "4.27", "5.0", "5.2", "5.5", "5.6", "5.8"]
)
def test_the_best_lod_that_is_present_shows(make, engine):
    can_stream = engine >= ("4.23" if make is static_mesh else "4.24")
    lods = ["removed", ".uptnl", ".ubulk", "inline"] if can_stream else ["removed", "inline"]
    parts = make("/Game/M", engine, side=16, lods=lods, cloth=True)
    for level, place in enumerate(lods[1:], 1):
        glb = Glb(view_of(parts))
        assert glb.json["extras"] == {"lod": level} and check_geometry(glb, 16 >> level)
        parts.pop(place, None)


@pytest.mark.parametrize(
    ("make", "engine", "options"),
    [
        (static_mesh, "4.16", {"fine_tangents": True}),
        (static_mesh, "4.19", {"fine_tangents": True}),
        (static_mesh, "4.27", {"fine_tangents": True, "min_lod": True}),
        (static_mesh, "4.27", {"side": 10, "lods": ["removed", "inline"], "removed_sizes": True}),
        (static_mesh, "5.1", {"properties": b"\0\0\0\0\1\0\1\0\0\0" * 30 + bytes(range(256)) * 99}),
        (skeletal_mesh, "4.14", {"influences": 8}),
        (skeletal_mesh, "4.24", {"influences": 8}),
        (skeletal_mesh, "4.27", {"min_lod": True, "wide_bones": True}),
        (skeletal_mesh, "4.27", {"variable": True, "influences": 6}),
        (skeletal_mesh, "5.3", {"influences": 12, "wide_weights": True}),
        (skeletal_mesh, "5.5", {"variable": True, "wide_bones": True, "wide_weights": True}),
        (skeletal_mesh, "5.1", {"properties": b"\0\0\0\0\1\0\0\0" * 110 + bytes(range(256)) * 240}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)[:50]),
)
def test_variants(make, engine, options):
    assert check_geometry(Glb(view_of(make("/Game/M", engine, **options))))


@MAKERS
def test_more_vertices_than_16_bits_can_number(make):
    assert check_geometry(Glb(view_of(make("/Game/M", side=182))), 182)


@pytest.mark.parametrize("engine", ["4.17", "4.27"])
def test_a_disabled_section_is_left_out(engine):
    assert len(Glb(view_of(skeletal_mesh("/Game/M", engine, disabled=True))).primitives) == 1


@pytest.mark.parametrize("engine", ["5.0", "5.3", "5.6"])
def test_nanite_is_noted(engine):
    for nanite in (False, True):
        glb = Glb(view_of(static_mesh("/Game/M", engine, nanite=nanite, lods=[".ubulk", "inline"])))
        assert ("fallback" in glb.json["extras"].get("nanite", "")) == nanite


@pytest.mark.parametrize("engine", ["4.18", "5.1"])
def test_what_gltf_forbids_is_mended(engine):
    def spoil(made):
        made.normals[0] = made.tangents[:2] = 0
        made.uvs[3] = np.nan, np.inf

    glb = Glb(view_of(static_mesh("/Game/M", engine, change=spoil)))
    normals, tangents = glb.attribute("NORMAL"), glb.attribute("TANGENT")[:, :3]
    assert np.allclose(np.linalg.norm([normals, tangents], axis=2), 1)
    assert np.allclose((normals * tangents)[:2].sum(1), 0, atol=1e-6)
    assert glb.attribute("TEXCOORD_0")[3].tolist() == [0, 0]


@MAKERS
def test_a_mesh_that_does_not_parse_gives_the_reason(make):
    def stray(made):
        made.triangles[0, 0] = 50

    with pytest.raises(CorruptError, match="a triangle with a vertex that it lacks"):
        view_of(make("/Game/M", change=stray)).read(0, 9)
    parts = make("/Game/M")
    counts = struct.pack("<4i", 12, 50, 12, 50)
    for changed, reason in [
        (parts[".uexp"].replace(counts, struct.pack("<4i", 12, 2**30, 12, 2**30)), "claims 1073741824 items"),
        (parts[".uexp"].replace(counts, struct.pack("<4i", 12, 50, 12, 49)), "buffers that differ in length"),
        (parts[".uexp"].replace(b"\0\0\0\0\1\0", b"\0\0\0\0\3\0"), "cooked for a server"),
    ]:
        with pytest.raises(PakError, match=reason):
            view_of(parts | {".uexp": changed}).size  # noqa: B018
    streamed = make("/Game/M", lods=[".ubulk"])
    with pytest.raises(PakError, match=r"no LOD with geometry; its \.ubulk or \.uptnl may be missing"):
        view_of(streamed | {".ubulk": b""}).read(0, 9)


class Counted(BytesBlob):
    bytes_read = 0

    def read(self, offset, size):
        Counted.bytes_read += len(data := super().read(offset, size))
        return data


@MAKERS
def test_listing_reads_the_header_and_the_size_needs_no_vertex(make):
    parts = {suffix: Counted(data) for suffix, data in make("/Game/M", side=150).items()}
    Counted.bytes_read = 0
    (view,) = Decoder(Resolver()).viewer(KINDS["glb"]).find(Asset(PATH, parts[".uasset"], parts.get))
    assert not view.has_size and Counted.bytes_read <= 2 * parts[".uasset"].size
    assert view.size > 2_000_000 and view.has_size and Counted.bytes_read < 80_000


def textured(textures, materials, size=(4, 4), **options):
    """The view of a mesh whose first slot has the material M_0. `textures` has pixel formats by path."""
    files = {}
    for name, pixel_format in textures.items():
        root, _, leaf = name[1:].partition("/")
        path, image = f"{root}/Content/{leaf}.uasset", Image.new("RGBA", size, (128, 64, 238, 9))
        files |= maketexture.files(path, maketexture.texture(path, image, pixel_format, **options))
    for number, arguments in enumerate(materials):
        files |= maketexture.files(
            f"Game/Content/M_{number}.uasset", material(f"/Game/M_{number}", **arguments)
        )
    return view_of(static_mesh("/Game/M", materials=["/Game/M_0.M_0"] * 2), files)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("T_Rock_R T_Rock_N T_Rock_D", ("T_Rock_D", "T_Rock_N")),
        ("RockMask RockBaseColor2 rock_nrm_4k", ("RockBaseColor2", "rock_nrm_4k")),
        ("T_Detail_D T_Macro_N T_Wall_BC T_Wall_N", ("T_Wall_BC", "T_Wall_N")),
        ("T_Metal_Albedo T_Color_Mask", ("T_Metal_Albedo", None)),
        ("T_D_Grey:PF_G8 T_Bumps:PF_BC5 T_C_Bark", ("T_C_Bark", "T_Bumps")),
        ("T_Default_D /Engine/T_White_D T_Odd_D:PF_BC5", (None, "T_Odd_D")),
    ],
)
def test_textures_are_chosen_by_their_names(names, expected):
    pairs = (name.partition(":")[::2] for name in names.split())
    textures = {name if "/" in name else f"/Game/{name}": form or "PF_DXT1" for name, form in pairs}
    glb = Glb(textured(textures, [{"textures": ["/Game/T_Absent_D", *textures]}]))
    assert glb.textures() == expected and len(glb.json["images"]) == len(set(expected) - {None})


@pytest.mark.parametrize(
    ("name", "is_normal_map"), [("T_ASTC_6x6", False), ("T_EAC_RG11", True), ("T_Virtual", False)]
)
def test_phone_formats_and_virtual_textures_are_embedded(corpus, name, is_normal_map):
    entry = next(entry for entry in real_assets.MEDIA if name in (entry["member"] or ""))
    asset, files = real_assets.open_media(entry)[1], {}
    for suffix in ".uasset", ".uexp", ".ubulk":
        if part := asset.header if suffix == ".uasset" else asset.part(suffix):
            files[f"Game/Content/{name}{suffix}"] = part.read(0, part.size)
    files |= maketexture.files("Game/Content/M_0.uasset", material("/Game/M_0", [f"/Game/{name}"]))
    glb = Glb(view_of(static_mesh("/Game/M", materials=["/Game/M_0.M_0"] * 2), files))
    assert glb.textures() == ((None, name) if is_normal_map else (name, None))


def test_an_instance_goes_by_its_parameters_and_then_by_its_parent():
    textures = dict.fromkeys(["/Game/T_Glow", "/Game/T_Dirt_D", "/Game/T_Skin", "/Game/T_Base_N"], "PF_DXT1")
    parent = {"textures": ["/Game/T_Dirt_D", "/Game/T_Base_N"], "parent": "/Game/M_0"}  # in a circle
    for parameters, expected in [
        (
            {"Emissive Color": "/Game/T_Glow", "Layer": "/Game/T_Dirt_D", "BaseColor": "/Game/T_Skin"},
            "T_Skin",
        ),
        ({"Emissive Color": "/Game/T_Glow"}, "T_Dirt_D"),
        ({"Layer": "/Game/T_Glow"}, "T_Glow"),
    ]:
        instance = {"parent": "/Game/M_1", "parameters": parameters}
        assert Glb(textured(textures, [instance, parent])).textures() == (expected, "T_Base_N")
    assert Glb(textured(textures, [{"parent": "/Game/M_1"}, {"parent": "/Game/M_0"}])).textures() == (
        None,
        None,
    )


@pytest.mark.parametrize(
    ("size", "mips", "shown"), [((2048, 32), None, (1024, 16)), ((100, 2500), 1, (34, 834))]
)
def test_pictures_are_small_and_are_decoded_only_when_read(size, mips, shown, monkeypatch):
    textures = {"/Game/T_A_D": "PF_B8G8R8A8", "/Game/T_A_N": "PF_BC5"}
    view = textured(textures, [{"textures": list(textures)}], size, mips=mips)
    with monkeypatch.context() as patch:
        patch.setattr(Image, "new", None)
        assert view.size > 6 * shown[0] * shown[1] and view.read(0, 2000).startswith(b"glTF")
    stored, compressed = Glb(view), Glb(view, extracted=True)
    for glb in (stored, compressed):
        assert (glb.picture(0).size, glb.picture(0).getcolors()) == (
            shown,
            [(shown[0] * shown[1], (128, 64, 238))],
        )
        assert glb.picture(1).getpixel((9, 9)) == pytest.approx((128, 255 - 64, 238), abs=2)
        assert glb.parts()[0].visual.material.baseColorTexture.size == shown
    assert len(compressed.data) < len(stored.data) / 5
    assert all(view.read(at, 9001) == stored.data[at : at + 9001] for at in range(0, view.size + 9, 7777))
