"""Made packages with a codec to read them, for the tests of the JSON view."""

import copy
import json
from typing import NamedTuple

import pytest

from pakfs.assets.document.documents import Documents
from pakfs.assets.document.parsing import parse_document
from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset, EditError
from tests.helpers.makeasset import package_id, script_objects
from tests.helpers.makeprops import PropertyMaker, Types
from tests.helpers.real_assets import FilesResolver

FORMS = {
    "4.27": {"engine": "4.27"},
    "4.27-zen-unversioned": {"engine": "4.27", "zen": True, "unversioned": True},
    "5.1-zen": {"engine": "5.1", "zen": True},
    "5.4-unversioned": {"engine": "5.4", "unversioned": True},
    "5.5": {"engine": "5.5"},
    "5.8-zen-unversioned": {"engine": "5.8", "zen": True, "unversioned": True},
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)

TYPES = Types(
    structs={
        "DataTable": {"RowStruct": "Object"},
        "Base": {"Id": "Int64"},
        "Stats": {"Power": "Int", "Note": "Str", "Rare": "Bool"},
        "ItemRow": {
            "Damage": "Float",
            "Weight": "Double",
            "Level": "Byte",
            "Sharp": "Bool",
            "Slots": ("Fixed", "Int16", 3),
            "Label": "Str",
            "Socket": "Name",
            "Kind": ("Enum", "EKind"),
            "Kinds": ("Array", ("Enum", "EKind")),
            "Title": "Text",
            "Icon": "SoftObject",
            "Class": "Object",
            "Offset": ("Struct", "Vector"),
            "Guid": ("Struct", "Guid"),
            "Stats": ("Struct", "Stats"),
            "Upgrades": ("Array", ("Struct", "Stats")),
            "Tags": ("Set", "Name"),
            "Prices": ("Map", "Name", "Int"),
            "Bonuses": ("Map", "Int", ("Struct", "Stats")),
            "Places": ("Map", "Name", ("Struct", "Rotator")),
            "Limit": ("Optional", "Int"),
            "Extra": ("Struct", "InstancedStruct"),
            "Unused": ("Array", ("Struct", "Vector")),
        },
    },
    enums={"EKind": {"Melee": 0, "Ranged": 7, "Magic": 9}},
    parents={"ItemRow": "Base"},
)
ROWS = {
    "Sword": {
        "Damage": 12.3,
        "Weight": 0.1,
        "Level": 200,
        "Sharp": True,
        "Slots": -1,
        "Slots[2]": 3,
        "Label": "Épée 🗡",
        "Socket": "Hand_2",
        "Kind": "EKind::Ranged",
        "Kinds": ["EKind::Melee", "EKind::Ranged"],
        "Title": {"Namespace": "", "Key": "A1", "SourceString": "Sword"},
        "Icon": "/Game/UI/T_Sword.T_Sword:Part",
        "Class": "/Script/Game.Weapon",
        "Offset": {"X": 0.0, "Y": 1.5, "Z": -2.0},
        "Guid": "DEADBEEF0123456789ABCDEF13579BDF",
        "Stats": {"Power": 5, "Note": "", "Rare": False},
        "Upgrades": [{"Power": 1, "Note": "first", "Rare": True}, {"Power": 2}],
        "Tags": ["Weapon", "Metal"],
        "Prices": [{"Key": "Gold", "Value": 30}],
        "Bonuses": [{"Key": 1, "Value": {"Power": 9, "Note": "nine"}}],
        "Limit": 4,
        "Extra": {"$struct": "/Script/Game.Stats", "Power": 8},
        "Id": 1234605616436508552,
    },
    "Row_7": {
        "Damage": 0.0,
        "Sharp": False,
        "Kind": "EKind::Melee",
        "Title": {"CultureInvariantString": None},
        "Icon": None,
        "Class": None,
        "Offset": {"X": 0.0, "Y": 0.0, "Z": 0.0},
        "Upgrades": [],
        "Bonuses": [],
        "Limit": None,
        "Extra": None,
    },
}


class Case(NamedTuple):
    codec: Documents
    asset: Asset

    def render(self):
        return self.codec.render(self.asset)

    def document(self):
        return parse_document(self.render().data)

    def compile(self, document):
        return self.codec.compile(self.asset, document)

    def patched(self, document):
        return Case(self.codec, self.asset.with_parts(self.compile(document).parts))

    def problems(self, document):
        with pytest.raises(EditError) as caught:
            self.compile(document)
        return list(caught.value.problems)


def case_of(maker, *others, mappings=None, engine=None):
    """`mappings` is the bytes of a `.usmap`, or False for none; by default only what must have them does."""
    if mappings is None:
        mappings = maker.unversioned and maker.types.usmap()
    makers = maker, *others
    files = {path: data for one in makers for path, data in one.package.files(one.parts()).items()}
    scripts = [path for one in makers for path in one.package.imports if path.startswith("/Script/")]
    table = script_objects(scripts, ue4=maker.release < (5, 0)) if maker.zen else None
    imported = {
        one.package.path: list(map(package_id, one.package.imported_packages())) for one in makers if one.zen
    }
    resolver = FilesResolver(files, table, ("Game.usmap", mappings) if mappings else None, engine, imported)
    return Case(Documents(PackageLoader(resolver)), resolver.asset(maker.package.path))


def table_maker(rows=ROWS, types=TYPES, **form):
    maker = PropertyMaker(types, "/Game/DT_Items", **form)
    values = {"RowStruct": "/Script/Game.ItemRow"}
    maker.export("DT_Items", "/Script/Engine.DataTable", values, maker.rows("ItemRow", rows))
    return maker


def table(rows=ROWS, types=TYPES, mappings=None, **form):
    return case_of(table_maker(rows, types, **form), mappings=mappings)


def one_value(kind, value, types=None, mappings=None, **form):
    """An object with the property `Value`, and then `Next`. `value` may be a function of the maker."""
    types = copy.deepcopy(types or TYPES)
    types.structs["Thing"] = {"Value": kind, "Next": "Int"}
    maker = PropertyMaker(types, **form)
    maker.export(
        "Asset", "/Script/Game.Thing", {"Value": value(maker) if callable(value) else value, "Next": 7}
    )
    return case_of(maker, mappings=mappings)


def edit_randomly(node, chance):
    """Change, add or remove something in the values of a view. Some such edits are rightly refused."""
    while True:
        keys = [key for key in node if key[0] != "$"] if isinstance(node, dict) else range(len(node))
        if not keys:
            return
        key = chance.choice(keys)
        value = node[key]
        if isinstance(value, dict | list) and value and chance.random() < 0.8:
            node = value
        elif chance.random() < 0.15:
            del node[key]
            return
        elif isinstance(value, list) and value:
            value.insert(chance.randrange(len(value) + 1), copy.deepcopy(chance.choice(value)))
            return
        else:
            node[key] = _other(value, chance)
            return


def _other(value, chance):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return chance.randrange(100) if isinstance(value, int) else chance.randrange(-999, 999) / 8
    if isinstance(value, str):
        return value + chance.choice(["x", "_3", "_07", "é水", " longer" * 9])
    return json.loads(json.dumps(value))
