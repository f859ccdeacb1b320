"""The JSON view against other readers' answers, and the writer against the engine's bytes."""

import functools
import json
import random

import pytest

from pakfs.assets.classes.texture.platform_data import find_platform_data
from pakfs.assets.document.decoding import DecodedPackage
from pakfs.assets.document.documents import Documents
from pakfs.assets.document.editor import PackageEditor
from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset, EditError
from tests.helpers import real_assets
from tests.helpers.corpus import CORPUS
from tests.helpers.json_cases import Case, edit_randomly
from tests.helpers.judges import judge, shared

pytestmark = pytest.mark.usefixtures("corpus")


@pytest.fixture(autouse=True)
def _oodle():
    pytest.importorskip("ooz")


@functools.cache
def _codec(resolver):
    return Documents(PackageLoader(resolver))


def case(entry):
    resolver, asset = real_assets.open_package(entry)
    return Case(_codec(resolver), asset)


def fixtures(name):
    return [entry for entry in real_assets.PACKAGES if entry.get("path", "").endswith(f"/{name}.uasset")]


def test_every_answer_holds():
    assert len(real_assets.PACKAGES) >= 620
    for entry in real_assets.PACKAGES:
        rendered = case(entry).render()
        assert judge("compare_json").mismatches(json.loads(rendered.data), entry) == [], real_assets.label(
            entry
        )
        assert not (entry["fully_decoded"] and rendered.error) and not rendered.notes, real_assets.label(
            entry
        )


@pytest.mark.parametrize("name", ["DA_AllProperties", "DT_AllProperties", "ST_Fixed"])
def test_tagged_and_unversioned_twins_show_the_example(name):
    example = json.loads(shared(f"assets/packages/examples/{name}.json").read_bytes())
    entries = [entry for entry in fixtures(name) if entry["engine"] == "5.8"]
    assert {entry["unversioned_properties"] for entry in entries} == {False, True}
    for entry in entries:
        assert json.loads(case(entry).render().data.replace(b'"float":', b'"Float":')) == example


@pytest.mark.parametrize("name", ["DA_AllProperties", "LS_Fixture", "MS_Source", "CT_Rich", "T_BC7"])
def test_the_json_of_a_twin_is_no_edit(name):
    twins = {
        one["unversioned_properties"]: case(one)
        for one in fixtures(name)
        if (one["engine"], one["form"]) == ("5.8", "zen")
    }
    # The tagged twin needs the mappings to know what a number of flags stands for.
    tagged, unversioned = Case(twins[True].codec, twins[False].asset), twins[True]
    for one, other in ((tagged, unversioned), (unversioned, tagged)):
        document = other.document()
        for own, theirs in zip(one.document(), document, strict=True):
            theirs["Properties"] |= {k: v for k, v in own["Properties"].items() if k == "LightingGuid"}
        assert one.compile(document).parts == {}


@pytest.mark.parametrize("name", ["T_Worm_A", "T_Worm_N"])
def test_a_texture_of_4_18_keeps_its_mips_through_an_edit_of_its_size(name):
    folder = real_assets.ASSETS / "media/matya/4.18"
    asset = Asset.of(f"{name}.uasset", {one.suffix: one.read_bytes() for one in folder.glob(f"{name}.*")})
    before = Case(Documents(PackageLoader()), asset)
    document = before.document()
    del document[0]["Properties"]["LightingGuid"]
    after = before.patched(document)
    assert after.document() == document

    def mips(asset):
        payloads = (mip.payload for mip in find_platform_data(PackageLoader(), asset).mips)
        return [one.file(asset).read(one.offset, one.size) for one in payloads]

    assert mips(after.asset) == mips(asset)
    assert before.codec.hash_of_unshown(after.asset) == before.codec.hash_of_unshown(asset)


def test_every_export_encodes_back_to_its_own_bytes():
    count = 0
    cases = list(map(case, real_assets.PACKAGES))
    media = (
        real_assets.open_media(entry) for entry in real_assets.MEDIA if entry["kind"] in ("texture", "sound")
    )
    cases += [Case(_codec(resolver), asset) for resolver, asset in media]
    for codec, asset in cases:
        decoded = DecodedPackage.of(codec._library, asset)
        editor = PackageEditor(decoded, None, rebuild=True)
        for index, shown in enumerate(decoded.document()):
            if "$error" not in shown:
                data = decoded.package.export_data(index)
                assert editor.encode(index, index, shown)[0] == data, (asset.path, index)
                count += 1
        assert editor.problems == []
    assert count > 4500


@pytest.mark.parametrize("form", ["pak", "iostore"])
@pytest.mark.parametrize("engine", ["5.8", "6.0"])
def test_the_base_asset_given_the_patched_ones_json_gives_that_json(engine, form):
    def target(archive):
        files = real_assets.archive_resolver(CORPUS / f"ue{engine}/patch-{form}/{archive}.{suffix}")
        (path,) = (path for path in files.files if path.endswith("DA_PatchTarget.uasset"))
        return Case(codec, files.asset(path))

    suffix = "pak" if form == "pak" else "utoc"
    codec = case(
        next(e for e in fixtures("DT_AllProperties") if e["engine"] == engine and e.get("usmap"))
    ).codec
    base, patched = target("CUE4ParseFixtures-PatchBase"), target("CUE4ParseFixtures-PatchBase_0_P")
    assert base.document() == json.loads(shared("assets/packages/examples/DA_PatchTarget.json").read_bytes())
    assert base.document() != patched.document()
    assert base.patched(patched.document()).render() == patched.render()


def test_random_edits_of_real_packages_read_back_equal():
    chance, taken = random.Random(14), 0
    entries = [
        entry for entry in real_assets.PACKAGES if entry["fully_decoded"] and len(entry["exports"]) < 20
    ]
    for entry in chance.sample(entries, 120) + 5 * (
        fixtures("DA_AllProperties") + fixtures("DT_AllProperties")
    ):
        real = case(entry)
        document = real.document()
        export = chance.choice(document)
        edit_randomly(export[chance.choice(sorted(export.keys() - {"Type", "Name", "Outer"}))], chance)
        try:
            assert real.patched(document).document() == document, real_assets.label(entry)
            taken += 1
        except EditError as error:
            assert "would read back" not in str(error) and "safely" not in str(error), real_assets.label(
                entry
            )
    assert taken > 120
