import pytest
from hypothesis import given
from hypothesis import strategies as st

from pakfs.unreal.globs import matcher
from pakfs.unreal.paths import safe_name
from tests.helpers.makepak import make_pak
from tests.helpers.samples import contents


@pytest.mark.parametrize("version", ["7", "11", "15"])
@pytest.mark.parametrize(
    ("mount_point", "name", "path"),
    [
        ("../../../Game/Content/", "Maps/A.umap", "Game/Content/Maps/A.umap"),
        ("D:/build/Data/", "x.json", "build/Data/x.json"),
        ("..\\..\\..\\Game", "x", "Game/x"),
        ("/", "x", "x"),
        ("", "a/x", "a/x"),
        ("../../../", "../../x", "x"),
        ("../../../Game/", "a/../../../../etc/x", "etc/x"),
        ("../../../", "a//./b/x", "a/b/x"),
        ("../../../", "a/..", "a/%2E%2E"),
        ("../../../", "a/b\0c", "a/b%00c"),
    ],
)
def test_a_files_path(tmp_path, version, mount_point, name, path):
    assert contents(make_pak(tmp_path / "a.pak", {name: b"x"}, version, mount_point=mount_point)) == {
        path: b"x"
    }


@given(st.text(st.one_of(st.sampled_from("./\\\0é\ud800\udc80😀"), st.characters()), max_size=300))
def test_any_name_becomes_one_that_a_file_system_takes(name):
    safe = safe_name(name * 3)
    assert 0 < len(safe.encode()) <= 255
    assert safe not in (".", "..")
    assert not set(safe) & set("/\\\0")
    assert safe_name(safe) == safe


def test_long_names_stay_apart_and_keep_their_extension():
    one, other = (safe_name("n" * 300 + f"{number}.uasset") for number in (1, 2))
    assert one != other
    assert one.endswith(".uasset")


@pytest.mark.parametrize(
    ("glob", "matches"),
    [
        ("*.ini", True),
        ("*.INI", True),
        ("Default?ame.[h-j]ni", True),
        ("*.[!i]ni", False),
        ("Config", False),
        ("Game/*.ini", False),
        ("Game/*/*.ini", True),
        ("game\\config\\*", True),
        ("**/*.ini", True),
        ("Game/**", True),
        ("Game/", True),
        ("Game/**.ini", True),
        ("Game/**/Config/**/DefaultGame.ini", True),
        ("Config/*.ini", False),
        ("Game/Config/DefaultGame.ini/**", False),
        ("[", False),
        ("", False),
    ],
)
def test_globs(glob, matches):
    assert matcher([glob])("Game/Config/DefaultGame.ini") is matches
