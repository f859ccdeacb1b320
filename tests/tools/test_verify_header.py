"""What `pakfs verify` says of a container's header."""

import json

import pytest

from pakfs.formats.content import BytesContent
from pakfs.formats.iostore.store import StoreEntry
from pakfs.formats.iostore.writing import writer
from pakfs.unreal.hashes import name_id
from tests.helpers.cli import invoke
from tests.helpers.containers import container_settings, real_packages, write_container
from tests.helpers.corpus import PRESENT
from tests.helpers.judges import container_problems, shared
from tests.helpers.makepak import flip

A, B = name_id("/Game/A"), name_id("/Game/B")


def verify(utoc):
    """Return {path: error}, and what was not checked."""
    result = invoke("verify", "--json", utoc)
    (report,) = json.loads(result.out)["archives"]
    assert result.code == (5 if report["problems"] else 0)
    return {one["path"]: one["error"] for one in report["problems"]}, " ".join(report["unchecked"])


def write_faulty(*arguments):
    """The judge must find fault with it too."""
    utoc = write_container(*arguments, sound=False)
    assert not PRESENT or container_problems(utoc)
    return utoc


def with_header(monkeypatch, change):
    """Make the writer write what `change` returns for the header that it meant to write."""
    monkeypatch.setattr(writer, "BytesContent", lambda data: BytesContent(change(data)))


@pytest.mark.parametrize(
    ("engine", "versions", "change", "cause"),
    [
        ("5.5", (8, 4), lambda entry: {"imported_packages": entry.imported_packages[::-1]}, "another order"),
        ("5.8", (8, 5), lambda entry: {"imported_packages": ()}, "other imported packages"),
        (
            "4.27",
            (3, 0),
            lambda entry: {"export_count": 9},
            "export count is 220, but the container header says 9",
        ),
        ("4.27", (3, -1), lambda entry: {"export_bundle_count": 2}, "export bundle count is 1"),
    ],
)
def test_an_entry_that_does_not_fit_its_package(tmp_path, engine, versions, change, cause):
    files, entries = real_packages(engine)
    settings = container_settings(*versions, method="Zlib", block_size=1024)
    assert verify(write_container(tmp_path / "a.utoc", files, entries, settings)) == (
        {},
        "the tables and the directory index, which have no hash",
    )
    package = max(entries, key=lambda package: len(entries[package].imported_packages))
    entries[package] = entries[package]._replace(**change(entries[package]))
    ((path, error),) = verify(write_faulty(tmp_path / "a.utoc", files, entries, settings))[0].items()
    assert name_id("/Game/" + path.removeprefix("Project/Content/").rpartition(".")[0]) == package
    assert cause in error


def test_a_package_under_another_name(tmp_path):
    data = shared("assets/containers/twins/ue5.8/DA_PatchTarget.zen").read_bytes()
    problems, _ = verify(write_faulty(tmp_path / "a.utoc", {"A.uasset": data}, {A: StoreEntry()}))
    assert "own name, /Game/PatchFixtures/DA_PatchTarget" in problems["Project/Content/A.uasset"]


def test_a_legacy_package_fails_and_an_unknown_layout_is_only_unchecked(tmp_path):
    files = {"A.uasset": b"\xc1\x83\x2a\x9e" + bytes(200), "B.uasset": b"a game's own layout"}
    problems, unchecked = verify(
        write_faulty(tmp_path / "a.utoc", files, dict.fromkeys((A, B, 7), StoreEntry()))
    )
    assert list(problems) == ["Project/Content/A.uasset"]
    assert "legacy" in problems["Project/Content/A.uasset"]
    assert "store entries of 1 packages" in unchecked


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data.replace(A.to_bytes(8, "little"), bytes(8)), "does not list it"),
        (lambda data: data[:8] + bytes(8) + data[16:], "another container's id"),
        (lambda data: data[:40], "the container header"),
    ],
)
def test_a_header_that_is_wrong_under_a_right_hash(tmp_path, monkeypatch, change, cause):
    with_header(monkeypatch, change)
    (error,) = verify(write_faulty(tmp_path / "a.utoc", {"A.uasset": b"zen"}, {A: StoreEntry()}))[0].values()
    assert cause in error


def test_a_newer_header_is_only_unchecked(tmp_path, monkeypatch):
    with_header(monkeypatch, lambda data: b"nCoI\6" + data[5:])
    problems, unchecked = verify(write_faulty(tmp_path / "a.utoc", {"A.ubulk": b"x"}))
    assert (problems, "version 6" in unchecked) == ({}, True)


def test_a_header_that_the_game_would_not_find(tmp_path):
    utoc = write_container(tmp_path / "a.utoc", {"A.ubulk": b"x"})
    flip(utoc, 56)
    assert "another container's id" in verify(utoc)[0][None]
