"""Archives in each form that the load covers, with the bytes that they must give."""

import hashlib
import random
from dataclasses import dataclass, field
from pathlib import Path

import pakfs
from pakfs import codecs
from soaking.harness import MIB, expect
from tests.helpers import corpus, oodle
from tests.helpers.makepak import KEY, Blocks, make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.samples import compressible

_REAL_CONTAINER = "ue5.8/iostore/CUE4ParseFixtures-Minimal-OodleEncrypted-Windows.utoc"
_SIZES = (3 * MIB + 1, 300_000, 65_536, 5_000)
_OODLE_BLOCKS = 64


@dataclass
class Archives:
    arguments: list[object] = field(default_factory=list)  # of `pakfs mount`
    forms: dict[str, dict[str, bytes]] = field(default_factory=dict)  # each form's files


def make(folder: Path) -> Archives:
    archives = Archives([folder, "--aes-key", KEY.hex()])
    for form, maker, suffix, options in (
        ("Zlib", make_pak, "pak", {"method": "Zlib"}),
        ("AES", make_pak, "pak", {"key": KEY, "encrypt": True, "encrypt_index": True}),
        ("Zlib+AES", make_pak, "pak", {"method": "Zlib", "key": KEY, "encrypt": True}),
        ("IoStore+Zlib+AES", make_container, "utoc", {"method": "Zlib", "key": KEY}),
    ):
        files = {f"{form}/{size}.bin": compressible(size, f"{form}{size}") for size in _SIZES}
        maker(folder / f"{form}.{suffix}", files, **options)
        archives.forms[form] = files
    if corpus.PRESENT and codecs.is_available("Oodle"):
        _add_oodle_pak(archives, folder)
        _add_real_container(archives)
    return archives


def _add_oodle_pak(archives: Archives, folder: Path) -> None:
    import ooz

    blocks = random.Random(0).choices(oodle.full_oodle_blocks(), k=_OODLE_BLOCKS)
    content = b"".join(ooz.decompress(block, oodle.BLOCK_SIZE) for block in blocks)
    make_pak(folder / "Oodle.pak", {"Oodle/large.bin": Blocks(blocks, len(content))}, method="Oodle")
    archives.forms["Oodle"] = {"Oodle/large.bin": content}


def _add_real_container(archives: Archives) -> None:
    [answers] = [archive for archive in corpus.ARCHIVES if archive["file"] == _REAL_CONTAINER]
    with pakfs.open(corpus.CORPUS / _REAL_CONTAINER, [answers["key"]]) as game:
        files = {path: game.read_bytes(path) for path in answers["files"]}
    for path, content in files.items():
        expect(hashlib.sha256(content).hexdigest() == answers["files"][path]["sha256"], f"{path} is wrong")
    archives.arguments += [corpus.CORPUS / _REAL_CONTAINER, *corpus.key_flags(answers)]
    archives.forms["IoStore+Oodle+AES"] = {path: content for path, content in files.items() if content}
