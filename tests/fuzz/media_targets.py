"""Fuzz targets for translations and sounds."""

from pakfs.assets.source import Asset, EditError
from pakfs.assets.spreadsheets.editing import TableEdit
from pakfs.assets.spreadsheets.tables import Table
from pakfs.assets.translations.locres import read_locres, write_locres
from pakfs.support.errors import CorruptError, PakError
from tests.fuzz.target import Target
from tests.helpers import json_cases, makelocres, makesound
from tests.helpers.sounds import find_sound
from tests.helpers.tables import AWKWARD
from tests.helpers.translating import compile_po, parse_po, render_po, texts

PART_MARK = b"<part>"  # an input of `sound` has it between the .uasset, the .uexp and the .ubulk
_SUFFIXES = (".uasset", ".uexp", ".ubulk")
_TEXTS = [(("", "a"), "Same"), (("N,", "b"), "Same"), (("N,", "b"), 'é "🙂"\r\n\0\\'), (("N,", "é"), "")]
_GAME = makelocres.locres(_TEXTS)
_MOST_BYTES = 1 << 20


def locres(data):
    try:
        found = read_locres(data)
    except PakError:
        return False
    assert read_locres(write_locres(found)) == found
    assert parse_po(render_po(data)) == texts(data)
    edits = dict.fromkeys(list(texts(data))[:1], "é")
    assert texts(compile_po(data, edits)) == texts(data) | edits
    return True


def po(data):
    try:
        edits = parse_po(data)
        compiled = compile_po(_GAME, data)
    except EditError as error:
        assert error.problems and all("\n" not in problem for problem in error.problems)
        return False
    assert all(texts(compiled)[name] == edits.get(name, text) for name, text in texts(_GAME).items())
    return True


def table_csv(data):
    table = Table.find([{"Rows": AWKWARD | json_cases.ROWS}])
    try:
        TableEdit(table, data, None).rows()
    except EditError as error:
        assert error.problems and all("\n" not in problem for problem in error.problems)
        return False
    return True


def _csv_seeds():
    view = Table.find([{"Rows": AWKWARD | json_cases.ROWS}]).csv
    return [
        view,
        view.replace(b"12.5", b"13"),
        b"Name;Damage;Id;Title\n1;1,5;1.000;x\nNew;1e3;;\n02-Jan;2;3;\n",
    ]


def sound(data):
    parts = dict(zip(_SUFFIXES, data.split(PART_MARK), strict=False))
    view = find_sound(Asset.of("Game/Content/S.uasset", parts))
    if view is None:
        return False
    try:
        start = view.read(0, _MOST_BYTES)
    except CorruptError:
        assert view.suffix == ".opus"
        return False
    assert len(start) == min(view.size, _MOST_BYTES)
    for offset in (len(start) // 3, max(0, len(start) - 70)):
        assert view.read(offset, 70)[: len(start) - offset] == start[offset : offset + 70]
    return True


def _locres_seeds():
    return [makelocres.locres(_TEXTS, version) for version in makelocres.VERSIONS]


def _po_seeds():
    text = render_po(_GAME).decode()
    saved = text.replace(
        '"Same"\nmsgstr ""', '"Same"\nmsgstr ""\n"\\303\\251"\n"\\x41"\n#~ msgid "x"\n#, fuzzy'
    )
    latin = text.replace("UTF-8", "ISO-8859-1").encode("latin-1", "replace")
    return [text.encode(), saved.encode("utf-8-sig"), saved.replace("\n", "\r\n").encode("utf-16"), latin]


def _sound_seeds():
    forms = [{}, {"engine": "4.18", "stored_in": "end"}, {"engine": "5.5", "chunk_size": 99, "padding": 2}]
    forms += [{"engine": engine, "zen": True, "chunk_size": 99} for engine in ("4.27", "5.1", "6.0")]
    opus = makesound.engine_opus([makesound.SILENT_OPUS_PACKET, b"\xfb\x02" * 9] * 9, 20_000, seek_every=7)
    for form in forms:
        for audio in (makesound.wav(50), b"OggS" + bytes(60), opus):
            parts = makesound.sound("/Game/S", audio, **form)
            yield PART_MARK.join(parts.get(suffix, b"") for suffix in _SUFFIXES)


TARGETS = [
    Target(locres, _locres_seeds),
    Target(po, _po_seeds),
    Target(table_csv, _csv_seeds),
    Target(sound, _sound_seeds),
]
