"""Every real archive, against the manifest's right answers."""

import json
import os

import pytest

from tests.helpers.cli import invoke
from tests.helpers.corpus import ARCHIVES, MERGED, expected_hashes, hashes, key_flags, label
from tests.helpers.trees import read_tree


@pytest.mark.parametrize("archive", ARCHIVES, ids=label)
def test_mounts_with_the_manifests_paths_and_hashes(corpus, mount, libfuse, archive):
    root = mount(corpus / archive["file"], *key_flags(archive), libfuse=libfuse)
    assert hashes(read_tree(root)) == expected_hashes(archive)
    assert mount.stderr(root) + mount.log(root) == ""


@pytest.mark.parametrize("merged", MERGED, ids=label)
def test_base_and_patch_merge(corpus, mount, libfuse, merged):
    assert hashes(read_tree(mount(corpus / merged["folder"], libfuse=libfuse))) == expected_hashes(merged)
    listed = json.loads(invoke("list", "--json", corpus / merged["folder"]).out)["files"]
    origins = {file["path"]: os.path.basename(file["archive"]) for file in listed}
    assert origins == {path: facts["from"] for path, facts in merged["files"].items()}


@pytest.mark.parametrize("archive", ARCHIVES, ids=label)
def test_passes_verify(corpus, archive):
    result = invoke("verify", corpus / archive["file"], *key_flags(archive))
    assert (result.code, result.err) == (0, "")


@pytest.mark.parametrize("archive", ARCHIVES, ids=label)
def test_info(corpus, archive):
    (info,) = json.loads(invoke("info", "--json", corpus / archive["file"], *key_flags(archive)).out)[
        "archives"
    ]
    for key in ("format", "version", "mount_point"):
        assert info[key] == archive[key]
    assert info["files"] == len(archive["files"])
    assert info["size"] == sum(facts["size"] for facts in archive["files"].values())


@pytest.mark.parametrize("archive", [one for one in ARCHIVES if one["key"]], ids=label)
def test_a_wrong_or_missing_key_is_told(corpus, archive):
    for flags, words in (([], "pass --aes-key"), (["-a", "11" * 32], "key is wrong")):
        result = invoke("cat", corpus / archive["file"], *archive["files"], *flags)
        assert result.code == 4
        assert words in result.err
        assert "11" * 32 not in result.err
