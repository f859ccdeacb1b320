"""A made gun with upgrades, and the assets around it, for edits of a package's structure."""

import copy

from tests.helpers.json_cases import case_of
from tests.helpers.judges import judge
from tests.helpers.makeprops import PropertyMaker, Types

TYPES = Types(
    {
        "Weapon": {
            "Icon": "Object",
            "Upgrades": ("Array", "Object"),
            "Sound": "SoftObject",
            "Ammo": "Int",
            "Stats": ("Array", ("Struct", "Stats")),
            "Tints": ("Map", "Name", ("Struct", "Stats")),
            "Automatic": "Bool",
            "Offset": ("Struct", "Vector"),
            "Slots": ("Fixed", "Int", 3),
        },
        "Shotgun": {},
        "Vehicle": {"Ammo": "Float", "Wheels": "Int"},
        "Stats": {"Power": "Float", "Note": "Str"},
        "Upgrade": {"Cost": "Int", "Icon": "Object", "Next": "Object"},
        "Perk": {"Cost": "Int"},
        "Texture2D": {},
        "SoundWave": {},
        "SoundCue": {"FirstNode": "Object"},
        "SoundNodeWavePlayer": {"SoundWaveAssetPtr": "SoftObject"},
    },
    parents={"Shotgun": "Weapon"},
)
GUN, OLD, NEW, HIT = "/Game/Gun.Gun", "/Game/UI/T_Old.T_Old", "/Game/UI/T_New.T_New", "/Game/S_Hit.S_Hit"


def asset(path, class_name, values=None, after=b"", **form):
    maker = PropertyMaker(TYPES, path.partition(".")[0], **form)
    module = "Engine" if class_name.startswith(("Texture", "Sound")) else "Game"
    after = after(maker) if callable(after) else after
    maker.export(path.partition(".")[2], f"/Script/{module}.{class_name}", values or {}, after)
    maker.package.ref(f"/Script/{module}.Default__{class_name}", f"/Script/{module}.{class_name}")
    return maker


def gun(*others, values=None, **form):
    maker = PropertyMaker(TYPES, "/Game/Gun", **form)
    maker.package.ref(OLD, "/Script/Engine.Texture2D")
    maker.package.ref("/Script/Game.Default__Upgrade", "/Script/Game.Upgrade")
    maker.export(
        "Gun", "/Script/Game.Weapon", {"Icon": OLD, "Upgrades": [2, 3], "Sound": HIT} | (values or {})
    )
    maker.export("Scope", "/Script/Game.Upgrade", {"Cost": 1, "Icon": OLD}, b"\5\0", outer=1, flags=8)
    maker.export("Grip", "/Script/Game.Upgrade", {"Cost": 2, "Next": 3}, b"\5\0", outer=1, flags=8)
    game = [asset(OLD, "Texture2D", **form), asset(NEW, "Texture2D", **form), asset(HIT, "SoundWave", **form)]
    return case_of(maker, *game, *others)


def with_values(case, **values):
    document = case.document()
    document[0]["Properties"] |= values
    return document


def by_name(document):
    return sorted(document, key=lambda each: (each.get("Outer", ""), each["Name"]))


def built(case, document, wanted=None):
    """Compile, compare and judge an edit, and return its warnings."""
    compiled = case.compile(document)
    assert by_name(case.patched(document).document()) == by_name(wanted or document)
    if ".uexp" in compiled.parts:
        files = compiled.parts[".uasset"], compiled.parts[".uexp"]
        before = (blob.read(0, blob.size) for blob in (case.asset.header, case.asset.part(".uexp")))
        assert judge("check_package").problems(*files) == []
        assert judge("check_package").unlike_cooker(*files) == judge("check_package").unlike_cooker(*before)
    return [warning for warning in compiled.warnings if "--engine" not in warning]


def upgrade(name, outer=GUN, type_="Upgrade", **values):
    return {"Type": type_, "Name": name, "Outer": outer, "Properties": values}


def blueprint(name, defaults, variables=None):
    types = copy.deepcopy(TYPES)
    types.structs |= {f"{name}_C": variables or {}}
    types.parents[f"{name}_C"] = "Weapon"
    maker, parent = PropertyMaker(types, f"/Game/{name}"), "/Script/Game.Weapon"
    definition = maker.definition(f"{name}_C", parent)
    maker.export(f"{name}_C", "/Script/Engine.BlueprintGeneratedClass", {}, definition, parent=parent)
    maker.export(f"Default__{name}_C", 1, defaults, flags=0x39)
    return maker
