"""Today's code does what each release did, and opens what it stored."""

import importlib
import json
import os

import fsspec
import pytest

import pakfs
from tests.release import surface
from tests.release.surface import RELEASES, as_released, plain, recorded

VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def every(record):
    cases = [
        pytest.param(release, name, value, id=f"{release.name}-{name}")
        for release in RELEASES
        for name, value in recorded(release, record).items()
    ]
    assert cases
    return pytest.mark.parametrize(("release", "name", "released"), cases)


@pytest.fixture
def folder(release, tmp_path, monkeypatch):
    """The current folder, with the files that the release stored."""
    surface.unpack_files(recorded(release, "files"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@every("flags")
def test_commands_keep_their_flags(release, name, released):
    assert as_released(surface.flags(name), released) == released


@every("sessions")
def test_commands_keep_their_exit_codes_and_results(folder, name, released):
    for step in released:
        code, output = surface.run(step["run"], folder)
        now = {"run": step["run"], "exit": code, "output": output}
        if "json" in step:
            now["json"] = plain(json.loads(output), folder)
            if step["run"].startswith("pakfs check"):  # it may find new kinds of problem
                kinds = {problem["kind"] for problem in step["json"]["problems"]}
                now["json"]["problems"] = [one for one in now["json"]["problems"] if one["kind"] in kinds]
        assert as_released(now, step) == step


def assert_takes_the_same_calls(now, released):
    def positional(parameters):
        return [one for one in parameters if one["kind"] in POSITIONAL]

    def named(parameters):
        return {one["kind"] if one["kind"] in VARIADIC else one["name"]: one for one in parameters}

    names = [one["name"] for one in positional(released)]
    assert [one["name"] for one in positional(now)][: len(names)] == names
    now, released = named(now), named(released)
    assert released.keys() <= now.keys()
    for name, one in now.items():
        if name in VARIADIC:
            continue
        if name not in released:
            assert "default" in one, f"the new parameter {name} must be optional"
            continue
        assert one["kind"] in (released[name]["kind"], "POSITIONAL_OR_KEYWORD")
        if "default" in released[name]:
            # None may take a default's place, for "as the other arguments suggest".
            assert one.get("default") in (released[name]["default"], "None"), name


@every("library")
def test_the_library_keeps_its_names_and_signatures(release, name, released):
    module, _, attribute = name.rpartition(".")
    assert attribute in importlib.import_module(module).__all__
    now = surface.describe(name)
    if "parameters" in released:
        assert_takes_the_same_calls(now["parameters"], released["parameters"])
    for part in ("bases", "fields"):
        assert set(released.get(part, ())) <= set(now.get(part, ()))
    for member, parameters in released.get("members", {}).items():
        value = getattr(surface.find(name), member)
        if parameters is not None:
            assert_takes_the_same_calls(surface.parameters(value), parameters)


@every("readings")
def test_stored_paks_and_overlays_read_the_same(folder, name, released):
    with pakfs.open(released["sources"], **released["options"]) as game:
        assert {path: game.read_bytes(path).decode() for path in game.glob()} == released["contents"]
        now = released | plain({"archives": game.archives, "files": list(game.files())}, folder)
    assert as_released(now, released) == released


@every_release
def test_create_keeps_its_defaults(folder):
    with pakfs.create("new.pak") as pak:
        pak.add("Game/a.txt", b"a" * 1000)
    with pakfs.open("new.pak") as game:
        (archive,) = game.archives
    assert (archive.version, archive.mount_point, archive.compression) == ("11", "../../../", ("Zlib",))
    assert not archive.encrypted_index
    with pytest.raises(FileExistsError):
        pakfs.create("new.pak")


@every_release
def test_the_library_raises_the_same_errors(folder):
    with pytest.raises(pakfs.UnsupportedError):
        pakfs.open("other.pak")
    with pytest.raises(pakfs.DecryptionError):
        pakfs.open("forms/v11.pak")
    with pytest.raises(FileNotFoundError):
        pakfs.open("missing.pak")
    with pakfs.open("damaged.pak") as game, pytest.raises(pakfs.CorruptError):
        game.read_bytes("a.txt")


@every_release
def test_fsspec_keeps_its_urls_and_facts(folder):
    with fsspec.open("pak://Game/Content/Text/a.txt::small.pak") as file:
        assert file.read() == b"a\n"
    system = fsspec.filesystem("pak", fo="small.pak", relative=True)
    facts = system.info("Text/a.txt")
    system.close()
    released = {"name": "Text/a.txt", "type": "file", "size": 2, "stored_size": 2, "compression": None}
    assert as_released(facts, released) == released
    assert {"mtime", "encrypted", "archive"} <= facts.keys()


@every_release
def test_a_stored_overlay_mounts_and_takes_more_edits(release, folder, mount):
    root = mount("X", "--overlay", "overlay")
    files = {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}
    assert files == recorded(release, "readings")["overlay"]["contents"]

    attribute = plain(json.loads(os.getxattr(root, "user.pakfs.mount")), folder)
    released = recorded(release, "attribute")
    assert as_released(attribute, released) == released

    before = json.loads(surface.run("pakfs status overlay --json")[1])
    (root / "Game/Content/Empty.txt").write_text("no longer\n")
    after = json.loads(surface.run(f"pakfs status {root} --json")[1])
    assert after == before | {"changed": [*before["changed"], "Game/Content/Empty.txt"]}
