"""Patches between releases."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers.built import contents, facts, read_with_repak, refused
from tests.helpers.cli import invoke
from tests.helpers.containers import chunk, write_container
from tests.helpers.games import TABLE, make_game
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.modding import INI, legacy, zen
from tests.helpers.releases import FILES, MAP, RULES, built, counts
from tests.helpers.signing import crypto_json
from tests.helpers.trees import write_tree

PATHS = [
    *FILES,
    f"{MAP}.ubulk",
    "Game/Content/Voice/b.bnk",
    "Game/Swap",
    "Game/Swap/inner",
    "Engine/Config/a",
]


releases = st.dictionaries(
    st.sampled_from(PATHS), st.sampled_from([b"", b"a", b"b", b"ab" * 99]), min_size=1
).filter(lambda files: not {"Game/Swap", "Game/Swap/inner"} <= files.keys())


@settings(max_examples=25)
@given(st.lists(releases, min_size=2, max_size=3), st.booleans(), st.booleans())
def test_a_release_and_its_patches_equal_the_last(tmp_path_factory, history, chunked, from_snapshot):
    top = tmp_path_factory.mktemp("releases")
    shipped, rules = top / "shipped", RULES * chunked
    built(write_tree(top / "0", history[0]), shipped / "Windows.pak", *rules)
    for number, files in enumerate(history[1:], 1):
        base, before = shipped, contents(shipped)
        if from_snapshot:
            base = top / f"{number}.snapshot"
            assert invoke("snapshot", shipped, base).code == 0
        report = built(
            write_tree(top / str(number), files), shipped / f"Windows_{number}_P.pak", "--base", base, *rules
        )
        assert contents(shipped) == files
        changed = {path.partition(".")[0] for path, _ in before.items() ^ files.items()}
        totals = [sum(column) for column in zip((0, 0), *counts(report).values(), strict=True)]
        assert totals == [
            sum(path.partition(".")[0] in changed for path in files),
            len(before.keys() - files),
        ]
        assert (0, 0) not in counts(report).values()
        for one in report["outputs"]:
            assert one["deleted"] or read_with_repak(one["path"]).items() <= files.items()


def test_only_chunks_that_changed_get_a_patch(cooked, pak):
    built(cooked, pak, *RULES)
    result = invoke("build", cooked, pak, "--base", pak.parent, *RULES)
    assert (result.code, result.out) == (0, "nothing differs from the base, so nothing was written\n")
    write_tree(cooked, {f"{MAP}.uexp": b"DATA"})
    (cooked / "Game/Content/Voice/a.bnk").unlink()
    report = built(cooked, pak, "--base", pak.parent, *RULES[:2])
    assert counts(report) == {"pakchunk1-Windows_P.pak": (2, 0), "pakchunk2-Windows_P.pak": (0, 1)}
    assert report["warnings"] == []
    write_tree(cooked, {f"{MAP}.uexp": b"third"})
    assert "reads this archive" in refused(cooked, pak, "--base", pak.parent, *RULES[:2], "--force", code=7)
    [advice] = built(cooked, cooked.with_name("Windows.pak"), "--base", pak.parent, *RULES[:2])["warnings"]
    assert advice.endswith("name it Windows_1_P.pak")


def test_a_patch_follows_its_base(cooked, pak, tmp_path):
    old = make_pak(tmp_path / "old.pak", FILES | {"Game/notes.psd": b"x", "GAME/Gone": b"x"}, "9")
    assert built(cooked, pak, "--base", old, "--exclude", "*.psd")["warnings"][0].endswith(
        "name it Windows_P.pak"
    )
    assert (facts(pak).version, facts(pak).files, facts(pak).deleted) == ("9", 0, 1)
    assert "drop one" in refused(cooked, pak, "--base", old, "--patch", "--force")
    locked = make_pak(tmp_path / "locked.pak", FILES, key=KEY, encrypt_index=True)
    assert "key" in refused(cooked, pak, "--base", locked, "--force", code=4)
    assert built(cooked, pak, "--base", locked, "-a", KEY.hex())["outputs"] == []


@pytest.mark.parametrize("from_snapshot", [False, True])
def test_a_release_in_containers(cooked, pak, tmp_path, from_snapshot):
    cooked = write_tree(
        tmp_path / "ue5", legacy("/Game/A", "5.3") | legacy("/Game/Maps/B", "5.3") | {INI: b"a"}
    )
    utoc, flags = pak.with_suffix(".utoc"), ["--engine", "5.3", "--chunk", "1=Maps"]
    assert len(built(cooked, utoc, *flags)["outputs"]) == 6
    base = pak.parent
    if from_snapshot:
        base = tmp_path / "1.snapshot"
        assert invoke("snapshot", pak.parent, base).code == 0
    write_tree(cooked, legacy("/Game/Maps/B", "5.3", b"new"))
    assert list(counts(built(cooked, utoc, *flags, "--base", base))) == [
        f"pakchunk1-Windows_P.{suffix}" for suffix in ("pak", "utoc", "ucas")
    ]
    built(cooked, tmp_path / "whole/Windows.utoc", *flags)
    assert contents(pak.parent) == contents(tmp_path / "whole")
    for part in cooked.glob("Game/Content/A.*"):
        part.unlink()
    assert "no delete records" in refused(cooked, utoc.with_name("Windows_1_P.utoc"), *flags, "--base", base)


@pytest.mark.parametrize("form", [legacy, zen])
def test_a_snapshot_of_containers_never_gets_its_packages_in_a_pak(pak, tmp_path, form):
    cooked = write_tree(tmp_path / "ue5", form("/Game/A", "5.3") | form("/Game/B", "5.3"))
    built(cooked, pak.with_suffix(".utoc"), "--engine", "5.3")
    base, patch = tmp_path / "1.snapshot", pak.with_name("Windows_P.pak")
    assert invoke("snapshot", pak.parent, base).code == 0
    write_tree(cooked, form("/Game/B", "5.3", b"new"))
    assert "pass --engine" in refused(cooked, patch, "--base", base)
    report = counts(built(cooked, patch, "--base", base, "--engine", "5.3"))
    assert (report["Windows_P.pak"], report["Windows_P.utoc"]) == ((0, 0), (1, 0))


@pytest.mark.parametrize("engine", ["5.8", "6.0"])
def test_a_base_that_the_engine_packed(corpus, pak, tmp_path, engine):
    base, cooked = corpus / f"ue{engine}/patch-iostore/CUE4ParseFixtures-PatchBase.utoc", tmp_path / "cooked"
    paks, patch = corpus / f"ue{engine}/patch-pak", pak.with_name("Windows_P.pak")
    write_tree(cooked, contents(paks / "CUE4ParseFixtures-PatchBase.pak"))
    assert built(cooked, patch, "--base", base)["outputs"] == []
    write_tree(cooked, contents(paks))
    assert counts(built(cooked, patch, "--base", base))["Windows_P.utoc"] == (1, 0)


def test_an_older_patch_is_named_when_nothing_differs(cooked, pak, tmp_path):
    built(cooked, pak, *RULES)
    patch, flags = tmp_path / "patch/Windows.pak", ["--base", pak.parent, *RULES]
    built(write_tree(cooked, {INI: b"new"}), patch, *flags)
    assert built(cooked, patch, *flags, "--base", patch.parent)["warnings"] == []
    [warning] = built(write_tree(cooked, FILES), patch, *flags, "--force")["warnings"]
    assert "pakchunk0-Windows_P.pak: it stays" in warning


@pytest.mark.parametrize("rules", [[], RULES], ids=["whole", "chunks"])
@pytest.mark.parametrize("deletes", [False, True], ids=["change", "deletion"])
def test_a_patch_never_replaces_one_that_its_snapshot_includes(cooked, pak, tmp_path, rules, deletes):
    built(cooked, pak, *rules)
    base, patch = tmp_path / "shipped.snapshot", pak.with_name("Windows_P.pak")
    assert invoke("snapshot", pak.parent, base).code == 0
    flags = ["--base", base, "--force", *rules]
    (cooked / INI).unlink() if deletes else write_tree(cooked, {INI: b"second"})
    assert built(cooked, patch, *flags) == built(cooked, patch, *flags)
    assert invoke("snapshot", pak.parent, base).code == 0
    write_tree(cooked, {"Game/Content/third": b"third"})
    assert "the new patch lacks them" in refused(cooked, patch, *flags, code=7)


def test_a_deletion_that_may_miss_its_chunk_is_named(cooked, pak, tmp_path):
    built(cooked, pak, *RULES)
    assert invoke("snapshot", pak.parent, tmp_path / "1.snapshot").code == 0
    (cooked / "Game/Content/Voice/a.bnk").unlink()

    def warnings(name, *flags):
        return built(cooked, tmp_path / name, "--dry-run", "--base", *flags)["warnings"]

    assert "a.bnk: the base has it in a numbered chunk" in warnings("W_P.pak", pak.parent)[0]
    assert warnings("pakchunk2-W_P.pak", pak.parent) == warnings("W.pak", pak.parent, *RULES[:2]) == []
    assert "a snapshot records no chunks" in warnings("W.pak", tmp_path / "1.snapshot", *RULES)[0]


def test_a_snapshot_of_what_the_engine_converted_is_named(corpus, pak, tmp_path):
    base, cooked = corpus / "ue5.8/patch-iostore/CUE4ParseFixtures-PatchBase.utoc", tmp_path / "cooked"
    assert invoke("snapshot", base, tmp_path / "1.snapshot").code == 0
    write_tree(cooked, contents(corpus / "ue5.8/patch-pak/CUE4ParseFixtures-PatchBase.pak"))
    report = built(cooked, pak.with_name("W_P.pak"), "--base", tmp_path / "1.snapshot", "--engine", "5.8")
    assert "no package equals the snapshot's" in report["warnings"][0]


def test_a_deletion_that_the_base_has_is_no_difference(pak, tmp_path):
    old = make_pak(tmp_path / "Old_P.pak", {INI: b"a", "Game/Gone": None})
    assert built(old, pak, "--base", old)["outputs"] == []


def test_a_folder_of_views_deletes_no_package(pak, tmp_path):
    game, work, patch = make_game(tmp_path / "X"), tmp_path / "work", pak.with_name("W_P.pak")
    assert invoke("extract", game, work, "--view", "json").code == 0
    view = work / f"{TABLE}.json"
    view.write_bytes(view.read_bytes().replace(b"12.5", b"99.5"))
    assert counts(built(work, patch, "--base", game, "--game", game)) == {"W_P.pak": (2, 0)}


def with_shaders(utoc, code):
    shaders = chunk("S.ubulk", code)._replace(path=None, id=bytes(range(11)) + b"\x09")
    return write_container(utoc, [chunk("Maps/A.ubulk", b"mips"), shaders])


def test_shader_code_is_patched_and_goes_to_chunk_0(pak, tmp_path):
    old, new = with_shaders(tmp_path / "1.utoc", b"old code"), with_shaders(tmp_path / "2.utoc", b"new code")
    flags = ["--chunk", "1=Maps", "--engine", "5.6"]
    built(old, pak, *flags)
    assert b"old code" in pak.with_name("pakchunk0-Windows.ucas").read_bytes()
    assert built(old, pak, *flags, "--base", pak.parent)["outputs"] == []
    assert invoke("snapshot", pak.parent, tmp_path / "1.snapshot").code == 0
    assert "shader code" in built(new, pak, *flags, "--base", tmp_path / "1.snapshot")["warnings"][0]
    assert len(built(new, pak, *flags, "--base", pak.parent)["outputs"]) == 3
    assert b"new code" in pak.with_name("pakchunk0-Windows_P.ucas").read_bytes()


def test_an_encrypted_base_asks_for_an_encrypted_patch(cooked, tmp_path):
    locked = make_pak(tmp_path / "locked.pak", FILES | {INI: b"old"}, key=KEY, encrypt_index=True)
    flags = [cooked, tmp_path / "W_P.pak", "--dry-run", "--base", locked, "-a", KEY.hex()]
    assert "anyone can read this patch" in built(*flags)["warnings"][0]
    assert (
        built(*flags, "--encrypt", "none")["warnings"] == built(*flags, "--encrypt", "all")["warnings"] == []
    )


def test_a_signed_base_asks_for_a_signed_patch(cooked, pak, tmp_path):
    sign = ["--sign", "--key-file", write_tree(tmp_path, {"keys": crypto_json().encode()}) / "keys"]
    built(cooked, pak, *sign)
    flags = [write_tree(cooked, {INI: b"new"}), tmp_path / "Windows_P.pak", "--base", pak, "--force"]
    assert built(*flags)["warnings"][0].endswith("pass --sign")
    assert built(*flags, *sign)["warnings"] == []
    assert "name the .pak" in refused(cooked, pak.with_suffix(".sig"), *sign, "--force")
