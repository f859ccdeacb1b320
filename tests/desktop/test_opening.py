import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pakfs.mount.unmount import is_stale
from pakfs.sources.kinds import read_live_mount
from tests.helpers.cli import invoke, run
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.mounts import wait_until
from tests.helpers.trees import read_tree, write_tree


def opened(path, **options):
    result = run("desktop", "open", path, **options)
    assert result.code == 0, result.err
    return Path(result.out.removesuffix("\n"))


@pytest.fixture
def pak(tmp_path):
    return make_pak(tmp_path / "mod.pak", {"a.txt": b"first"}).path


def test_a_live_mount_is_reused_and_a_stale_one_cleared(desktop, pak):
    with ThreadPoolExecutor() as threads:
        [folder] = set(threads.map(opened, [pak, pak]))
    daemon = read_live_mount(folder).pid
    assert opened("mod.pak", cwd=pak.parent) == folder
    assert read_live_mount(folder).pid == daemon
    os.kill(daemon, signal.SIGKILL)
    assert wait_until(lambda: is_stale(folder))
    assert read_tree(opened(pak)) == {"a.txt": b"first"}
    assert desktop.mounts() == [folder]
    assert desktop.calls("xdg-open") == [[str(folder)]] * 4
    assert desktop.calls("notify-send") == []


def test_a_namesake_gets_its_own_mount_and_a_replaced_pak_a_new_one(desktop, pak, tmp_path):
    opened(pak)
    namesake = opened(make_pak(tmp_path / "other/mod.pak", {"b.txt": b"other"}))
    os.replace(make_pak(tmp_path / "new.pak", {"a.txt": b"later"}), pak)
    replaced = opened(pak)
    assert read_tree(replaced) == {"a.txt": b"later"}
    assert read_tree(namesake) == {"b.txt": b"other"}
    assert desktop.mounts() == sorted([namesake, replaced]) == sorted(replaced.parent.iterdir())


def test_without_a_runtime_directory_the_folder_is_private(desktop, pak):
    environment = {"XDG_RUNTIME_DIR": "", "TMPDIR": str(desktop.folder)}
    home = desktop.folder / f"pakfs-{os.getuid()}"
    home.symlink_to(pak.parent)
    refused = run("desktop", "open", pak, env=environment)
    assert (refused.code, "only you can write" in refused.err) == (7, True)
    home.unlink()
    assert opened(pak, env=environment).parent == home
    assert home.stat().st_mode & 0o777 == 0o700


def test_errors_come_as_notifications(desktop, tmp_path):
    make_pak(tmp_path / "locked.pak", {"a": b""}, key=KEY, encrypt_index=True)
    write_tree(tmp_path, {"<b>.pak": b"no archive" * 50})
    for name, code, words in [
        ("locked.pak", 4, "~/.config/pakfs/keys"),
        ("<b>.pak", 3, "&lt;b&gt;.pak"),
        ("gone.pak", 6, "No such file"),
    ]:
        result = invoke("desktop", "open", tmp_path / name)
        assert (result.code, result.err.count("\n"), name in result.err) == (code, 1, True)
        *_, title, text = desktop.calls("notify-send")[-1]
        assert name in title
        assert words in text
    assert desktop.mounts() == desktop.calls("xdg-open") == desktop.calls("gdbus") == []


def test_a_mount_with_warnings_says_so(desktop, tmp_path):
    opened(make_pak(tmp_path / "a.pak", {"a": b"secret" * 9}, key=KEY, encrypt=True))
    [[*_, title, text]] = desktop.calls("notify-send")
    assert "warnings" in title
    assert "key" in text


def test_notifications_fall_back(desktop):
    desktop.stub("notify-send", code=1)
    invoke("desktop", "open", 'a"b.pak')
    assert '"pakfs cannot open a\\"b.pak"' in desktop.calls("gdbus")[0]
    assert desktop.calls("kdialog") == []
    desktop.stub("gdbus", code=1)
    invoke("desktop", "open", "c.pak")
    assert "--title=pakfs cannot open c.pak" in desktop.calls("kdialog")[0]


def test_without_a_file_manager_the_notification_names_the_folder(desktop, pak):
    desktop.stub("xdg-open", code=3)
    desktop.stub("gio", code=2)
    assert invoke("desktop", "open", pak).code == 7
    [folder] = desktop.mounts()
    assert str(folder) in desktop.calls("notify-send")[0][-1]
