"""What one request does to the others, in a tree with views over an overlay."""

import os
import threading
from types import SimpleNamespace

import pytest

from pakfs.assets.document.documents import Documents
from pakfs.assets.package import PackageLoader
from pakfs.assets.views.kinds import DECODE
from pakfs.sources.session import OpenOptions, open_session
from pakfs.tree.decoded import imports
from tests.helpers.games import TABLE, make_game

VIEW = TABLE + ".json"
EDITS = {
    "in place": lambda tree: tree.open(VIEW, os.O_RDWR).close(),
    "by rename": lambda tree: tree.rename("draft", VIEW),
}


@pytest.mark.linux
@pytest.mark.parametrize("edit", EDITS)
def test_the_decode_for_a_first_edit_holds_up_no_other(tmp_path, monkeypatch, edit):
    options = OpenOptions(overlay=str(tmp_path / "mod"), writable=True, views=DECODE)
    render, finished = Documents.render, []

    def render_while_another_writes(codec, asset):
        other = threading.Thread(target=lambda: tree.create("other", os.O_WRONLY, 0o644).close())
        other.start()
        other.join(20)
        finished.append(not other.is_alive())
        return render(codec, asset)

    (tmp_path / "mod").mkdir()
    with open_session([str(make_game(tmp_path / "X"))], options) as session:
        tree = session.tree
        tree.create("draft", os.O_WRONLY, 0o644).close()
        monkeypatch.setattr(Documents, "render", render_while_another_writes)
        EDITS[edit](tree)
        assert (finished, tree.lookup(VIEW).is_view) == ([True], False)


@pytest.fixture
def watched(monkeypatch):
    """One imported package, on a clock that each look at it moves on by a second."""
    state = SimpleNamespace(now=0.0, version=1)

    def file(path):
        state.now += 0.5
        return state

    monkeypatch.setattr(imports, "time", SimpleNamespace(monotonic=lambda: state.now))
    resolver = SimpleNamespace(watchers=[], path_of=str, file=file, parts=lambda header: [file(header)])
    watcher = imports.WatchedImports(resolver)
    watcher.by_name = resolver.watchers[0]
    watcher.by_name("/Game/A")
    return watcher, state


def test_a_slow_look_at_the_imports_is_not_repeated_for_each_file(watched):
    watcher, state = watched
    assert not any(watcher.have_changed() for _ in range(100))
    assert state.now == 2


def test_importing_a_changed_package_again_does_not_hide_the_change(watched):
    watcher, state = watched
    state.version = 2
    watcher.by_name("/Game/A")
    assert watcher.have_changed()


def test_a_package_that_loads_while_all_are_dropped_is_looked_up_again():
    """Only a look-up has it watched again."""
    asked = []

    def by_name(name):
        asked.append(name)
        if len(asked) == 1:
            loader.forget()

    loader = PackageLoader(SimpleNamespace(by_name=by_name))
    for _ in range(3):
        loader.by_name("/Game/A")
    assert len(asked) == 2
