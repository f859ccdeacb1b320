"""Small valid inputs for `archive_targets.py`, in every form that the parsers know."""

import base64
import gzip
import io
import json
import tempfile
import zipfile
from pathlib import Path

from pakfs.sources.sidecar import Sidecar
from pakfs.tools.snapshot import SnapshotEntry, encode_record, encode_snapshot
from pakfs.tree.origin import Origin
from pakfs.tree.overlay import records
from tests.helpers import makepak, maketoc
from tests.helpers.wire import KEY, OFFLINE_METHODS

PARTITION_MARK = b"<ucas>"  # an input of `utoc` has it before each data file
SIGNED_PAK = bytes(range(256)) * 600
SNAPSHOT_LINE = b"pakfs snapshot 1\n"
_FILES = {"G/a.uasset": b"\xc1\x83\x2a\x9e" + b"asset " * 24, "G/é/b.ini": b"[x]\n" * 5, "c": b""}
_GUID = "0123456789ABCDEF0123456789ABCDEF"


def _in_a_folder(maker):
    def seeds():
        with tempfile.TemporaryDirectory() as folder:
            return list(maker(Path(folder)))

    return seeds


@_in_a_folder
def paks(folder):
    forms = [{"version": version} for version in ("1", "2")]
    forms += [{"version": version, "method": {"G/a.uasset": "Zlib"}} for version in makepak.VERSIONS[2:]]
    forms += [{"method": method} for method in OFFLINE_METHODS]
    forms += [
        {"version": "4", "key": KEY, "encrypt": True},
        {"version": "9", "key": KEY, "encrypt": True, "encrypt_index": True, "guid": _GUID},
        {"method": "Zlib", "key": KEY, "encrypt": True},
        {"method": "Zlib", "non_encoded": True, "block_gap": 3, "entry_hash": "original"},
        {"method": "Zlib", "wide": True, "entry_hash": "zero", "mount_point": "C:/m/"},
        {"directory_index": False, "pruned": ["c"]},
        {"version": "13", "flat": False, "path_hash_index": False},
        {"version": "15", "key": KEY, "cipher": "ctr", "encrypt": True, "encrypt_index": True},
        {"version": "15", "key": KEY, "cipher": "ctr", "encrypt": True, "non_encoded": {"G/a.uasset"}},
        {"version": "15", "key": KEY, "cipher": "ctr", "encrypt": True, "method": "LZ4"},
    ]
    for form in forms:
        deletes = {"G/gone": None} if int(form.get("version", "11").rstrip("AB")) >= 6 else {}
        yield makepak.make_pak(folder / "a.pak", _FILES | deletes, block_size=64, **form).path.read_bytes()


@_in_a_folder
def containers(folder):
    forms = [{"version": version, "method": "Zlib"} for version in maketoc.VERSIONS]
    forms += [{"method": method, "packed": True} for method in OFFLINE_METHODS]
    forms += [
        {"partition_size": 80},
        {"signed": True, "pathless": [b"shader"]},
        {"version": 6, "on_demand": True},
        {"version": 9, "source_hashes": 1},
        {"key": KEY, "guid": _GUID, "method": "Zlib"},
        {"key": KEY, "indexed": False},
        {"version": 10, "key": KEY, "cipher": "ctr"},
    ]
    for form in forms:
        toc = maketoc.make_container(folder / "a.utoc", _FILES, block_size=64, **form)
        yield PARTITION_MARK.join(file.read_bytes() for file in (toc.path, *toc.partitions))


def _zip(files, method, zip64=False):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in files.items():
            with archive.open(name, "w", force_zip64=zip64) as member:
                member.write(content)
    return data.getvalue()


def zips():
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        yield _zip(_FILES | {"G/": b"", "..\\d.pak": bytes(range(40))}, method)
        yield b"#!/bin/sh\n" + _zip(_FILES, method, zip64=True)
        yield _zip({"main.obb": _zip(_FILES, zipfile.ZIP_DEFLATED)}, method)
    yield _zip({"pages.pak": b"page" * 40_000}, zipfile.ZIP_DEFLATED)


@_in_a_folder
def signatures(folder):
    (folder / "a.pak").write_bytes(SIGNED_PAK)
    for form in ("crc", "sha1", "old"):
        yield makepak.make_sig(folder / "a.pak", form).read_bytes()


def key_files():
    digits, packed = KEY.hex(), base64.b64encode(KEY).decode()
    engine = {"EncryptionKey": {"Key": packed}, "SigningKey": {"Modulus": "AQAB"}}
    texts = [
        f"# keys\n0x{digits}\nGame: {_GUID} {packed} // note\n",
        json.dumps(engine | {"SecondaryEncryptionKeys": [{"Guid": _GUID, "Name": "a", "Key": packed}]}),
        json.dumps({"mainKey": "0x" + digits, "dynamicKeys": [{"guid": _GUID, "key": digits}]}, indent=1),
        f"[/Script/CryptoKeys.CryptoKeysSettings]\nEncryptionKey={packed}\nbEncryptPakIndex=True\n"
        f'+SecondaryEncryptionKeys=(Guid={_GUID},Name="a",Key="{packed}")\n',
    ]
    return [text.encode() for text in texts] + [texts[0].encode("utf-16"), texts[1].encode("utf-16-le")]


def sidecars():
    return [Sidecar(Origin("../../../G/", True, "8B")).encode(), Sidecar(Origin(None, False, None)).encode()]


def snapshots():
    records = [
        encode_record(SnapshotEntry("G/a.ini", 4, bytes(32), bytes(10)), b"[x]\n"),
        encode_record(SnapshotEntry("G/b", 9, b"", b""), None),
        encode_record(SnapshotEntry("G/é.txt", 2, bytes(32), b""), b"hi"),
    ]
    whole = b"".join(encode_snapshot(Sidecar(Origin("../../../", False, "11")), records))
    return [whole, gzip.decompress(whole.removeprefix(SNAPSHOT_LINE))]


def overlays():
    yield records.encode(
        {"format_version": 1, "relative": False},
        {"original": "G/a", "size": 3, "sha256": "00" * 32, "stored_hash": None},
        {"marker": "G/.wh.b", "hid": ["G/b/c"]},
        {"mount_point": "../../../", "pak_version": "11"},
        {"sources": ["/game"]},
        {"built": "00" * 20, "size": 300},
    )
