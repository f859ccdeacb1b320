"""The answers for real assets hold through a mount and `cat`, with no option but --mappings."""

import hashlib
import io
import json
from collections import defaultdict

import pytest
from PIL import Image

from tests.helpers.cli import invoke
from tests.helpers.judges import judge


@pytest.fixture(scope="module")
def shared(corpus):
    return corpus.parent


@pytest.fixture(scope="module")
def mismatches():
    return judge("compare_json").mismatches


def key_of(shared, archive):
    manifest = json.loads((shared / "corpus/manifest.json").read_text())["archives"]
    keys = {shared / "corpus" / entry["file"]: entry["key"] for entry in manifest}
    return ["-a", keys[archive]] if keys.get(archive) else []


@pytest.fixture(scope="module")
def packed_answers(shared):
    """The entries of packages that lie in archives, by the arguments that open them."""
    folder = shared / "assets/packages"
    groups = defaultdict(list)
    for entry in json.loads((folder / "answers.json").read_text())["packages"]:
        if "file" not in entry:
            archive = (
                folder / entry["archive"]
                if "archive" in entry
                else shared / "corpus" / entry["shared_archive"]
            )
            mappings = ["--mappings", folder / entry["usmap"]] if entry.get("usmap") else []
            groups[(archive, *mappings, *key_of(shared, archive))].append(entry)
    assert sum(map(len, groups.values())) > 500
    return groups


def test_json_answers_hold_through_a_mount_and_cat(packed_answers, mismatches, mount):
    for arguments, entries in packed_answers.items():
        folder = mount(*arguments, "--view", "json")
        views = [(folder / f"{entry['path']}.json").read_bytes() for entry in entries]
        mount.unmount(folder)
        for entry, view in zip(entries, views, strict=True):
            assert mismatches(json.loads(view), entry) == [], entry["path"]
        assert invoke("cat", *arguments, *(f"{entry['path']}.json" for entry in entries)).raw == b"".join(
            views
        )


def test_media_in_archives_shows_in_a_mount_as_in_cat(shared, mount):
    groups = defaultdict(list)
    for entry in json.loads((shared / "assets/media/answers.json").read_text())["assets"]:
        if entry["member"] and entry["kind"] != "locmeta":
            root = shared / ("corpus" if entry["root"] == "corpus" else "assets/media")
            groups[root / entry["paths"][0]].append(entry)
    seen = set()
    for archive, entries in groups.items():
        folder = mount(archive, *key_of(shared, archive), "--view", "png,audio,po")
        for entry in entries:
            views = list((folder / entry["member"]).parent.glob(entry["member"].rpartition("/")[2] + ".*"))
            if entry["kind"] == "sound" and entry["format"] == "RADA":
                assert views == []
                continue
            (view,) = views
            data = view.read_bytes()
            assert data == invoke("cat", archive, *key_of(shared, archive), view.relative_to(folder)).raw
            if entry["kind"] == "texture" and not entry["virtual"]:
                assert Image.open(io.BytesIO(data)).size == (
                    entry["width"],
                    entry["height"] * entry["slices"],
                )
            elif entry["kind"] == "locres":
                assert data.count(b"\nmsgctxt ") == entry["reference"]["count"]
            elif entry["kind"] == "sound" and entry["playable"] in ("ogg", "wav"):
                assert hashlib.sha256(data).hexdigest() == entry["sha256"]
            seen.add(view.suffix)
        mount.unmount(folder)
    assert seen == {".png", ".po", ".ogg", ".wav", ".opus"}
