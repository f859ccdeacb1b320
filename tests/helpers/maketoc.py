"""Make IoStore containers for tests. Shares no code with pakfs, on purpose.

    toc = make_container(tmp_path / "a.utoc", {"Game/A.uasset": b"zen"}, method="Zlib")
    block = toc.blocks[toc.chunks["Game/A.uasset"].blocks[0]]
    flip(block.file, block.span.start)

A file's content is `bytes` or `Blocks`. Names are split at `/` and otherwise written as given; a tuple
is a name that is split already, so its parts may hold a `/`.
"""

import contextlib
import itertools
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import blake3

from tests.helpers import wire
from tests.helpers.wire import Blocks, counted, fstring

VERSIONS = list(range(2, 11))
_NONE = 0xFFFFFFFF
_UNSPLIT = 2**64 - 1


@dataclass
class Options:
    version: int = 8
    mount_point: str = "../../../"
    method: str | dict | None = None  # One name, or {path: name} with the rest stored.
    block_size: int = 65536
    key: bytes | str | None = None  # Encrypts every block and the directory index.
    cipher: str = "ecb"  # Or "ctr", from version 10.
    guid: str | bytes | None = None
    partition_size: int | None = None  # From version 3.
    signed: bool = False
    pathless: Sequence = ()  # The contents of chunks that have no path.
    indexed: bool = True  # False leaves the directory index out, as global.utoc does.
    indexed_flag: bool = True  # False writes the index but leaves its flag clear.
    plain_index: bool = False  # True leaves it unencrypted, whatever the key.
    chunk_hash: str | None = None  # "blake3", "sha1" or "zero"; by default as the engine of that version.
    packed: bool = False  # Chunks follow each other in the stream, so they share blocks.
    align: int = 16  # Of blocks in the .ucas; 1 pads nothing.
    lead: int = 0  # A hole before the first block, to push positions past 4 GiB.
    seeds: int = 2  # Perfect-hash filler, from version 4.
    overflow: int = 1  # The same, from version 5.
    on_demand: bool = False  # Version 6 then has trailing hashes.
    source_hashes: int = 0  # The header's count only, from version 9.
    container_id: int = 0x1122334455667788


@dataclass(frozen=True)
class Chunk:
    number: int
    offset: int  # In the uncompressed stream.
    size: int
    blocks: range  # Block numbers.


@dataclass(frozen=True)
class Block:
    file: Path
    span: range


@dataclass
class Container:
    """A container as written, usable as the path of its .utoc."""

    path: Path
    partitions: list = field(default_factory=list)  # The .ucas files.
    chunks: dict = field(default_factory=dict)  # By name; pathless ones by their place in `pathless`.
    blocks: list = field(default_factory=list)
    sections: dict = field(default_factory=dict)  # Ranges of positions in the .utoc.

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__


def make_container(path, files, version=8, **keywords):
    """Write `path` (a .utoc) and its .ucas files, if it has any block. See `Options` for the keywords."""
    options, toc = Options(int(version), **keywords), Container(Path(path))
    if (options.cipher == "ctr" and options.version < 10) or (options.partition_size and options.version < 3):
        raise ValueError(f"toc version {version} is too old for these options")
    toc.path.parent.mkdir(parents=True, exist_ok=True)
    files = wire.pairs(files)
    contents = files + list(enumerate(options.pathless))
    chunks, blocks = (_packed_stream if options.packed else _aligned_stream)(contents, options)
    toc.chunks = {name: chunk for (name, _), chunk in zip(contents, chunks, strict=True)}
    methods = list(dict.fromkeys(method for _, _, method in blocks if method))
    block_entries = _write_blocks(toc, blocks, methods, options)

    index = b""
    if options.indexed:
        index = _directory_index([name for name, _ in files], options.mount_point if contents else "/")
        index = index if options.plain_index else _encrypted(index, "index", options)
    iv_labels = [*range(len(blocks)), *["index"] * (options.indexed and not options.plain_index)]
    sections = {
        "ids": b"".join(_chunk_id(number, number < len(files), options) for number in range(len(chunks))),
        "offsets": b"".join(chunk.offset.to_bytes(5) + chunk.size.to_bytes(5) for chunk in chunks),
        "seeds": b"\xff" * 4 * options.seeds * (options.version >= 4 and bool(chunks)),
        "overflow": bytes(4) * options.overflow * (options.version >= 5 and bool(chunks)),
        "blocks": block_entries,
        "ivs": b"".join(map(wire.iv_for, iv_labels)) if options.key and options.cipher == "ctr" else b"",
        "methods": b"".join(method.encode().ljust(32, b"\0") for method in methods),
        "signatures": _signatures(toc.blocks) if options.signed else b"",
        "index": index,
        "metas": b"".join(_meta(name, content, options) for name, content in contents),
        "on_demand": b"\xa5" * 20 * len(chunks + blocks) * (options.on_demand and options.version == 6),
    }
    with toc.path.open("wb") as out:
        for label, data in {"header": _header(sections, len(toc.partitions), options), **sections}.items():
            toc.sections[label] = range(out.tell(), out.tell() + len(data))
            out.write(data)
    return toc


def _compressed(data, method, options):
    """(stored bytes, uncompressed size, method) of each block; one that does not shrink is stored."""
    if isinstance(data, Blocks):
        sizes = [min(options.block_size, data.size - at) for at in range(0, data.size, options.block_size)]
        return [(block, size, method) for block, size in zip(data.blocks, sizes, strict=True)]
    blocks = []
    for block in wire.cut(data, options.block_size):
        small = wire.compress(method, block)
        blocks.append((small, len(block), method) if len(small) < len(block) else (block, len(block), None))
    return blocks


def _aligned_stream(contents, options):
    chunks, blocks = [], []
    for number, (name, content) in enumerate(contents):
        first = len(blocks)
        blocks += _compressed(content, wire.method_of(options.method, name), options)
        size = content.size if isinstance(content, Blocks) else len(content)
        chunks.append(Chunk(number, first * options.block_size, size, range(first, len(blocks))))
    return chunks, blocks


def _packed_stream(contents, options):
    chunks, offset = [], 0
    for number, (_, content) in enumerate(contents):
        end = offset + len(content)
        touched = range(offset // options.block_size, -(-end // options.block_size)) if content else range(0)
        chunks.append(Chunk(number, offset, len(content), touched))
        offset = end
    return chunks, _compressed(b"".join(content for _, content in contents), options.method, options)


def _encrypted(data, label, options):
    if not options.key:
        return data
    return wire.encryptor(options.key, options.cipher, wire.iv_for(label))(wire.padded(data))


def _write_blocks(toc, blocks, methods, options):
    """Write the .ucas files and return the table of block entries."""
    partition_size = options.partition_size or _UNSPLIT
    entries, out = [], None
    with contextlib.ExitStack() as open_files:
        for number, (data, size, method) in enumerate(blocks):
            on_disk = _encrypted(data, number, options)
            if len(on_disk) > partition_size:
                raise ValueError("a block is larger than a partition")
            if out is None or out.tell() + len(on_disk) > partition_size:
                suffix = f"_s{len(toc.partitions)}" if toc.partitions else ""
                toc.partitions.append(toc.path.with_name(f"{toc.path.stem}{suffix}.ucas"))
                out = open_files.enter_context(toc.partitions[-1].open("wb"))
                out.seek(0 if suffix else options.lead)
            start = out.tell()
            out.write(on_disk + b"\xee" * (-(start + len(on_disk)) % options.align))
            toc.blocks.append(Block(toc.partitions[-1], range(start, start + len(data))))
            position = (len(toc.partitions) - 1) * partition_size + start
            fields = [
                (position, 5),
                (len(data), 3),
                (size, 3),
                (methods.index(method) + 1 if method else 0, 1),
            ]
            entries += [value.to_bytes(width, "little") for value, width in fields]
    return b"".join(entries)


def _signatures(blocks):
    """The block hashes are right, but no key made the two RSA blocks."""
    filled = (
        block.file.read_bytes()[block.span.start :][: -(-len(block.span) // 16) * 16] for block in blocks
    )
    return counted(b"\xa5" * 512) + b"\xa5" * 512 + b"".join(map(wire.sha1, filled))


def _directory_index(paths, mount_point):
    names = {}
    directories = [[_NONE, _NONE, _NONE, _NONE]]  # Name, first child, next sibling, first file.
    children, files = {}, []
    for chunk_number, path in enumerate(paths):
        *parents, name = path if isinstance(path, tuple) else path.split("/")
        current = 0
        for part in parents:
            if (current, part) not in children:
                children[current, part] = len(directories)
                directories.append(
                    [names.setdefault(part, len(names)), _NONE, directories[current][1], _NONE]
                )
                directories[current][1] = children[current, part]
            current = children[current, part]
        files.append([names.setdefault(name, len(names)), directories[current][3], chunk_number])
        directories[current][3] = len(files) - 1
    return (
        fstring(mount_point)
        + counted(list(itertools.starmap(struct.Struct("<4I").pack, directories)))
        + counted(list(itertools.starmap(struct.Struct("<3I").pack, files)))
        + counted([fstring(name) for name in names])
    )


def _chunk_id(number, has_path, options):
    package, shader_code = (1, 9) if options.version >= 5 else (2, 12)
    return wire.sha1(b"%d" % number)[:8] + bytes([0, 0, 0, package if has_path else shader_code])


def _meta(name, content, options):
    algorithm = options.chunk_hash or ("blake3" if options.version >= 5 else "sha1")
    if algorithm == "zero" or isinstance(content, Blocks):
        digest = bytes(20)
    else:
        digest = blake3.blake3(content).digest(20) if algorithm == "blake3" else wire.sha1(content)
    flags = bytes([bool(wire.method_of(options.method, name))])
    return digest + (flags + bytes(3) if options.version >= 8 else bytes(12) + flags)


def _header(sections, partition_count, options):
    version, encrypted = options.version, bool(options.key)
    flags = bool(sections["methods"]) | encrypted << 1 | options.signed << 2
    flags |= (options.indexed and options.indexed_flag) << 3
    return struct.pack(
        "<16sB3x9IQ16sBB2xIQ3I36x",
        b"-==--==--==--==-",
        version,
        144,
        len(sections["ids"]) // 12,
        len(sections["blocks"]) // 12,
        12,
        len(sections["methods"]) // 32,
        32,
        options.block_size,
        len(sections["index"]),
        partition_count if version >= 3 else 0,
        options.container_id,
        wire.guid_bytes(options.guid),
        flags | options.on_demand << 4,
        {"ecb": 1, "ctr": 2}[options.cipher] if encrypted and version >= 10 else 0,
        len(sections["seeds"]) // 4,
        (options.partition_size or _UNSPLIT) if version >= 3 else 0,
        len(sections["overflow"]) // 4,
        options.source_hashes if version >= 9 else 0,
        len(sections["ivs"]) // 12,
    )
