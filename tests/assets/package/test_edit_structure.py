"""New imports, and new, renamed and removed exports, in every form."""

import dataclasses
import random
import struct

import pytest

from pakfs.assets.package import (
    MissingObjectError,
    PackageEdit,
    PackageLoader,
    RefPlaces,
    store_facts,
    to_legacy,
    to_zen,
)
from pakfs.assets.package.dependencies import legacy_dependencies, zen_dependencies
from pakfs.assets.package.zen_graph import read_graph
from pakfs.assets.package.zen_header import Bundle, pack_zen_header
from pakfs.assets.source import Asset, EditError
from pakfs.unreal.engine import Engine
from tests.helpers import real_assets
from tests.helpers.judges import judge
from tests.helpers.makeasset import PackageMaker, package_id, path_hash, script_objects

LEGACY = [("legacy", release) for release in ("4.14", "4.27", "5.1", "5.5", "5.8")]
ZEN = [("zen", release) for release in ("4.27", "5.1", "5.2", "5.3", "5.6")]
COMPONENT = "/Script/Engine.SceneComponent"
TEXTURES = [f"/Game/{name}.{name}" for name in ("T_A", "T_B", "T_C_2", "T_D")]


def refs(*numbers):
    return struct.pack(f"<{len(numbers)}i", *numbers)


def game(form, release):
    """Return a house whose exports' data is refs alone, in a game with textures and a blueprint."""
    house, makers = PackageMaker("/Game/House"), []
    house.export("House", "/Script/Engine.Actor", template="/Script/Engine.Default__Actor")
    for name in ("Roof", "Wall", "Floor"):
        data = refs(house.ref(TEXTURES[0], "/Script/Engine.Texture2D"))
        house.export(name, COMPONENT, data, 1, template="/Script/Engine.Default__SceneComponent", flags=8)
    house.exports[0].data = refs(2, 3, 4)
    for path in TEXTURES:
        makers.append(PackageMaker(path.partition(".")[0]))
        makers[-1].export(path.partition(".")[2], "/Script/Engine.Texture2D", b"pixels")
        makers[-1].export("Private", COMPONENT, b"data", outer=1, flags=0)
    door = PackageMaker("/Game/Door")
    door.export("Door_C", "/Script/Engine.BlueprintGeneratedClass", b"class")
    door.export("Default__Door_C", 1, b"defaults", flags=0x31)
    door.export("Hinge", COMPONENT, b"hinge", outer=2, flags=0x29)
    files = {}
    for maker in (house, door, *makers):
        files |= maker.files(getattr(maker, form)(release))
    table = script_objects(["/Script/Shooter.Gun"], release < "5") if form == "zen" else None
    imported = {house.path: list(map(package_id, house.imported_packages()))}
    resolver = real_assets.FilesResolver(files, table, imported=imported)
    return PackageLoader(resolver).load(resolver.asset(house.path))


def saved(edit, find_refs=None):
    parts = edit.save(find_refs).parts
    if ".uexp" in parts:
        check = judge("check_package")
        assert check.problems(*parts.values()) == check.unlike_cooker(*parts.values()) == []
    return edit.package.loader.load(edit.package.asset.with_parts(parts))


def contents(package):
    """Each export's path, with the paths of its class and of the refs in its data."""
    return {
        package.object_path(index + 1): [package.class_path(index)]
        + [package.object_path(ref) for (ref,) in struct.iter_unpack("<i", package.export_data(index))]
        for index in range(len(package.exports))
    }


def is_created_first(package, user, ref):
    """Tell whether the header has an export's data wait for an object."""
    if not package.is_zen or not package.has_graph:
        lists = (zen_dependencies if package.is_zen else legacy_dependencies)(package.header)[user]
        return any(ref in part for part in lists)
    order = package.header.load_order
    if ref > 0:
        return order.index((ref - 1, 0)) < order.index((user, 1))
    target = package_id(package.chain(ref)[0])
    if package.header.layout < (5, 0):
        return struct.pack("<Q3i", target, 1, 0, 0) in package.header.graph
    return (~ref, 0, 0) in read_graph(package.header)[1][package.imported_ids.index(target)]


@pytest.mark.parametrize(("form", "release"), LEGACY + ZEN)
def test_new_imports(form, release):
    package = game(form, release)
    edit = PackageEdit(package)
    paths = [*TEXTURES[1:], "/Game/Door.Default__Door_C:Hinge"]
    new = [edit.ref(path.upper().replace("/GAME", "/Game"), user=1) for path in paths]
    assert [edit.ref(path, user=1) for path in paths] == new
    edit.set_data(1, refs(*new))
    after = saved(edit)
    assert contents(after) == contents(package) | {"/Game/House.House:Roof": [COMPONENT, *paths]}
    assert all(is_created_first(after, 1, ref) for ref in new)
    if form == "zen":
        ids = sorted(package_id(path.partition(".")[0]) for path in [TEXTURES[0], *paths])
        listed = store_facts(after.asset.header.data).imported_packages
        assert list(listed) == ids or (release < "5" and sorted(listed) == ids)
        assert after.header.imports.count(2**64 - 1) == len(ids)
    else:
        imports = judge("check_package").read(after.header.data)["imports"]
        classes = {entry["path"]: entry["class"] for entry in imports}
        assert classes[TEXTURES[2]] == "/Script/Engine.Texture2D"
        assert classes["/Game/Door.Default__Door_C"] == "/Game/Door.Door_C"
        assert classes["/Game/Door.Door_C"] == "/Script/Engine.BlueprintGeneratedClass"


@pytest.mark.parametrize(("form", "release"), [LEGACY[1], ZEN[3]])
def test_targets_that_cannot_be_imported(form, release):
    edit = PackageEdit(game(form, release))
    with pytest.raises(MissingObjectError) as caught:
        edit.ref("/Game/T_B.T_Bee", user=1)
    assert caught.value.known == ["/Game/T_B.T_B"]
    for path in ("/Game/Nowhere.Nowhere", "/Game/House.House:Attic", "/Game/T_B"):
        with pytest.raises(MissingObjectError):
            edit.ref(path, user=1)
    with pytest.raises(EditError, match="is private"):
        edit.ref("/Game/T_B.T_B:Private", user=1)
    with pytest.raises(EditError, match="no path of an object"):
        edit.ref("T_B", user=1)
    assert edit.warnings == []
    ref = edit.ref("/Game/Nowhere.Nowhere", "Texture2D", user=1)
    assert edit.class_of(ref) == "/Script/Engine.Texture2D"
    assert "neither the game nor the mod has /Game/Nowhere.Nowhere" in edit.warnings[0]
    assert saved(edit).object_path(ref) == "/Game/Nowhere.Nowhere"


def test_objects_of_cpp_are_checked_where_the_game_lists_them():
    edit = PackageEdit(game("zen", "5.3"))
    assert edit.object_path(edit.ref("/Script/Shooter.GUN", user=1)) == "/Script/Shooter.Gun"
    with pytest.raises(MissingObjectError) as caught:
        edit.ref("/Script/Shooter.Gnu", user=1)
    assert (caught.value.known, edit.warnings) == (["/Script/Shooter.Gun"], [])
    edit = PackageEdit(game("legacy", "4.27"))
    assert edit.class_of(edit.ref("/Script/Shooter.Default__Gun", user=1)) == "/Script/Shooter.Gun"
    assert "taken on trust" in edit.warnings[0]


def test_from_5_0_to_5_2_a_package_needs_its_container_for_a_new_import():
    package = game("zen", "5.1")
    edit = PackageEdit(package.loader.load(dataclasses.replace(package.asset, imported_packages=tuple)))
    edit.ref(TEXTURES[1], user=1)
    with pytest.raises(EditError, match="only a container knows"):
        edit.save()


@pytest.mark.parametrize(("form", "release"), LEGACY + ZEN)
def test_a_new_object_of_a_blueprint_class(form, release):
    edit = PackageEdit(game(form, release))
    index = edit.add_export("Door_0", 1, edit.ref("/Game/Door.Door_C"))
    edit.set_data(index, refs(edit.ref("/Game/House.House:Floor", user=index)))
    with pytest.raises(EditError, match="already has"):
        edit.add_export("door_0", 1, edit.ref(COMPONENT))
    after = saved(edit)
    assert contents(after)["/Game/House.House:Door_0"] == ["/Game/Door.Door_C", "/Game/House.House:Floor"]
    assert after.object_path(after.exports[index].template_ref) == "/Game/Door.Default__Door_C"
    assert is_created_first(after, 0, index + 1) and is_created_first(after, index, 4)


@pytest.mark.parametrize(("form", "release"), ZEN)
def test_a_renamed_export_gets_the_hash_of_its_path(form, release):
    edit = PackageEdit(game(form, release))
    edit.rename_export(0, "Hut_3")
    hashes = [entry.public_hash for entry in saved(edit).header.exports]
    if release < "5":
        assert hashes == [2 << 62 | path_hash("/Game/House/Hut_3") % 2**62, *[2**64 - 1] * 3]
    else:
        assert hashes == [path_hash("Hut_3"), 0, 0, 0]


def test_a_removal_that_could_leave_a_wrong_ref_is_refused():
    edit = PackageEdit(game("zen", "4.27"))
    edit.remove_export(1)
    with pytest.raises(EditError, match="House still refers to Roof"):
        edit.save(lambda index: RefPlaces(range(0, len(edit.data(index)), 4), ()))
    edit.set_data(0, refs(3, 4))
    with pytest.raises(
        EditError, match=r"House has data .* may refer to Floor, which would get another number"
    ):
        edit.save()


def random_edit(rng, package, wanted):
    """Make one change, and make it to `wanted` too."""
    edit, index = PackageEdit(package), rng.randrange(1, len(package.exports))
    path, name = package.object_path(index + 1), f"Part_{rng.randrange(10**6)}"
    inside = [other for other in wanted if other == path or other.startswith(path + ".")]
    match rng.choice(["point", "add", "add", "rename", "remove"][: 4 + (len(wanted) > len(inside) + 1)]):
        case "point":
            wanted[path][1:] = rng.sample([*TEXTURES, *(other for other in wanted if other != path)], 2)
            edit.set_data(index, refs(*(edit.ref(target, user=index) for target in wanted[path][1:])))
        case "add":
            new = edit.add_export(name, index + 1, edit.ref(COMPONENT), model=rng.choice([None, index]))
            edit.set_data(new, refs(edit.ref(path, user=new)))
            wanted[f"{path}.{name}"] = [COMPONENT, path]
        case "rename":
            edit.rename_export(index, name)
            stem = path.removesuffix(package.exports[index].name) + name
            new_paths = {old: stem + old.removeprefix(path) for old in inside}
            for old in list(wanted):
                wanted[new_paths.get(old, old)] = [new_paths.get(value, value) for value in wanted.pop(old)]
        case "remove":
            edit.remove_export(index)
            for user, (old, values) in enumerate(contents(package).items()):
                stored = zip(struct.iter_unpack("<i", edit.data(user)), values[1:], strict=True)
                edit.set_data(user, refs(*(0 if target in inside else ref for (ref,), target in stored)))
                wanted[old] = [None if value in inside else value for value in values]
            for old in inside:
                del wanted[old]
    return saved(edit, lambda index: RefPlaces(range(0, len(edit.data(index)), 4), ()))


@pytest.mark.parametrize(("form", "release"), LEGACY + ZEN)
def test_random_edits_read_back_equal(form, release):
    rng, package = random.Random(release), game(form, release)
    wanted = contents(package)
    for _ in range(25):
        package = random_edit(rng, package, wanted)
        assert contents(package) == wanted
        if package.is_zen:
            order = package.header.load_order
            assert sorted(order) == [(index, step) for index in range(len(wanted)) for step in (0, 1)]
            assert all(
                is_created_first(package, at, e.outer_ref) for at, e in enumerate(package.exports[1:], 1)
            )


def test_real_packages_take_an_import_and_an_object_and_give_the_object_back(corpus):
    check, edited = judge("check_package"), 0
    for entry in real_assets.PACKAGES[::13]:
        resolver, asset = real_assets.open_package(entry)
        package = PackageLoader(resolver).load(asset)
        before = [package.export_data(index) for index in range(len(package.exports))]
        edit = PackageEdit(package)
        index = edit.add_export("Extra_0", 1, edit.ref(COMPONENT))
        edit.set_data(index, refs(edit.ref("/Game/T_New.T_New", "Texture2D", user=index)))
        parts = edit.save().parts
        after = package.loader.load(asset.with_parts(parts))
        (ref,) = struct.unpack("<i", after.export_data(index))
        assert after.object_path(ref) == "/Game/T_New.T_New"
        for old in range(-package.import_count, len(before) + 1):
            assert "#" in (path := package.object_path(old) or "#") or after.object_path(old) == path
        edit = PackageEdit(after)
        edit.remove_export(index)
        again = edit.save(lambda index: RefPlaces((), ())).parts
        assert len(package.loader.load(asset.with_parts(again)).exports) == len(before)
        if ".uexp" in parts and not check.problems(package.header.data, package.body()):
            assert check.problems(*parts.values()) == check.problems(*again.values()) == []
            assert check.unlike_cooker(*parts.values()) == check.unlike_cooker(package.header.data)
            edited += 1
    assert edited > 10


def test_a_table_of_dependencies_that_a_mod_tool_left_wrong_stays():
    package = game("legacy", "4.27")
    header = bytearray(package.header.data)
    struct.pack_into("<i", header, package.header.summary["dependency_offset"], 99)
    package = package.loader.load(package.asset.with_parts({".uasset": bytes(header)}))
    edit = PackageEdit(package)
    ref = edit.ref(TEXTURES[1], user=1)
    compiled = edit.save()
    assert package.loader.load(package.asset.with_parts(compiled.parts)).object_path(ref) == TEXTURES[1]
    assert "adds none" in compiled.warnings[0]


@pytest.mark.parametrize("release", ["4.27", "5.1"])
def test_the_cookers_bundles_stay(release):
    """The floor is created in the second of two bundles, and the roof is read in the first."""
    package = game("zen", release)
    order = [(0, 0), (1, 0), (1, 1), (2, 0), (3, 0), (2, 1), (3, 1), (0, 1)]
    header = dataclasses.replace(package.header, load_order=order, bundles=[Bundle(0, 0, 3), Bundle(0, 3, 5)])
    data = b"".join(package.export_data(index) for index in header.data_order())
    package = package.loader.load(package.asset.with_parts({".uasset": pack_zen_header(header) + data}))
    edit = PackageEdit(package)
    edit.set_data(1, refs(edit.ref("/Game/House.House:Floor", user=1)))
    ref = edit.ref(TEXTURES[1], user=2)
    after = saved(edit)
    assert after.header.load_order == [(0, 0), (1, 0), (3, 0), (1, 1), (2, 0), (2, 1), (3, 1), (0, 1)]
    assert [bundle[1:] for bundle in after.header.bundles] == [(0, 4), (4, 4)]
    arc = (
        struct.pack("<Q3i", package_id("/Game/T_B"), 1, 0, 1)
        if release < "5"
        else struct.pack("<iBi", ~ref, 0, 1)
    )
    assert arc in after.header.graph


def test_a_legacy_view_of_ue4_without_its_game_creates_its_objects_before_it_reads_any():
    package = game("zen", "4.27")
    pair = Asset.of(package.asset.path, to_legacy(package.loader, package.asset))
    after = package.loader.load(pair.with_parts(to_zen(package.loader, pair, Engine(4, 27)).parts))
    assert [command for _, command in after.header.load_order] == [0] * 4 + [1] * 4
    assert is_created_first(after, 1, struct.unpack("<i", after.export_data(1))[0])
