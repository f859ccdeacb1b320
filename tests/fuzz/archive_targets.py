"""Fuzz targets for archives and the small files around them. All but `overlay` work in memory."""

import contextlib
import errno
import gzip
import io
import os
import tempfile

import pakfs
from pakfs.formats.pak.signature import check_signature
from pakfs.keys import parse_key, parse_key_file
from pakfs.sources.sidecar import parse_sidecar
from pakfs.support.errors import PakError, UsageError
from pakfs.support.limits import MAX_NAME_BYTES
from pakfs.support.storage import StreamStorage
from pakfs.support.zips import Zip
from pakfs.tools.snapshot import Snapshot
from pakfs.tree.overlay import metadata
from pakfs.tree.overlay.names import METADATA
from tests.fuzz import archive_seeds as seeds
from tests.fuzz.archive_seeds import PARTITION_MARK, SIGNED_PAK, SNAPSHOT_LINE
from tests.fuzz.target import Target
from tests.helpers.damage import repair_hashes
from tests.helpers.samples import merged_of
from tests.helpers.wire import KEY, OTHER_KEY

_MOST_FILES = 12
_MOST_BYTES = 1 << 20  # of one file: a small archive may rightly hold a huge one


class _Folder(dict):
    """Files in memory that find each other, as those of an fsspec file system do."""

    def open(self, path, mode="rb", **_):
        if path not in self:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        file = io.BytesIO(self[path])
        file.path, file.fs = path, self
        return file


def pak(data):
    # Repair spoils an encrypted index, so the input is also tried as it came.
    forms = dict.fromkeys((repair_hashes(data), data))
    return any(_archive(_Folder({"/a_P.pak": form}).open("/a_P.pak")) for form in forms)


def utoc(data):
    toc, *partitions = data.split(PARTITION_MARK)
    names = (f"/a_s{number}.ucas" if number else "/a.ucas" for number in range(len(partitions)))
    return _archive(_Folder({"/a.utoc": toc, **dict(zip(names, partitions, strict=True))}).open("/a.utoc"))


def zips(data):
    """A member reads the same whole and in part. One that is a zip is opened in turn."""
    try:
        _read_members(StreamStorage(_Folder({"/a.zip": data}).open("/a.zip")))
    except PakError:
        return False
    return True


def _read_members(storage):
    archive = Zip(storage)
    for name in archive.names[:_MOST_FILES]:
        assert not name.startswith("/") and ".." not in name.split("/"), name
        member = archive.open(name)
        middle = member.read(member.size // 2, min(9, member.size // 2))
        if member.size <= _MOST_BYTES:
            assert member.read(0, member.size)[member.size // 2 :].startswith(middle), name
        if name.endswith(".obb"):
            _read_members(member)


def _archive(file):
    try:
        game = pakfs.open(file, keys=[OTHER_KEY, KEY])
    except PakError:
        return False
    with game:
        for folder, subfolders, names in game.walk():
            for name in subfolders + names:
                assert name not in ("", ".", "..") and not set(name) & set("/\\\0"), name
                assert len(name.encode()) <= MAX_NAME_BYTES, name
                assert game.exists(f"/{folder}/{name}"), (folder, name)
        view = merged_of(game)
        view.obstacles()
        for info, _ in zip(game.files(), range(_MOST_FILES), strict=False):
            _read(game, info)
        assert game.archives[0].files >= 0
        archive = view.layers[0].archive
        list(archive.check())
        archive.pathless()
    return True


def _read(game, info):
    """A file that reads whole has the size that is listed, and any range of it reads the same."""
    path, whole = "/" + info.path, b""
    try:
        for piece in game.read_chunks(path):
            whole += piece
            if len(whole) > _MOST_BYTES:
                return
        assert len(whole) == info.size, (path, len(whole), info.size)
    except PakError:
        whole = None
    with game.open(path) as file:
        for offset in {0, info.size // 3, max(0, info.size - 5)}:
            try:
                file.raw.seek(offset)
                part = file.raw.read(70)
            except PakError:
                assert whole is None, path
            else:
                assert part or not info.size, path
                assert whole is None or part == whole[offset : offset + len(part)], path


def sig(data):
    folder = _Folder({"/a.pak": SIGNED_PAK, "/a.sig": data})
    found = list(check_signature(StreamStorage(folder.open("/a.pak"))))
    return not any(isinstance(one, PakError) for one in found)


def keys(data):
    with contextlib.suppress(UsageError):
        assert len(parse_key(data)) == 32
    try:
        found = parse_key_file(data, "keys")
    except UsageError:
        return False
    assert found and all(len(key.secret) == 32 for key in found)
    return True


def sidecar(data):
    try:
        found = parse_sidecar(data, "sidecar")
    except PakError:
        return False
    assert parse_sidecar(found.encode(), "sidecar").encode() == found.encode()
    return True


def snapshot(data):
    """An input that does not start like a snapshot is taken for the bytes inside one."""
    if not data.startswith(SNAPSHOT_LINE[:5]):
        data = SNAPSHOT_LINE + gzip.compress(data, 1, mtime=0)
    try:
        found = Snapshot(io.BytesIO(data), "snapshot")
    except PakError:
        return False
    for record in reversed(found.records[:_MOST_FILES]):
        text = found.text(record)
        assert text is None or len(text) == record.size
    return True


def overlay(data):
    with tempfile.TemporaryDirectory() as folder:
        os.mkdir(os.path.join(folder, METADATA))
        with open(os.path.join(folder, METADATA, metadata.ORIGINALS), "wb") as file:
            file.write(data)
        try:
            return metadata.read_metadata(folder) is not None
        except PakError:
            return False


TARGETS = [
    Target(pak, seeds.paks),
    Target(utoc, seeds.containers),
    Target(zips, seeds.zips),
    Target(sig, seeds.signatures),
    Target(keys, seeds.key_files),
    Target(sidecar, seeds.sidecars),
    Target(snapshot, seeds.snapshots),
    Target(overlay, seeds.overlays, rounds=100),
]
