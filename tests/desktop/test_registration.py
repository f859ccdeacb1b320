import shutil
import subprocess
from pathlib import Path

import pytest

from pakfs.desktop import registration
from tests.helpers.cli import invoke
from tests.helpers.makepak import make_pak
from tests.helpers.mounts import wait_until
from tests.helpers.needs import need_program
from tests.helpers.samples import FILES
from tests.helpers.trees import read_tree, write_tree


@pytest.fixture(autouse=True)
def programs():
    for name in ("gio", "update-mime-database", "update-desktop-database", "desktop-file-validate"):
        need_program(name)


def gio(*arguments, **options):
    return subprocess.check_output(["gio", *arguments], text=True, timeout=30, **options)


def content_type(path):
    return gio("info", "-a", "standard::content-type", path).split()[-1]


def test_gio_opens_a_pak_as_a_folder(desktop, tmp_path):
    folder = write_tree(tmp_path / "my mods", {"click.py": b"raise SystemExit('a stranger ran')"})
    pak = make_pak(folder / "it's 100% a $mod.pak", FILES, method="Zlib")
    assert invoke("desktop", "install").code == 0
    gio("open", pak, cwd=folder)
    assert wait_until(lambda: desktop.calls("xdg-open"), seconds=30), desktop.calls("notify-send")
    [[shown]] = desktop.calls("xdg-open")
    assert Path(shown).parent == desktop.runtime / "pakfs"
    assert read_tree(shown).items() > FILES.items()  # and a view


def test_types_leave_quake_paks_alone(desktop, tmp_path):
    pak = make_pak(tmp_path / "a.pak", FILES)
    write_tree(tmp_path, {"quake.pak": b"PACK" + bytes(60), "a.utoc": b"-==-" * 4 + bytes(128)})
    invoke("desktop", "install")
    assert content_type(tmp_path / "quake.pak") == "application/x-pak"
    assert content_type(tmp_path / "a.utoc") == "application/x-unreal-iostore"
    for path in (pak, tmp_path / "a.utoc"):
        assert "pakfs.desktop" in gio("mime", content_type(path))


@pytest.mark.parametrize("folder", ["plain", "two words", "q\"u'o`t$e\\s (é)\n;", "100%f a=b"])
def test_the_entry_runs_a_program_at_any_path(desktop, tmp_path, folder):
    desktop.stub("python")
    program = tmp_path / folder / "python"
    program.parent.mkdir()
    shutil.copy(desktop.programs / "python", program)
    _, entry = registration.install([str(program), "-m", "pakfs"])
    subprocess.run(["desktop-file-validate", entry], check=True)
    pak = make_pak(tmp_path / "a b.pak", FILES)
    gio("open", pak)
    assert wait_until(lambda: desktop.calls("python"))
    assert desktop.calls("python") == [["-m", "pakfs", "desktop", "open", str(pak)]]


def test_uninstall_removes_only_what_install_made(home):
    other = b"[Desktop Entry]\nType=Application\nName=Other\nExec=true %f\nMimeType=text/plain;\n"
    data = write_tree(home / ".local/share", {"applications/other.desktop": other})
    assert invoke("desktop", "install").code == invoke("desktop", "install").code == 0
    assert b"x-unreal-pak" in read_tree(data)["mime/globs2"]
    assert invoke("desktop", "uninstall").code == 0
    left = read_tree(data)
    assert left["applications/other.desktop"] == other
    assert b"other.desktop" in left["applications/mimeinfo.cache"]
    for path, content in left.items():
        assert not any(word in path.encode() + content for word in (b"pakfs", b"unreal")), path
    again = invoke("desktop", "uninstall")
    assert (again.code, "was not installed" in again.err) == (0, True)


def test_install_names_a_missing_package(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "install shared-mime-info" in invoke("desktop", "install").err


def test_a_user_with_no_home_folder_is_told_what_to_set(monkeypatch):
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    result = invoke("desktop", "install")
    assert (result.code, "set HOME or XDG_DATA_HOME" in result.err) == (6, True)
