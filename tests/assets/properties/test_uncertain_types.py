"""Values whose type the package or the mappings leave in doubt, and the rarer native structs."""

import json
import struct

import pytest

from pakfs.assets.document.documents import Documents
from pakfs.assets.package import PackageLoader
from tests.helpers import real_assets
from tests.helpers.cli import invoke
from tests.helpers.json_cases import case_of, one_value, table
from tests.helpers.judges import shared
from tests.helpers.makeprops import PropertyMaker, Types
from tests.helpers.wire import counted, fstring

ORANGE = {"R": 1.0, "G": 0.5, "B": 0.25, "A": 1.0}
ORANGE_AS_GUID = "3F8000003F0000003E8000003F800000"


def i32(*values):
    return struct.pack(f"<{len(values)}i", *values)


def cat(name, mappings="m.usmap"):
    folder = shared(f"asset-cases/{name}")
    flags = ["--mappings", folder / mappings] * (folder / mappings).exists()
    return invoke("cat", folder / "game", "Game/Content/Data/DT_Gear.uasset.json", *flags)


def with_map(class_name, name, key, value, entries, mappings=None):
    types = Types({class_name: {name: ("Map", key, value)}, "Track": {"N": "Int"}})
    maker = PropertyMaker(types)
    entries = entries(maker) if callable(entries) else entries
    maker.export("Asset", f"/Script/Game.{class_name}", {name: [{"Key": k, "Value": v} for k, v in entries]})
    return case_of(maker, mappings=mappings and types.usmap())


def test_a_struct_that_is_guessed_from_its_size_gets_a_warning():
    arguments = "Thing", "Tints", "Name", ("Struct", "LinearColor"), [("Day", ORANGE)]
    (note,) = with_map(*arguments).render().notes
    assert "Thing.Tints was guessed" in note and "--mappings" in note
    known = with_map(*arguments, mappings=True)
    assert (known.document()[0]["Properties"]["Tints"][0]["Value"], known.render().notes) == (ORANGE, ())
    assert not with_map(*arguments[:-1], []).render().notes
    assert "Tints was guessed" in cat("map-of-colours-shown-as-guids").err


def test_the_engines_own_maps_need_no_guess_and_views_with_the_old_guess_still_compile():
    name, colour = "VectorParameterValues", ("Struct", "LinearColor")
    case = with_map("DatasmithMaterialInstanceTemplate", name, "Name", colour, [("Day", ORANGE)])
    document = case.document()
    assert (document[0]["Properties"][name], case.render().notes) == ([{"Key": "Day", "Value": ORANGE}], ())
    document[0]["Properties"][name] = [{"Key": "Day", "Value": ORANGE_AS_GUID}]
    assert case.compile(document).parts == {}
    document[0]["Properties"][name].append({"Key": "Night", "Value": ORANGE_AS_GUID})
    assert case.patched(document).document()[0]["Properties"][name][1]["Value"] == ORANGE

    kinds = ("Struct", "MovieSceneTrackIdentifier"), ("Struct", "Track")
    case = with_map("MovieSceneEvaluationTemplate", "Tracks", *kinds, [(i32(3), {"N": 1})])
    assert case.document()[0]["Properties"]["Tracks"] == [{"Key": {"Value": 3}, "Value": {"N": 1}}]


def test_niagaras_redirects_decode_and_a_view_that_lacked_them_is_no_edit():
    def entries(maker):
        return [tuple(maker.name(name) + maker.name("None") + counted(b"") for name in ("Size", "User.Size"))]

    kind, name = ("Struct", "NiagaraVariable"), "UserParameterRedirects"
    case = with_map("NiagaraUserRedirectionParameterStore", name, kind, kind, entries)
    document = case.document()
    assert document[0]["Properties"][name][0]["Key"] == {"Name": "Size", "TypeDef": {}, "VarData": []}
    document[0]["Properties"][name] = {"$undecoded": "MapProperty", "$bytes": 48}
    assert case.compile(document).parts == {}


def _curve(maker):
    path = maker.value("SoftObject", "/Script/Game.Stats")
    return counted([struct.pack("<f", 0.5)]) + path + maker.properties("Stats", {"Power": 3})


def _gpu_parameters(maker):
    variadic = counted([maker.name("In") + i32(0)])
    function = maker.name("Sample") + fstring("Sample_0") + counted([]) + variadic + counted([])
    return fstring("Curve") + fstring("NiagaraDataInterfaceCurve") + counted([function])


def _shader_struct(maker):
    return b"\4" + i32(0) + maker.name("Vertex") + counted([maker.name("At") + b"\3" + i32(0) + b"\1\3"])


def _instances(maker):
    data = maker.properties("Stats", {"Power": 3})
    return b"\0" + counted([i32(maker.package.ref("/Script/Game.Stats"))]) + counted(data)


def _bag(maker):
    member = i32(0) + bytes(16) + maker.name("Speed") + b"\5" + b"\1\1" + i32(0)
    return i32(1) + counted([member]) + counted(b"data")


NATIVES = {  # the stored form, and a part of the JSON
    "AttributeCurve": (_curve, '"Values": [{"Power": 3}]'),
    "AnimationAttributeIdentifier": (
        lambda maker: maker.name("A") + maker.name("root") + i32(2) + maker.value("SoftObject", None),
        '"BoneName": "root", "BoneIndex": 2',
    ),
    "NiagaraDataInterfaceGPUParamInfo": (_gpu_parameters, '"VariadicInputs": [{"Name": "In"'),
    "ShaderValueTypeHandle": (_shader_struct, '"DimensionType": 1, "VectorElemCount": 3'),
    "SkeletalMeshSamplingRegionBuiltData": (i32(1, 7, 0, 0, 0, 0, 1, 9), '"Vertices": [9]'),
    "ClothTetherData": (lambda maker: maker.properties("Stats", {}) + i32(1, 1, 1, 2, 3), '"$bytes"'),
    "MaterialOverrideNanite": (lambda maker: i32(1, 0) + maker.properties("Stats", {}), '"OverrideMaterial"'),
    "InstancedStructContainer": (_instances, '[{"$struct": "/Script/Game.Stats", "Power": 3}]'),
    "InstancedPropertyBag": (_bag, '"$bytes": 51'),
    "PCGPoint": (b"\x21" + bytes(80) + struct.pack("<fi", 0.5, 4), '"Density": 0.5, "Seed": 4'),
    "PCGPointArray": (i32(1) + bytes(8 * 8 + 180), '"$bytes": 248'),
    "PannerDetails": (b"\0\4\2", '"ChannelAssignment": 2'),
    "Transform3f": (struct.pack("<10f", *range(10)), '"Scale3D": {"X": 7.0'),
    "Int64Vector": (struct.pack("<3q", 1, 2, 1 << 40), '"Z": 1099511627776'),
    "UniqueNetIdRepl": (lambda maker: i32(4) + maker.name("Steam") + fstring("76"), '"Contents": "76"'),
    "UniversalObjectLocatorFragment": (
        lambda maker: maker.name("subobj") + maker.properties("Stats", {}),
        '"FragmentType": "subobj"',
    ),
    "CompressedRichCurve": (i32(1, 2) + counted(b"keys"), '"$bytes": 16'),
    "MovieSceneFloatValue": (struct.pack("<5f4B", 2, 0, 0, 0, 0, 0, 2, 1, 0), '"InterpMode": 2'),
    "RawAnimSequenceTrack": (i32(12, 1, 0, 0, 0, 16, 0, 12, 0), '"PosKeys": [{"X": 0.0'),
}


@pytest.mark.parametrize("name", NATIVES)
def test_a_rare_native_struct_does_not_lose_the_rest_of_its_object(name):
    stored, part = NATIVES[name]
    stats = {"Power": "Int"}
    types = Types({"Stats": stats, name: stats, "SubObjectLocator": stats})
    case = one_value(("Struct", name), stored, types, engine="5.4", unversioned=True)
    document = case.document()
    assert part in json.dumps(document[0]["Properties"]["Value"]) and document[0]["Properties"]["Next"] == 7
    document[0]["Properties"]["Next"] = 8
    assert case.patched(document).document() == document


def test_the_events_of_a_real_midi_file_decode_alike_tagged_and_unversioned(corpus):
    pytest.importorskip("ooz")
    tracks = {}
    for entry in real_assets.PACKAGES:
        if entry["engine"] == "5.8" and [kind for _, kind in entry["exports"]] == ["MidiFile"]:
            resolver, asset = real_assets.open_package(entry)
            (midi,) = Documents(PackageLoader(resolver)).document(asset)
            tracks[entry["unversioned_properties"]] = [
                track["Events"] for track in midi["Properties"]["TheMidiData"]["Tracks"]
            ]
    assert tracks[True] == tracks[False] and "Status" in json.dumps(tracks[True])


def test_a_misfit_admits_that_pakfs_may_lack_a_struct():
    types = Types({"Custom": {"N": "Int"}})
    error = one_value(("Struct", "Custom"), b"\xff" * 9, types, unversioned=True).render().error
    assert "does not fit, or pakfs lacks the layout of a struct" in str(error)


def test_members_of_one_label_show_as_numbers_and_the_label_is_refused():
    def types(*labels):
        structs = {"DataTable": {"RowStruct": "Object"}, "ItemRow": {"Grade": ("Enum", "ETier")}}
        return Types(structs, {"ETier": {label: value for value, label in enumerate(labels)}})

    true = types("None", "TierA", "TierB", "TierC")
    mappings = true.usmap()
    for label in (b"TierA", b"TierB", b"TierC"):
        mappings = mappings.replace(b"\5\0" + label, b"\4\0Tier")
    case = table({"Dagger": {"Grade": "TierA"}}, true, mappings, unversioned=True)
    document = case.document()
    rows = document[0]["Rows"]
    assert rows == {"Dagger": {"Grade": 1}} and "several members one name" in case.render().notes[0]
    rows["Copy"] = rows["Dagger"]
    assert case.patched(document).document() == document
    rows["Dagger"] = rows["Copy"] = {"Grade": "ETier::Tier"}  # as the view of 0.2 has it
    assert case.problems(document) == [
        'Rows.Copy.Grade: the mappings call 3 members "ETier::Tier"; give the number of one: 1, 2, 3'
    ]


def test_two_structs_of_one_name_get_a_warning_in_every_package_and_edit():
    types = Types(
        {"DataTable": {"RowStruct": "Object"}, "ItemRow": {"Cost": "Int"}, "ItemRoX": {"Ammo": "Int"}}
    )
    case = table({"A": {"Cost": 3}}, types, types.usmap().replace(b"ItemRoX", b"ItemRow"), unversioned=True)
    for _ in range(2):
        assert "several types named ItemRow" in case.render().notes[0]
    document = case.document()
    document[0]["Rows"]["A"]["Ammo"] = 4
    assert "several types named ItemRow" in case.compile(document).warnings[0]
    assert "several types named GearRow" in cat("two-structs-of-one-name").err


@pytest.mark.parametrize(
    ("structs", "lack"), [({}, "types"), ({"DataTable": {}, "ItemRow": {}}, "properties")]
)
def test_empty_mappings_are_called_empty(structs, lack):
    error = table(mappings=Types(structs).usmap(), unversioned=True).render().error
    assert f"Game.usmap is empty: it has no {lack}, so the dump failed" in str(error)
    assert "is empty" in cat("empty-mappings", "a.usmap" if lack == "types" else "b.usmap").err


@pytest.mark.parametrize("engine", ["5.6", "5.7"])
@pytest.mark.parametrize("kind", ["Int", "Object"])
def test_a_blueprint_with_one_variable_is_not_taken_for_ue_5_8(engine, kind):
    value = 7 if kind == "Int" else None
    types = Types(
        {"BlueprintGeneratedClass": {}, "Actor": {}, "BP_C": {"Score": kind}}, parents={"BP_C": "Actor"}
    )
    maker = PropertyMaker(types, engine=engine, zen=True, unversioned=True)
    definition = maker.definition("BP_C", "/Script/Engine.Actor")
    maker.export("BP_C", "/Script/Engine.BlueprintGeneratedClass", {}, definition)
    maker.export("Default__BP_C", 1, {"Score": value}, flags=0x39)
    assert case_of(maker).document()[1]["Properties"] == {"Score": value}


def test_an_enum_whose_count_wraps_is_read_whole():
    result = cat("enum-count-wraps-in-mappings")
    assert json.loads(result.out)[0]["Rows"] == {"Dagger": {"Kind": "EMove::Move5", "N": 3}}
