"""A small game with a table, a texture, a sound and a translation, in a pak or in a container."""

import json

import pakfs
from pakfs.formats.iostore.store import StoreEntry
from pakfs.unreal.hashes import name_id
from tests.helpers import makeprops, makesound, maketexture
from tests.helpers.containers import container_settings, write_container
from tests.helpers.makelocres import locres
from tests.helpers.makepak import make_pak
from tests.helpers.makeprops import PropertyMaker, Types
from tests.helpers.maketoc import make_container

TABLE = "Game/Content/Items/DT_Items.uasset"
TEXTURE = "Game/Content/UI/T_Sword.uasset"
SOUND = "Game/Content/Audio/S_Hit.uasset"
TRANSLATION = "Game/Content/Localization/Game/de/Game.locres"
PAKS = "Game/Content/Paks"
INI = "Game/Config/DefaultGame.ini"
ROWS = {
    "Sword": {"Damage": 12.5, "MaxHealth": 100, "Title": "A sword"},
    "Shield": {"Damage": 1.0, "MaxHealth": 300, "Title": "A shield"},
}
TEXTS = {("UI", "Greeting"): "Guten Tag", ("UI", "Farewell"): "Tschüss"}


def table_files(rows=ROWS, path=TABLE, **options):
    return maketexture.files(path, makeprops.data_table(path, rows, **options))


def game_files(rows=ROWS, texts=TEXTS, seed=0, **options):
    picture = maketexture.picture(128, 128, seed)
    return {
        INI: b"MaxHealth=100\n",
        TRANSLATION: locres(texts),
        **table_files(rows, **options),
        **maketexture.files(TEXTURE, maketexture.texture(TEXTURE, picture, **options)),
        **maketexture.files(SOUND, makesound.sound("/Game/Audio/S_Hit", **options)),
    }


def make_game(folder, files=None, **options):
    """Return the game's folder. Making it again is a game update."""
    path = folder / PAKS / "pakchunk0-Windows.pak"
    path.unlink(missing_ok=True)
    make_pak(path, game_files(**options) if files is None else files, method="Zlib")
    return folder


def make_container_game(folder, others=(), **options):
    """The same game on UE 5.3, with its packages in a container."""
    files = game_files(engine="5.3", zen=True, **options)
    packaged = {path: data for path, data in files.items() if path.endswith((".uasset", ".ubulk"))}
    paks = make_game(folder, {path: files[path] for path in files.keys() - packaged} | dict(others)) / PAKS
    chunks = {path.removeprefix("Game/Content/"): data for path, data in packaged.items()}
    entries = {
        name_id("/Game/" + path.removesuffix(".uasset")): StoreEntry()
        for path in chunks
        if path.endswith(".uasset")
    }
    utoc = paks / "pakchunk0-Windows.utoc"
    write_container(utoc, chunks, entries, container_settings(5, 3), "../../../Game/Content/")
    make_global(paks, makeprops.table_script_objects())
    return folder


def make_global(paks, script_objects):
    table = make_container(paks / "global.utoc", {}, 5, pathless=[script_objects], indexed=False)
    with table.path.open("r+b") as toc:
        toc.seek(table.sections["ids"].start)
        toc.write(bytes(11) + b"\5")  # the id of the script objects


def rows_of(*sources, path=TABLE, **options):
    with pakfs.open(sources, views=["json"], **options) as game:
        return json.loads(game.read_bytes(path + ".json"))[0]["Rows"]


def changed(rows=ROWS, **values):
    """`changed(Sword_Damage=9.0)` is the rows with that one value changed."""
    rows = {name: dict(row) for name, row in rows.items()}
    for place, value in values.items():
        row, member = place.split("_")
        rows[row][member] = value
    return rows


def blueprint_game(member):
    """Unversioned assets, whose member's name is known only from the class that they import."""
    types = Types({"BP_C": {member: "Int"}, "BlueprintGeneratedClass": {}, "Object": {}})
    maker = PropertyMaker(types, "/Game/BP", "4.27", unversioned=True)
    definition = maker.definition("BP_C", maker.package.ref("/Script/CoreUObject.Object"))
    maker.export("BP_C", "/Script/Engine.BlueprintGeneratedClass", {}, definition)
    files = maker.package.files(maker.parts())
    for number in range(40):
        maker = PropertyMaker(types, f"/Game/Uses/DA_{number:02}", "4.27", unversioned=True)
        maker.export(f"DA_{number:02}", "/Game/BP.BP_C", {member: 1})
        files |= maker.package.files(maker.parts())
    return files, Types({"BlueprintGeneratedClass": {}, "Object": {}}).usmap()
