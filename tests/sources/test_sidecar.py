import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pakfs import CorruptError, PakError, UnsupportedError
from pakfs.sources.sidecar import newest_version, parse_sidecar, read_sidecar
from pakfs.tree.origin import Origin

VERSION_1 = b'{"format_version": 1, "mount_point": "../../../Game/", "relative": true, "version": "8B"}'


def test_version_1_stays_readable():
    assert parse_sidecar(VERSION_1, "x").origin == Origin("../../../Game/", True, "8B")


def test_a_newer_version_is_refused():
    with pytest.raises(UnsupportedError, match="x: a newer pakfs"):
        parse_sidecar(b'{"format_version": 2}', "x")


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"[]",
        b"\xff",
        b"[" * 50_000,
        b"1" * 5000,
        VERSION_1.replace(b"{", b'{"deleted": [1], '),
        VERSION_1.replace(b"{", b'{"digests": ["a"], '),
        VERSION_1.replace(b"8B", b"x"),
    ],
    ids=lambda data: repr(data[:8]),
)
def test_damage_is_named(data):
    with pytest.raises(CorruptError, match=r"^x: "):
        parse_sidecar(data, "x")


@given(
    st.sampled_from(list(json.loads(VERSION_1))),
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("8B./é") | st.lists(st.integers()),
)
def test_any_field_gives_a_sidecar_or_our_error(name, value):
    with contextlib.suppress(PakError):
        sidecar = parse_sidecar(json.dumps(json.loads(VERSION_1) | {name: value}).encode(), "x")
        assert parse_sidecar(sidecar.encode(), "x") == sidecar


@pytest.mark.linux
def test_a_link_is_no_sidecar(tmp_path):
    (tmp_path / "real").write_bytes(VERSION_1)
    (tmp_path / ".pakfs.json").symlink_to("real")
    assert read_sidecar(tmp_path) is None


def test_versions_order_by_number():
    assert newest_version(["9", "11", None, "8B"]) == "11"
    assert newest_version(["8B", "8A"]) == "8B"
