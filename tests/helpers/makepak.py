"""Make paks of every version and form for tests. Shares no code with pakfs, on purpose.

    pak = make_pak(tmp_path / "a.pak", {"Game/a.txt": b"text", "Game/gone.txt": None}, method="Zlib")
    flip(pak, pak.entries["Game/a.txt"].payload.start)

A file's content is `bytes`, None (a delete record), `Blocks`, `Repeated` or `Sparse`. A list of pairs
may repeat a name, and names are written as given, however hostile; a `bytes` name goes in undecoded.
"""

import hashlib
import os
import struct
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from tests.helpers import pakindex, wire
from tests.helpers.damage import flip, overwrite, repair_hashes
from tests.helpers.pakindex import Entry, path_hash
from tests.helpers.wire import KEY, OFFLINE_METHODS, OTHER_KEY, Blocks, Repeated, counted, fstring

__all__ = [
    "KEY",
    "OFFLINE_METHODS",
    "OTHER_KEY",
    "VERSIONS",
    "Blocks",
    "Repeated",
    "Sparse",
    "flip",
    "make_pak",
    "make_sig",
    "overwrite",
    "path_hash",
    "repair_hashes",
]

VERSIONS = ["1", "2", "3", "4", "5", "6", "7", "8A", "8B", "9", "10", "11", "12", "13", "14", "15"]


@dataclass(frozen=True)
class Sparse:
    """A stored, unencrypted file of `size` bytes: a hole of zeros, then `tail`. It gets no hash."""

    size: int
    tail: bytes = b""


@dataclass
class Options:
    version: str = "11"
    mount_point: str = "../../../"
    method: str | dict | None = None  # One name, or {path: name} with the rest stored.
    block_size: int = 65536
    key: bytes | str | None = None
    encrypt_index: bool = False
    encrypt: bool | Collection = False  # All payloads, or those of these paths.
    cipher: str = "ecb"  # Or "ctr", from version 15.
    guid: str | bytes | None = None  # 32 hex digits as users see them, or the bytes on disk.
    entry_hash: str = "stored"  # Or "original", or "zero".
    lead: int = 0  # A hole before the first record, to push offsets past 4 GiB.
    gap: int = 0  # Filler after each entry.
    block_gap: int = 0  # Filler between blocks; such entries cannot be encoded.
    frozen: bool = False  # Version 9: sets the flag only.
    chunk: int = -1  # From version 14.
    sig: str | None = None  # Also write a .sig: "crc", "sha1" or "old".
    number: int | None = None  # What the footer says, whatever the layout.
    magic: int = 0x5A6F12E1
    flags: int | None = None  # Up to version 7: the method field of every compressed entry.
    index_extra: bytes = b""  # A game's own field, after each plain record in the index.
    local_extra: bytes = b""  # The same, after each local record.
    # From version 10:
    name_extra: bytes = b""  # A game's own field, after each location in the nested directory index.
    header_extra: bytes = b""  # The same, after the seed.
    encoded_extra: bytes = b""  # The same, after the bits of each encoded entry.
    seed: int = 0x205C5A7D
    non_encoded: bool | Collection = False
    wide: bool = False  # 64-bit fields in encoded entries, even for small values.
    flat: bool | None = None  # The flat directory index; by default from version 13.
    directory_index: bool = True
    path_hash_index: bool = True
    pruned: Collection = ()  # The paths that the pruned index names.
    swapped_hash: bool | None = None  # The faulty path hash; by default in version 10.


@dataclass
class Pak:
    """A pak as written, usable as its path. Each region is a range of file positions."""

    path: Path
    entries: dict = field(default_factory=dict)
    index: range | None = None
    path_hashes: range | None = None
    directories: range | None = None
    footer: range | None = None
    magic: int = 0  # Its position; the version follows it.

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__


def make_pak(path, files, version="11", **options):
    """Write a pak and return where its parts lie. See `Options` for the keywords."""
    pak, settings = Pak(Path(path)), Options(str(version), **options)
    pak.path.parent.mkdir(parents=True, exist_ok=True)
    with pak.path.open("wb") as out:
        _Writer(out, pak, settings).write(wire.pairs(files))
    if settings.sig:
        make_sig(pak, settings.sig)
    return pak


def make_sig(pak, form="crc"):
    """Write the .sig beside a pak, with filler for its RSA block, and return its path."""
    items = []
    with open(pak, "rb") as file:
        while chunk := file.read(65536):
            items.append(wire.sha1(chunk) if form == "sha1" else struct.pack("<I", zlib.crc32(chunk)))
    current = struct.pack("<Ii", 0x73832DAA, 1) + counted(b"\xa5" * 512)
    head = {"crc": current, "sha1": current, "old": b"\xa5" * 64}[form]
    sig = Path(pak).with_suffix(".sig")
    sig.write_bytes(head + counted(items))
    return sig


class _Writer:
    def __init__(self, out, pak, options):
        self.out, self.pak, self.options = out, pak, options
        self.number = int(options.version.rstrip("AB"))
        self.ctr = options.cipher == "ctr"
        self.methods = []
        self._require(options.version != "8", 99, 'version "8" (say "8A" or "8B")')
        self._require(not options.encrypt, 3, "payload encryption")
        self._require(not options.encrypt_index, 4, "index encryption")
        self._require(not options.guid, 7, "a key GUID")
        self._require(not self.ctr, 15, "AES-CTR")

    def _require(self, unused, number, feature):
        if not unused and self.number < number:
            raise ValueError(f"a version {self.options.version} pak cannot have {feature}")

    def write(self, files):
        self.out.seek(self.options.lead)
        entries = [(name, self._add(name, content)) for name, content in files]
        self.pak.entries = dict(entries)
        index_hash = self._split_index(entries) if self.number >= 10 else self._single_index(entries)
        self._footer(index_hash)

    def _put(self, data):
        start = self.out.tell()
        self.out.write(data)
        return range(start, start + len(data))

    def _add(self, name, content):
        options = self.options
        if content is None:
            self._require(False, 6, "delete records")
            return Entry(deleted=True)
        entry = Entry(offset=self.out.tell(), encrypted=wire.chosen(options.encrypt, name))
        entry.size = len(content) if isinstance(content, bytes) else content.size
        method = wire.method_of(options.method, name)
        if content == b"" or isinstance(content, Sparse):
            method = None
        entry.method = self._method_number(method)
        pieces = self._pieces(content, method)
        lengths = [len(piece) for piece in pieces]
        if entry.encrypted:
            entry.iv = wire.iv_for(entry.offset)
            encrypt = wire.encryptor(options.key, options.cipher, entry.iv)
            pieces = [encrypt(wire.padded(piece)) for piece in pieces]
        if method and options.block_gap:
            pieces = [piece + b"\xee" * options.block_gap for piece in pieces[:-1]] + pieces[-1:]

        start = entry.offset + pakindex.record_length(options.version, self.number, method, len(pieces))
        start += len(options.local_extra)
        entry.stored_size = entry.size
        if method:
            entry.block_size = options.block_size
            entry.stored_size = sum(map(wire.up16, lengths) if entry.encrypted else lengths)
            position = start
            for piece, length in zip(pieces, lengths, strict=True):
                entry.blocks.append(range(position, position + length))
                position += len(piece)
        entry.sha1 = self._entry_hash(content, pieces, entry.stored_size)
        entry.record = self._put(self._record(entry, 0, entry.sha1, options.local_extra))
        if isinstance(content, Sparse):
            self.out.seek(content.size - len(content.tail), os.SEEK_CUR)
        self.out.writelines(pieces)
        entry.payload = range(start, self.out.tell())
        self.out.write(b"\xee" * options.gap)
        return entry

    def _pieces(self, content, method):
        """The compressed blocks, or the whole of a stored file as one piece."""
        if isinstance(content, Blocks):
            return content.blocks
        if isinstance(content, Sparse):
            return [content.tail]
        if isinstance(content, Repeated):
            if not method or len(content.block) != self.options.block_size:
                raise ValueError("Repeated needs a method, and a block of block_size bytes")
            return [wire.compress(method, content.block)] * content.count + self._pieces(content.tail, method)
        if not method or self.number < 3:
            return [wire.compress(method, content)]
        return [wire.compress(method, block) for block in wire.cut(content, self.options.block_size)]

    def _entry_hash(self, content, pieces, stored_size):
        if self.options.entry_hash == "zero" or isinstance(content, Sparse):
            return bytes(20)
        if self.options.entry_hash == "original":
            return wire.sha1(content)
        digest, left = hashlib.sha1(), stored_size
        for piece in pieces:
            digest.update(piece[:left])
            left = max(0, left - len(piece))
        return digest.digest()

    def _method_number(self, method):
        if not method:
            return 0
        if self.number < 8:
            return self.options.flags or {"zlib": 1, "gzip": 2, "oodle": 4}[method.lower()]
        if method not in self.methods:
            self.methods.append(method)
        return self.methods.index(method) + 1

    def _record(self, entry, offset, sha1, extra=None):
        record = pakindex.plain_record(entry, self.options.version, self.number, offset=offset, sha1=sha1)
        return record + (self.options.index_extra if extra is None else extra)

    def _seal(self, region, label):
        """An index region's bytes on disk, and its hash."""
        if not self.options.encrypt_index:
            return region, wire.sha1(region)
        region = wire.padded(region)
        encrypt = wire.encryptor(self.options.key, self.options.cipher, wire.iv_for(label))
        return encrypt(region), wire.sha1(region)

    def _single_index(self, entries):
        records = [fstring(name) + self._record(entry, entry.offset, entry.sha1) for name, entry in entries]
        index, digest = self._seal(fstring(self.options.mount_point) + counted(records), "index")
        self.pak.index = self._put(index)
        return digest

    def _entry_tables(self, entries):
        """The end of the primary index, and each name's location in it."""
        options = self.options
        encoded, listed, locations = bytearray(), [], []
        for name, entry in entries:
            too_odd = len(entry.blocks) > (1 if options.block_gap else 0xFFFF)
            if entry.deleted:
                locations.append((name, pakindex.DELETED))
            elif too_odd or wire.chosen(options.non_encoded, name):
                listed.append(entry)
                locations.append((name, -len(listed)))
            else:
                locations.append((name, len(encoded)))
                fields = pakindex.encoded_entry(entry, self.number, wide=options.wide, ctr=self.ctr)
                encoded += fields[:4] + options.encoded_extra + fields[4:]
        records = counted([self._record(entry, entry.offset, bytes(20)) for entry in listed])
        ivs = b"".join(entry.iv for entry in listed) if self.ctr else b""
        return counted(bytes(encoded)) + records + ivs, locations

    def _name_regions(self, locations):
        """{label: (bytes on disk, hash)} of the regions that this pak has."""
        options, regions = self.options, {}
        if options.path_hash_index:
            swapped = self.number == 10 if options.swapped_hash is None else options.swapped_hash
            regions["path_hashes"] = pakindex.path_hash_region(
                locations, options.seed, self.number, swapped=swapped, pruned=options.pruned
            )
        if options.directory_index:
            if self.number >= 13 if options.flat is None else options.flat:
                regions["directories"] = pakindex.flat_directories(locations, options.seed)
            else:
                regions["directories"] = pakindex.nested_directories(
                    locations, self.number, options.name_extra
                )
        return {label: self._seal(region, label) for label, region in regions.items()}

    def _split_index(self, entries):
        tables, locations = self._entry_tables(entries)
        regions = self._name_regions(locations)

        def primary(position):
            parts = [fstring(self.options.mount_point), struct.pack("<iQ", len(entries), self.options.seed)]
            parts.append(self.options.header_extra)
            for label in ("path_hashes", "directories"):
                parts.append(struct.pack("<I", label in regions))
                if label in regions:
                    region, digest = regions[label]
                    parts.append(struct.pack("<qq", position, len(region)) + digest)
                    position += len(region)
            return self._seal(b"".join(parts) + tables, "index")

        index, digest = primary(self.out.tell() + len(primary(0)[0]))
        self.pak.index = self._put(index)
        for label, (region, _) in regions.items():
            setattr(self.pak, label, self._put(region))
        return digest

    def _footer(self, index_hash):
        options, number = self.options, self.number
        footer = wire.guid_bytes(options.guid) if number >= 7 else b""
        if number >= 4:
            footer += bytes([options.encrypt_index])
        self.pak.magic = self.out.tell() + len(footer)
        said = number if options.number is None else options.number
        footer += struct.pack("<IIqq", options.magic, said, self.pak.index.start, len(self.pak.index))
        footer += index_hash
        if number == 9:
            footer += bytes([options.frozen])
        if number >= 8:
            names = b"".join(name.encode().ljust(32, b"\0") for name in self.methods)
            footer += names.ljust(32 * (4 if options.version == "8A" else 5), b"\0")
        if number >= 14:
            footer += struct.pack("<i", options.chunk)
        if number >= 15:
            ivs = b"".join(map(wire.iv_for, ("index", "path_hashes", "directories")))
            footer += b"\2" + ivs if self.ctr else b"\1" + bytes(36)
        self.pak.footer = self._put(footer)
