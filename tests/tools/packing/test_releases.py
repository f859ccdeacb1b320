"""Chunks, signatures, and what a pipeline reads of a build."""

import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.helpers.built import assert_sound, build, contents, facts, read_with_repak, refused
from tests.helpers.cli import invoke, run
from tests.helpers.makepak import KEY, OTHER_KEY, flip
from tests.helpers.modding import INI, legacy
from tests.helpers.needs import need_program
from tests.helpers.releases import FILES, MAP, RULES, built, counts
from tests.helpers.signing import crypto_ini, crypto_json
from tests.helpers.trees import read_tree, write_tree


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


@pytest.mark.linux
def test_more_chunks_than_the_soft_limit_on_open_files(pak, tmp_path):
    import resource

    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    cooked = write_tree(tmp_path / "many", {f"Game/Content/{number}": b"x" for number in range(40)})
    rules = [f"--chunk={number}={number}" for number in range(40)]
    assert run("build", cooked, pak, *rules, preexec_fn=lower_limit).code == 0
    assert len(os.listdir(pak.parent)) == 40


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
    page = (Path(__file__).parents[3] / "docs/building.md").read_text(encoding="utf-8")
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
