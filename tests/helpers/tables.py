"""String and curve tables as a game's files."""

from tests.helpers import maketexture
from tests.helpers.makeprops import PropertyMaker, Types
from tests.helpers.wire import counted, fstring

STRINGS = "Game/Content/ST_Menu.uasset"
CURVES = "Game/Content/CT_Levels.uasset"


def string_table(entries):
    maker = PropertyMaker(Types({"StringTable": {}}), "/Game/ST_Menu")
    data = (
        fstring("Menu") + counted([fstring(key) + fstring(text) for key, text in entries.items()]) + bytes(4)
    )
    maker.export("ST_Menu", "/Script/Engine.StringTable", {}, data)
    return maketexture.files(STRINGS, maker.parts())


def curve_table(rows):
    types = Types({"CurveTable": {}, "SimpleCurve": {"Keys": ("Array", ("Struct", "SimpleCurveKey"))}})
    maker = PropertyMaker(types, "/Game/CT_Levels")
    data = maker.rows("SimpleCurve", rows)
    maker.export("CT_Levels", "/Script/Engine.CurveTable", {}, data[:4] + b"\x01" + data[4:])
    return maketexture.files(CURVES, maker.parts())


# What spreadsheets like to change. The files in tests/assets/spreadsheets/saved are this table's view.
_LABELS = ["007", "1-2", "MARCH1", "=1+1", "+5 HP", "-", "@home", "'=quoted", "true", "1e5", "12:30", "50%"]
_LABELS += ["a\r\nb", 'say "hi"; ok, go\t!', " 5", "1.234", "Épée 🗡", "2024-01-02", "1.2.3", "\x01"]
_FLOATS = [12.5, 1.234, 0.125, -0.1, 1.2345e-05, 3.4e38, 1.25, 123456.79, 1.5, 0.33333334]
_LONGS = [1234605616436508552, -9007199254740993, 123456789012, 7]
_NAMES = ["01", "1", "1-2", "TRUE", "=Row"]
AWKWARD = {
    _NAMES[n] if n < len(_NAMES) else f"Row{n}": {
        "Label": label,
        "Damage": _FLOATS[n % len(_FLOATS)],
        "Weight": (n + 1) / 7,
        "Id": _LONGS[n % len(_LONGS)],
        "Sharp": n % 2 == 0,
        "Levels": [1.5, n],
    }
    for n, label in enumerate(_LABELS)
}
_MEMBERS = {"Label": "Str", "Damage": "Float", "Weight": "Double", "Id": "Int64", "Sharp": "Bool"}
AWKWARD_TYPES = Types(
    {"DataTable": {"RowStruct": "Object"}, "ItemRow": _MEMBERS | {"Levels": ("Array", "Float")}}
)
