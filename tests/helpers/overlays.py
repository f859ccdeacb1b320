"""A small game, and an overlay on it that is driven in this process, with no mount."""

import contextlib
import os

from pakfs.keys import load_keys
from pakfs.sources.session import OpenOptions, open_session
from tests.helpers.makepak import make_pak

GAME = {
    "Game/Config/Default.ini": b"[a]\nplayers=4\n",
    "Game/Config/Input.ini": b"jump=space\n",
    "Game/Content/Big.bin": bytes(range(256)) * 800,
    "Game/Content/Maps/A.umap": b"map a",
    "Game/Content/Maps/B.umap": b"map b",
    "Readme.txt": b"read me",
}


def make_game(folder, files=GAME, **options):
    return make_pak(folder / "Paks" / "game.pak", files, **{"method": "Zlib", **options}).path


@contextlib.contextmanager
def editing(source, directory, keys=None, **options):
    ring = load_keys([keys] if keys else [], [])
    with open_session([source], OpenOptions(ring, os.fspath(directory), writable=True, **options)) as session:
        yield session.tree


def write(tree, path, data, flags=os.O_TRUNC, offset=0):
    with contextlib.closing(tree.create(path, os.O_WRONLY | flags, 0o644)) as file:
        file.write(offset, data)


def remove_all(tree, path):
    node = tree.lookup(path)
    if not node.is_dir:
        return tree.unlink(path)
    for name in list(tree.children(node)):
        remove_all(tree, f"{path}/{name}")
    return tree.rmdir(path)


def contents(tree, path=""):
    """{path: bytes}, and {path: None} for each folder."""
    found = {}
    for name, node in tree.children(tree.lookup(path)).items():
        inner = f"{path}/{name}" if path else name
        assert tree.lookup(inner).inode == node.inode
        found |= {inner: None, **contents(tree, inner)} if node.is_dir else {inner: b"".join(node.stream())}
    return found


def files_of(tree):
    return {path: data for path, data in contents(tree).items() if data is not None}


def seen(source, directory, reader=files_of):
    """What a fresh, read-only use of the overlay shows."""
    with open_session([source], OpenOptions(overlay=os.fspath(directory))) as session:
        return reader(session.tree)


def loose_files(directory):
    """{path: bytes} of an overlay folder, markers included and metadata left out."""
    paths = (path for path in directory.rglob("*") if path.is_file())
    found = {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
    return {path: data for path, data in found.items() if not path.startswith(".pakfs/")}
