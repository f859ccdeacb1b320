"""Small packages, and games that keep them in a container."""

from pakfs.formats.iostore.store import StoreEntry
from tests.helpers.containers import container_settings, write_container
from tests.helpers.makeasset import PackageMaker, package_id
from tests.helpers.makepak import make_pak

VERSIONS = {"4.27": (3, 0), "5.0": (5, 1), "5.1": (5, 2), "5.3": (5, 3), "5.4": (6, 3), "5.6": (8, 5)}
SHADER = bytes(range(20))
INI = "Game/Config/DefaultGame.ini"


def maker(name, data=b"old data", uses=()):
    made = PackageMaker(name)
    for other in uses:
        made.ref(f"{other}.{other.rpartition('/')[2]}")
    made.export(name.rpartition("/")[2], "/Script/Engine.DataAsset", data)
    return made


def zen(name, engine, data=b"old data", uses=()):
    made = maker(name, data, uses)
    return made.files(made.zen(engine))


def legacy(name, engine, data=b"old data", uses=()):
    made = maker(name, data, uses)
    return made.files(made.legacy(engine))


def container_game(paks, engine):
    """/Game/A imports /Game/B, and has a shader and bulk data. Returns the folder."""
    make_pak(paks / "pakchunk0.pak", {INI: b"speed=1\n"})
    files = (
        zen("/Game/A", engine, uses=["/Game/B"]) | zen("/Game/B", engine) | {"Game/Content/A.ubulk": b"mips"}
    )
    counts = {"export_count": 1, "export_bundle_count": 1}
    entries = {
        package_id("/Game/A"): StoreEntry((package_id("/Game/B"),), (SHADER,), load_order=7, **counts),
        package_id("/Game/B"): StoreEntry(**counts),
    }
    inner = {path.removeprefix("Game/Content/"): data for path, data in files.items()}
    settings = container_settings(*VERSIONS[engine])
    write_container(paks / "pakchunk0.utoc", inner, entries, settings, "../../../Game/Content/")
    return paks
