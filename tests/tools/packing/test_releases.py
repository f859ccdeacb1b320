"""Chunks, patches between releases, signatures, and what a pipeline reads of a build."""

import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers.built import assert_sound, build, contents, facts, read_with_repak, refused
from tests.helpers.cli import invoke, run
from tests.helpers.containers import chunk, write_container
from tests.helpers.games import TABLE, make_game
from tests.helpers.makepak import KEY, OTHER_KEY, flip, make_pak
from tests.helpers.modding import INI, legacy, zen
from tests.helpers.needs import need_program
from tests.helpers.signing import crypto_ini, crypto_json
from tests.helpers.trees import read_tree, write_tree

MAP = "Game/Content/Maps/Arena"
FILES = {
    INI: b"a=1\n" * 99,
    f"{MAP}.umap": b"header",
    f"{MAP}.uexp": b"data",
    "Game/Content/Voice/a.bnk": b"a",
}
RULES = ["--chunk", "1=*.umap", "--chunk", "2=Game/Content/Voice"]
PATHS = [
    *FILES,
    f"{MAP}.ubulk",
    "Game/Content/Voice/b.bnk",
    "Game/Swap",
    "Game/Swap/inner",
    "Engine/Config/a",
]


def built(source, output, *flags):
    """Build with --json, and return the report."""
    Path(output).parent.mkdir(exist_ok=True)
    result = invoke("build", source, output, "--json", *flags)
    assert result.code == 0, result.err
    report = json.loads(result.out)
    for one in report["outputs"]:
        if "--dry-run" not in flags:
            assert os.path.getsize(one["path"]) == one["size"]
            if one["path"].endswith(".utoc"):
                assert_sound(Path(one["path"]))
    return report


def counts(report):
    return {Path(one["path"]).name: (one["files"], one["deleted"]) for one in report["outputs"]}


@pytest.fixture
def cooked(tmp_path):
    return write_tree(tmp_path / "cooked", FILES)


@pytest.fixture
def pak(tmp_path):
    return write_tree(tmp_path / "out", {}) / "Windows.pak"


def test_chunks_keep_assets_whole(cooked, pak):
    report = built(cooked, pak, *RULES, "--chunk", "3=*.bnk", "--chunk", "4=*.none", "-q")
    assert counts(report) == {f"pakchunk{n}-Windows.pak": (files, 0) for n, files in enumerate([1, 2, 1])}
    assert [line.split(":")[0] for line in report["warnings"]] == ["--chunk 3=*.bnk", "--chunk 4=*.none"]
    assert contents(pak.parent) == FILES
    assert {
        path: data for one in pak.parent.iterdir() for path, data in read_with_repak(one).items()
    } == FILES
    assert "pakchunk2-Windows.pak: not written" in built(cooked, pak, *RULES[:2], "--force")["warnings"][0]


@pytest.mark.parametrize("rule", ["1", "x=*", "-1=*", "1=", "=*"])
def test_a_malformed_rule(cooked, pak, rule):
    assert "N=GLOB" in refused(cooked, pak, "--chunk", rule)


def test_chunks_appear_together_or_not_at_all(cooked, pak):
    pak.with_name("pakchunk2-Windows.pak").touch()
    assert "pakchunk2-Windows.pak: exists" in refused(cooked, pak, *RULES, code=7)


def test_chunks_inside_the_input_are_not_packed(cooked):
    for _ in range(2):
        built(cooked, cooked / "Windows.pak", *RULES, "--force")
    assert contents(cooked) == FILES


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


@pytest.mark.linux
def test_more_chunks_than_the_soft_limit_on_open_files(pak, tmp_path):
    import resource

    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    cooked = write_tree(tmp_path / "many", {f"Game/Content/{number}": b"x" for number in range(40)})
    rules = [f"--chunk={number}={number}" for number in range(40)]
    assert run("build", cooked, pak, *rules, preexec_fn=lower_limit).code == 0
    assert len(os.listdir(pak.parent)) == 40


def test_a_signed_base_asks_for_a_signed_patch(cooked, pak, tmp_path):
    sign = ["--sign", "--key-file", write_tree(tmp_path, {"keys": crypto_json().encode()}) / "keys"]
    built(cooked, pak, *sign)
    flags = [write_tree(cooked, {INI: b"new"}), tmp_path / "Windows_P.pak", "--base", pak, "--force"]
    assert built(*flags)["warnings"][0].endswith("pass --sign")
    assert built(*flags, *sign)["warnings"] == []
    assert "name the .pak" in refused(cooked, pak.with_suffix(".sig"), *sign, "--force")


def test_chunks_need_a_name(cooked, pak):
    assert invoke("build", cooked, f"{pak.parent}/", *RULES).code == 7
    assert os.listdir(pak.parent) == []


def test_what_the_cooker_leaves_beside_the_content_is_no_mistake(cooked, pak):
    write_tree(
        cooked, dict.fromkeys(["Game/AssetRegistry.bin", "Game/Game.uproject", "Game/Metadata/a"], b"x")
    )
    assert built(cooked, pak)["warnings"] == []


@pytest.mark.parametrize("text", [crypto_json(bEnablePakSigning=True), crypto_ini()], ids=["json", "ini"])
def test_signing(pak, tmp_path, text):
    cooked = write_tree(tmp_path / "ue5", legacy("/Game/A", "5.3") | {INI: b"a"})
    flags = [
        "--engine",
        "5.3",
        "--force",
        "--key-file",
        write_tree(tmp_path, {"keys": text.encode()}) / "keys",
    ]
    utoc = pak.with_suffix(".utoc")
    assert "bEnablePakSigning" in built(cooked, utoc, *flags)["warnings"][0]
    dry = built(cooked, utoc, *flags, "--sign", "--dry-run")
    assert not pak.with_suffix(".sig").exists()
    assert built(cooked, utoc, *flags, "--sign") == dry
    assert (len(dry["outputs"]), dry["warnings"]) == (4, [])
    assert invoke("verify", pak, *flags[-2:]).code == 0
    flip(pak.with_suffix(".sig"), 20)
    assert invoke("verify", pak, *flags[-2:]).code == 5
    assert "Windows.sig: not written" in built(cooked, utoc, *flags[:3])["warnings"][0]


def test_signing_needs_a_private_key(cooked, pak, tmp_path):
    assert "--key-file" in refused(cooked, pak, "--sign")
    (tmp_path / "public.json").write_text(crypto_json(private=False))
    assert "only the public half" in refused(cooked, pak, "--sign", "--key-file", tmp_path / "public.json")


def test_a_secondary_key(cooked, pak, tmp_path):
    guid = "0123456789ABCDEF" * 2
    keys = {
        "EncryptionKey": {"Key": OTHER_KEY.hex()},
        "SecondaryEncryptionKeys": [{"Guid": guid, "Key": KEY.hex()}],
    }
    (tmp_path / "Crypto.json").write_text(json.dumps(keys))
    flags = ["--key-file", tmp_path / "Crypto.json", "--key-guid"]
    assert "add --encrypt" in refused(cooked, pak, *flags, guid)
    assert "no key has" in refused(cooked, pak, *flags, "1" * 32, "--encrypt", "all")
    assert "cannot hold a key's GUID" in refused(
        cooked, pak, *flags, guid, "--encrypt", "all", "--pak-version", "6"
    )
    build(cooked, pak, *flags, guid.lower(), "--encrypt", "all")
    assert (facts(pak).key_guid, contents(pak)) == (guid, FILES)


def test_block_size(cooked, pak):
    write_tree(cooked, {"Game/Content/large": bytes(300_000)})
    sizes = [
        built(cooked, pak, "--force", "--block-size", size)["outputs"][0]["size"] for size in ("4K", "256KB")
    ]
    assert sizes[0] > sizes[1]
    assert read_with_repak(pak) == read_tree(cooked)
    assert "1K to 8M" in refused(cooked, pak, "--force", "--block-size", "0")


def test_a_dry_run_reports_all_and_writes_nothing(cooked, pak):
    write_tree(cooked, {"Game/.a.swp": b"x", "Game/Content/large": os.urandom(3 << 20)})
    dry = built(cooked, pak, *RULES, "--dry-run")
    assert os.listdir(pak.parent) == []
    assert dry["skipped"] == [{"path": "Game/.a.swp", "reason": "an editor's swap or backup file"}]
    assert built(cooked, pak, *RULES) == dry
    assert "--force" in refused(cooked, pak, *RULES, "--dry-run", code=7)


@pytest.mark.linux
def test_the_manuals_pipeline(tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/releases.md").read_text(encoding="utf-8")
    second = {path: data for path, data in FILES.items() if "Voice" not in path} | {f"{MAP}.uexp": b"DATA"}
    write_tree(tmp_path / "Cooked-1.0", FILES)
    write_tree(tmp_path / "Cooked-1.1", second)
    write_tree(tmp_path / "Cooked-UE5", legacy("/Game/Maps/Arena", "5.3") | {INI: b"a"})
    (tmp_path / "Crypto.json").write_text(crypto_json())
    [listing] = re.findall(r"^```text\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    (tmp_path / "PakList.txt").write_text(listing)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    script = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    done = subprocess.run(
        [need_program("bash"), "-ec", script], cwd=tmp_path, capture_output=True, timeout=100
    )
    assert (done.returncode, b"warning" in done.stderr) == (0, False), done.stderr
    assert contents(tmp_path / "Release") == FILES
    assert contents(tmp_path / "Release", tmp_path / "Patch") == second
    assert sorted(os.listdir(tmp_path / "Patch")) == [
        f"pakchunk{number}-Windows_P.{suffix}" for number in (1, 2) for suffix in ("pak", "sig")
    ]
    assert contents(tmp_path / "Listed.pak") == FILES
    assert_sound(tmp_path / "Release-UE5/pakchunk1-Windows.utoc")
