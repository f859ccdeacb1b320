"""Writing and converting real packages, against the engine's own bytes."""

import functools
import struct

import pytest

from pakfs.assets.package import PackageLoader, diagnose, store_facts, to_legacy, to_zen
from pakfs.assets.source import Asset
from pakfs.unreal.engine import parse_engine
from tests.helpers import real_assets
from tests.helpers.judges import judge
from tests.helpers.package_edits import rewrite

loader_of = functools.cache(PackageLoader)


@pytest.fixture(scope="module")
def everything(corpus):
    """A label, a loader, an asset and the release, if known, of every real package."""
    found = [(entry, *real_assets.open_package(entry)) for entry in real_assets.PACKAGES]
    found += [(entry, *real_assets.open_media(entry)) for entry in real_assets.MEDIA if "class" in entry]
    found += [(entry, None, asset) for entry in real_assets.TWINS for asset in real_assets.open_twin(entry)]
    return [
        (
            real_assets.label(entry),
            loader_of(resolver),
            asset,
            entry["engine"] and parse_engine(entry["engine"]),
        )
        for entry, resolver, asset in found
    ]


def parts_of(asset):
    blobs = {"." + asset.path.rpartition(".")[2]: asset.header, ".uexp": asset.part(".uexp")}
    return {suffix: blob.read(0, blob.size) for suffix, blob in blobs.items() if blob}


def only(compiled):
    (data,) = compiled.parts.values()
    return data


def but_cooked_size(zen):
    return zen[:20] + zen[24:]


def test_every_package_is_rebuilt_byte_for_byte(everything):
    for label, loader, asset, _ in everything:
        assert rewrite(loader.load(asset), {})[:2] == (parts_of(asset), []), label


def test_every_loose_package_is_rebuilt_byte_for_byte(corpus):
    files = [file for file in real_assets.ASSETS.rglob("*") if file.suffix in (".uasset", ".umap", ".zen")]
    for file in files:
        suffix = file.suffix.replace(".zen", ".uasset")
        parts = {suffix: file.read_bytes()}
        if file.suffix != ".zen" and file.with_suffix(".uexp").exists():
            parts[".uexp"] = file.with_suffix(".uexp").read_bytes()
        assert rewrite(PackageLoader().load(Asset.of("X" + suffix, parts)), {})[:2] == (parts, []), file
    assert len(files) > 100


def test_no_false_alarm(everything):
    for label, _, asset, engine in everything:
        assert diagnose(asset, [engine] if engine else []) is None, label


def test_each_zen_package_goes_to_legacy_and_back(everything):
    for label, loader, asset, engine in everything:
        zen = loader.load(asset)
        if not zen.is_zen:
            continue
        pair = Asset.of(asset.path, to_legacy(loader, asset))
        legacy = loader.load(pair)
        assert engine in legacy.engines, label
        assert diagnose(pair) is None, label
        assert to_zen(loader, pair, engine, asset).parts == parts_of(asset), label
        others = [legacy]
        if engine >= (5, 3):
            others.append(loader.load(Asset.of(asset.path, to_zen(loader, pair, engine).parts)))
            assert others[1].header.load_order == zen.header.load_order, label
            assert store_facts(others[1].asset) == store_facts(asset), label
            assert others[1].header.import_hashes[: len(zen.header.import_hashes)] == zen.header.import_hashes
            assert others[1].header.imports[: zen.import_count] == zen.header.imports, label
        for other in others:
            assert other.names[: len(zen.names)] == zen.names
            assert other.bulk_table == zen.bulk_table
            for index, export in enumerate(zen.exports):
                assert other.exports[index]._replace(offset=0) == export._replace(offset=0), label
                assert other.export_data(index) == zen.export_data(index), label
            for ref in range(-zen.import_count, 0):
                assert "#" in zen.object_path(ref) or other.object_path(ref) == zen.object_path(ref), label


def test_each_legacy_twin_converts_to_its_zen_twin(corpus):
    loader = PackageLoader()
    for entry in real_assets.TWINS:
        legacy, zen = real_assets.open_twin(entry)
        engine, expected = parse_engine(entry["engine"]), zen.header.data
        assert only(to_zen(loader, legacy, engine, zen)) == expected, entry["zen"]
        if engine >= (5, 8):
            assert but_cooked_size(only(to_zen(loader, legacy, engine))) == but_cooked_size(expected)
        elif engine >= (5, 3):
            assert only(to_zen(loader, legacy, engine)) == expected, entry["zen"]
        imported = store_facts(expected).imported_packages
        assert {f"{package_id:016x}" for package_id in imported} == set(entry["imported_packages"].values())


def test_grafting_the_patched_asset_gives_the_engines_patch(corpus):
    twins = {entry["zen"]: real_assets.open_twin(entry) for entry in real_assets.TWINS}
    for engine in ("5.8", "6.0"):
        patched, expected = twins[f"twins/ue{engine}/DA_PatchTarget-patched.zen"]
        base = twins[f"twins/ue{engine}/DA_PatchTarget.zen"][1]
        grafted = only(to_zen(PackageLoader(), patched, None, base))
        assert but_cooked_size(grafted) == but_cooked_size(expected.header.data)


def test_store_entries_of_ue4(corpus):
    for entry in real_assets.ZEN_427:
        facts = store_facts((real_assets.ASSETS / "containers" / entry["zen"]).read_bytes())
        stored = entry["store_entry"]
        assert (facts.name, f"{facts.package_id:016x}") == (entry["name"], entry["package_id"])
        assert (facts.export_count, facts.bundle_count) == (
            stored["export_count"],
            stored["export_bundle_count"],
        )
        assert {f"{package_id:016x}" for package_id in facts.imported_packages} == set(
            stored["imported_packages"]
        )


def test_inline_payloads_follow_a_grown_export(everything):
    checked = 0
    for label, loader, asset, _ in everything:
        package = loader.load(asset)
        if len(package.exports) == 1 and any(entry.inline and entry.size for entry in package.bulk_table):
            parts = rewrite(package, {0: b"grown" + package.export_data(0)}, ["New", "Größe"]).parts
            after = loader.load(Asset.of(asset.path, parts))
            assert after.names == [*package.names, "New", "Größe"]
            for number, entry in enumerate(after.bulk_table):
                if entry.inline and entry.size:
                    assert struct.unpack_from("<i", after.export_data(0), entry.offset - 4) == (number,), (
                        label
                    )
                    checked += 1
    assert checked > 100


def test_any_export_of_a_package_with_inline_payloads_can_grow(everything):
    checked = 0
    for label, loader, asset, _ in everything:
        package = loader.load(asset)
        inline = [(number, entry) for number, entry in enumerate(package.bulk_table) if entry.inline]
        for index in range(len(package.exports)) if inline and 1 < len(package.exports) < 10 else ():
            parts = rewrite(package, {index: b"grown" + package.export_data(index)}).parts
            after = loader.load(asset.with_parts(parts))
            exports = [after.export_data(at) for at in range(len(after.exports))]
            for number, _ in inline:
                mark = struct.pack("<i", number), after.bulk_table[number].offset - 4
                assert any(data.startswith(*mark) for data in exports), label
            checked += 1
    assert checked > 20


def test_the_4_27_twin_converts_without_the_games_package(corpus):
    entry = real_assets.ZEN_427[0] | {"legacy": "twins/ue4.27/TestModUI.uasset"}
    legacy, zen = real_assets.open_twin(entry)
    assert only(to_zen(PackageLoader(), legacy, parse_engine("4.27"))) == zen.header.data


def test_the_legacy_form_has_the_imports_of_the_stated_release(corpus):
    check_package = judge("check_package")
    for entry in real_assets.TWINS:
        if entry["engine"] in ("5.8", "6.0"):
            zen = real_assets.open_twin(entry)[1]
            loader = PackageLoader(real_assets.FilesResolver({}, engine=parse_engine(entry["engine"])))
            pair = to_legacy(loader, zen)
            assert check_package.read(*pair.values())["releases"] == "5.8-6.0"
            assert to_zen(loader, Asset.of(zen.path, pair), None, zen).parts == parts_of(zen)
            assert check_package.read(*to_legacy(PackageLoader(), zen).values())["releases"] == "5.7"
