"""The PO form of a `.locres` as plain functions, and a game with several cultures."""

import struct

import pylocres

import pakfs
from pakfs.assets.source import Asset, BytesBlob, Resolver
from pakfs.assets.translations import po
from pakfs.assets.translations.compiling import Translation
from pakfs.assets.translations.locres import read_locres
from pakfs.assets.translations.messages import texts_of
from tests.helpers.cli import invoke
from tests.helpers.makelocres import engine_locres, locmeta
from tests.helpers.trees import write_tree

TARGET = "Game/Content/Localization/Game"
SOURCES = {
    ("UI", "Go"): "Go",
    ("UI", "Hello"): "Hello, {Name}!",
    ("", "Stop"): "Stop",
    ("a/b", "Quit"): "Quit",
}
GERMAN = {("UI", "Go"): "Los", ("UI", "Hello"): "Hallo, {Name}!"}


def texts(locres):
    return texts_of(read_locres(locres))


def render_po(locres):
    return b"".join(po.render_po(texts(locres)))


def parse_po(data):
    return {message.name: message.text for message in po.parse_po(data)}


def compile_po(locres, edit):
    """Return a `.locres` after an edit, which is a PO file or {context: text}."""
    data = edit if isinstance(edit, bytes) else b"".join(po.render_po(edit))
    asset = Asset("Game.locres", BytesBlob(locres), lambda suffix: None)
    return Translation(Resolver(), asset.path, po.PO, asset).compile(data).parts.get(".locres", locres)


def path_of(culture, target=TARGET):
    return f"{target}/{culture}/{target.rpartition('/')[2]}.locres"


def target_files(sources=SOURCES, target=TARGET, meta=1, version=3, ue6=False, **cultures):
    """Return a target whose native culture is `en`. `meta` is the version of its `.locmeta`, or None."""
    cultures = {"en": sources, **cultures}
    files = {
        path_of(culture, target): engine_locres(shown, sources, version, ue6)
        for culture, shown in cultures.items()
    }
    if meta is not None:
        files[f"{target}/{target.rpartition('/')[2]}.locmeta"] = locmeta("en", sorted(cultures), meta)
    return files


def po_file(*entries):
    """Each entry is (msgctxt, msgid, msgstr), and then any comments."""
    lines = ['msgid ""', 'msgstr "Content-Type: text/plain; charset=UTF-8\\n"']
    for context, source, translation, *comments in entries:
        lines += ["", *comments, f'msgctxt "{context}"', f'msgid "{source}"', f'msgstr "{translation}"']
    return "\n".join([*lines, ""]).encode()


def build(game, edits=None, *flags):
    """Build the folder `mod` beside a game, with these files in it. Return the result and the mod's files."""
    folder, output = game.parent / "mod", game.parent / "Mod_P.pak"
    write_tree(folder, edits or {})
    output.unlink(missing_ok=True)
    result = invoke("build", "--patch", folder, output, "--game", game, *flags)
    if not output.exists():
        return result, {}
    with pakfs.open(output) as mod:
        return result, {path: mod.read_bytes(path) for path in mod.glob()}


def judged(data):
    """Return [namespace, key, source hash, text] for each entry, as pylocres reads them."""
    file = pylocres.LocresFile()
    file.read(data)
    return [[space.name, entry.key, entry.hash, entry.translation] for space in file for entry in space]


def version_of(data):
    return struct.unpack_from("16xB", data)[0] if data.startswith(b"\x0e\x14") else 0
