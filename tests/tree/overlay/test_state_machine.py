"""Random file operations on a real overlay mount and on a plain folder, which must stay equal.

Some are made by hand in the overlay folder, while files are open.

PAKFS_TEST_EXAMPLES=500 runs it for longer.
"""

import errno
import os
import shutil
import stat
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

import pakfs
from pakfs.tree.overlay.metadata import read_metadata
from pakfs.tree.overlay.scan import deleted_files, is_unchanged, scan
from tests.helpers.makepak import make_pak
from tests.helpers.overlays import seen
from tests.helpers.samples import merged_of
from tests.helpers.trees import read_tree, write_tree

EXAMPLES = int(os.environ.get("PAKFS_TEST_EXAMPLES", 3))
STEPS = 60 if EXAMPLES < 10 else 200
HAND_CHANGES = 2 if EXAMPLES < 10 else 8  # each needs a wait
SHOWS_WITHIN = 0.8
PACKED = {
    "a/a/a": b"one",
    "a/a/B": b"two",
    "a/B": b"three" * 30000,
    "a/c/c": b"",
    "B/a": b"five",
    "c": b"six",
}
names = st.sampled_from(["a", "B", "c", "d", "A", "b"])
picks = st.integers(0, 1000)
data = st.binary(min_size=1, max_size=20)
offsets = st.sampled_from([0, 1, 4, 70000])


def everything(top):
    return sorted(str(path.relative_to(top)) for path in top.rglob("*"))


class Machine(RuleBasedStateMachine):
    def __init__(self, mount, libfuse, pak):
        super().__init__()
        folder = Path(tempfile.mkdtemp(dir=pak.parent))
        self.pak, self.overlay, self.plain = pak, folder / "overlay", write_tree(folder / "plain", PACKED)
        self.mount = lambda: mount(pak, "--overlay", self.overlay, libfuse=libfuse)
        self.unmount = mount.unmount
        self.mounted = self.mount()
        self.open = []
        self.remounted = False
        self.hand_changes = 0

    def existing(self, pick, folders=None):
        paths = [path for path in everything(self.plain) if folders in (None, (self.plain / path).is_dir())]
        paths += [""] if folders else []
        return paths[pick % len(paths)] if paths else "none"

    def somewhere(self, pick, name):
        return os.path.join(self.existing(pick, folders=True), name)

    def both(self, action, makes=None, but=None):
        """`makes` is a name that the action may make, which is refused if only its case is new."""

        def outcome(top):
            try:
                return action(top)
            except OSError as error:
                return errno.errorcode[error.errno]

        others = [path for path in everything(self.plain) if path not in (makes, but)]
        if makes and makes.lower() in map(str.lower, others):
            assert outcome(self.mounted) in ("EEXIST", "EINVAL", "ENOENT")
        else:
            assert outcome(self.mounted) == outcome(self.plain)
        assert everything(self.mounted) == everything(self.plain)
        assert read_tree(self.mounted) == read_tree(self.plain)

    @rule(pick=picks, name=names, data=data, mode=st.sampled_from(["wb", "ab", "xb"]))
    def write(self, pick, name, data, mode):
        def action(top):
            with open(top / path, mode) as file:
                file.write(data)

        self.both(action, makes=(path := self.somewhere(pick, name)))

    @rule(pick=picks, size=offsets)
    def truncate(self, pick, size):
        path = self.existing(pick)
        self.both(lambda top: os.truncate(top / path, size))

    @rule(pick=picks, name=names)
    def mkdir(self, pick, name):
        path = self.somewhere(pick, name)
        self.both(lambda top: os.mkdir(top / path), makes=path)

    @rule(pick=picks, remove=st.sampled_from([os.unlink, os.rmdir, shutil.rmtree]))
    def remove(self, pick, remove):
        path = self.existing(pick)
        self.both(lambda top: remove(top / path))

    @rule(pick=picks, to=picks, name=names)
    def rename(self, pick, to, name):
        self.move(self.existing(pick), self.somewhere(to, name))

    @rule(pick=picks)
    def change_case(self, pick):
        path = self.existing(pick)
        self.move(path, path[:-1] + path[-1].swapcase())

    def move(self, old, new):
        def action(top):
            inode = os.stat(top / old).st_ino
            os.rename(top / old, top / new)
            assert os.stat(top / new).st_ino == inode

        self.both(action, makes=new, but=old)

    @rule(pick=picks, mode=st.sampled_from([0o700, 0o755, 0o744]), seconds=st.integers(1, 10**9))
    def set_attributes(self, pick, mode, seconds):
        def action(top):
            os.chmod(top / path, mode)
            os.utime(top / path, (seconds, seconds))
            return os.stat(top / path).st_mode, os.stat(top / path).st_mtime

        path = self.existing(pick)
        self.both(action)

    @rule(pick=picks, flags=st.sampled_from([os.O_RDONLY, os.O_RDWR]))
    def keep_open(self, pick, flags):
        if (self.plain / (path := self.existing(pick, folders=False))).is_file():
            self.open.append({top: os.open(top / path, flags) for top in (self.mounted, self.plain)})

    @precondition(lambda self: self.open)
    @rule(pick=picks, data=data, offset=offsets)
    def use_open(self, pick, data, offset):
        import fcntl

        file = self.open[pick % len(self.open)]
        if fcntl.fcntl(file[self.plain], fcntl.F_GETFL) & os.O_RDWR:
            self.both(lambda top: os.pwrite(file[top], data, offset))
        elif os.fstat(file[self.plain]).st_nlink:
            with pytest.raises(OSError, match=r"Bad file|Stale file"):
                os.pwrite(file[self.mounted], data, offset)
            self.both(lambda top: None)  # an open clears the failed write from the kernel's cache
        self.both(lambda top: os.pread(file[top], 1 << 18, 0))

    def by_hand(self, change):
        self.hand_changes += 1
        change()
        time.sleep(SHOWS_WITHIN)
        for file in self.open:  # an old handle gets the first chance to fill the kernel's cache
            os.pread(file[self.mounted], 1, 0)
        self.both(lambda top: None)

    def on_disk(self, path):
        found = [one for one in everything(self.overlay) if one.lower() == path.lower()]
        return self.overlay / (found[0] if found else path)

    @precondition(lambda self: self.hand_changes < HAND_CHANGES)
    @rule(pick=picks, data=data, how=st.sampled_from(["overwrite", "replace", "undo"]), held=st.booleans())
    def change_a_file_by_hand(self, pick, data, how, held):
        path = self.existing(pick, folders=False)
        if not (self.plain / path).is_file():
            return
        loose, contents = self.on_disk(path), (self.plain / path).read_bytes()
        if held:
            self.keep_open(pick, os.O_RDONLY)
        if how == "undo" and (loose.exists() or contents != PACKED.get(path)):
            return
        if how != "overwrite":
            self.refuse_writes(path)

        def change():
            write_tree(loose.parent, {"draft" if how == "replace" else loose.name: data * 9000})
            if how == "replace":
                os.replace(loose.parent / "draft", loose)
            if how == "undo":
                time.sleep(SHOWS_WITHIN)
                assert (self.mounted / path).read_bytes() == data * 9000
                loose.unlink()
            else:
                (self.plain / path).write_bytes(data * 9000)  # in place, as every handle follows the name

        self.by_hand(change)

    @precondition(lambda self: self.hand_changes < HAND_CHANGES)
    @rule()
    def swap_the_folder(self):
        def change():
            shutil.copytree(self.overlay.rename(f"{self.overlay}{self.hand_changes}"), self.overlay)

        for path in read_tree(self.plain):
            self.refuse_writes(path)
        self.by_hand(change)

    def refuse_writes(self, path):
        """A handle whose file was replaced only reads from then on."""
        for file in self.open:
            if os.path.samestat(os.fstat(old := file[self.plain]), os.stat(self.plain / path)):
                file[self.plain] = os.open(self.plain / path, os.O_RDONLY)
                os.close(old)

    @precondition(lambda self: not self.remounted)
    @rule()
    def remount(self):
        self.remounted = True
        self.close()
        self.mounted = self.mount()
        self.both(lambda top: [stat.S_IMODE(os.stat(top / path).st_mode) for path in everything(top)])

    def close(self):
        while self.open:
            file = self.open.pop()
            got, expected = (os.pread(descriptor, 1 << 18, 0) for descriptor in file.values())
            for descriptor in file.values():
                os.close(descriptor)
            assert got == expected
        inodes = [os.stat(self.mounted / path).st_ino for path in ["", *everything(self.mounted)]]
        self.unmount(self.mounted)
        assert len(set(inodes)) == len(inodes)

    def teardown(self):
        self.close()
        edited = read_tree(self.plain)
        assert seen(self.pak, self.overlay) == edited
        changes, metadata = scan(self.overlay), read_metadata(self.overlay)
        with pakfs.open(self.pak) as game:
            deleted = deleted_files(changes, merged_of(game), metadata)
        assert self.hand_changes or deleted == deleted_files(changes, None, metadata)
        patched = {path.lower(): data for path, data in PACKED.items() if path not in deleted}
        for path, file in changes.files.items():
            if not is_unchanged(path, file, metadata):
                patched[path.lower()] = Path(file).read_bytes()
        assert patched == {path.lower(): data for path, data in edited.items()}


@pytest.mark.timeout(60 + 30 * EXAMPLES)
def test_an_overlay_behaves_like_a_plain_folder(mount, libfuse, tmp_path):
    pak = make_pak(tmp_path / "game.pak", PACKED, method="Zlib").path
    mask = os.umask(0o022)
    try:
        run_state_machine_as_test(
            lambda: Machine(mount, libfuse, pak),
            settings=settings(max_examples=EXAMPLES, stateful_step_count=STEPS, phases=[Phase.generate]),
        )
    finally:
        os.umask(mask)
