"""Show a `.locres` as a gettext PO file, and compile an edited one back.

The parser is our own because it has to be strict: polib drops a letter from a string that lacks
a quote, and keeps escapes that it does not know, both without a word.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import NamedTuple

from pakfs.assets.locres import LocEntry, Locres, Namespace, StoredString, TextKey, read_locres, write_locres
from pakfs.assets.source import EditError
from pakfs.support.text import decode_text, split_lines

_HEADER = r"""msgid ""
msgstr ""
"MIME-Version: 1.0\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Content-Transfer-Encoding: 8bit\n"
"""
_MOST_PROBLEMS = 100  # past that, the file is no PO at all

# gettext cuts a text at NUL, refuses EOT and drops half a surrogate pair, however they are escaped.
# So those, and the other controls, are spelled `<U+0004>`, which every tool carries through.
_CODE = r"U\+(00[01][0-9A-F]|003C|007F|D[89A-F][0-9A-F]{2})>"
_SPELLED = re.compile("<" + _CODE)
_SPECIAL = re.compile(rf'[\x00-\x1f\x7f\ud800-\udfff"\\]|<(?={_CODE})')
_LETTERS = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
_ESCAPES = {_LETTERS[letter]: "\\" + letter for letter in 'nrt"\\'}
_ESCAPE = re.compile(r"\\([0-7]{1,3}|x[0-9a-fA-F]+|.)")

_KEYWORD = re.compile(r"(msgctxt|msgid_plural|msgid|msgstr\[\d+\]|msgstr|)\s*(.*)", re.DOTALL)
_STRING = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)"')
_ORDER = {"msgctxt": 0, "msgid": 1, "msgstr": 2}
_CHARSET = re.compile(rb'(?i:charset)=(?!CHARSET)([\w.:-]+)[^"\r\n]*"')  # a template has CHARSET


class PoTexts(dict[str, str]):
    """Texts by context, which remember their lines for the errors of `compile_po`."""

    def __init__(self) -> None:
        self.lines: dict[str, int] = {}


class _Message(NamedTuple):
    line: int
    fields: dict[str, str]  # by keyword

    @property
    def is_header(self) -> bool:
        return "msgctxt" not in self.fields and self.fields.get("msgid") == ""


def by_context(locres: Locres) -> dict[str, tuple[TextKey, LocEntry]]:
    """Return every entry with its namespace, in file order, by `namespace,key`; `,2` marks a repeat."""
    entries: dict[str, tuple[TextKey, LocEntry]] = {}
    repeats: Counter[str] = Counter()
    for space in locres.namespaces:
        prefix = space.name.text.replace(",", "\\,") + ","
        for entry in space.entries:
            context = first = prefix + entry.key.text.replace(",", "\\,")
            while context in entries:
                repeats[first] += 1
                context = f"{first},{repeats[first] + 1}"
            entries[context] = space.name, entry
    return entries


def texts(locres: bytes) -> dict[str, str]:
    return _texts(read_locres(locres))


def _texts(locres: Locres) -> dict[str, str]:
    return {context: entry.translation.text for context, (_, entry) in by_context(locres).items()}


def render_po(locres: bytes) -> bytes:
    entries = (
        f'\nmsgctxt {_quote(context)}\nmsgid {_quote(text)}\nmsgstr ""\n'
        for context, text in texts(locres).items()
    )
    return (_HEADER + "".join(entries)).encode()


def _quote(text: str) -> str:
    return '"' + _SPECIAL.sub(lambda match: _ESCAPES.get(match[0]) or f"<U+{ord(match[0]):04X}>", text) + '"'


def compile_po(locres: bytes, texts: Mapping[str, str]) -> bytes:
    """Return the `.locres` with these texts. Entries that are not named stay as they are."""
    original = read_locres(locres)
    before = _texts(original)
    lines = texts.lines if isinstance(texts, PoTexts) else {}
    problems = [
        (f"line {lines[context]}: " if context in lines else "")
        + f"the game has no text with the context {_quote(context)}; "
        "restore the msgctxt or remove the entry, since keys cannot be added"
        for context in texts
        if context not in before
    ]
    if problems:
        raise EditError(*problems)
    wanted = {**before, **texts}
    if wanted == before:
        return locres
    in_order = iter(wanted.values())
    namespaces = [
        Namespace(space.name, [_with_text(entry, next(in_order)) for entry in space.entries])
        for space in original.namespaces
    ]
    compiled = write_locres(Locres(original.version, namespaces))
    after = _texts(read_locres(compiled))
    if after != wanted:
        wrong = (context for context in wanted if after.get(context) != wanted[context])
        raise EditError(*(f"{_quote(context)}: the text would not read back as written" for context in wrong))
    return compiled


def _with_text(entry: LocEntry, text: str) -> LocEntry:
    return entry if text == entry.translation.text else entry._replace(translation=StoredString.of(text))


def parse_po(data: bytes) -> PoTexts:
    """Return each entry's `msgstr`, even a fuzzy one, or its `msgid` where that is empty."""
    parsed = PoTexts()
    problems: list[str] = []
    is_empty = True
    for message in _messages(*_decode(data), problems):
        is_empty = False
        line, fields = message
        if missing := [keyword for keyword in ("msgid", "msgstr") if keyword not in fields]:
            problems.append(f"line {line}: the entry has no {' and no '.join(missing)}")
        elif "msgctxt" in fields:
            context, text = fields["msgctxt"], fields["msgstr"] or fields["msgid"]
            first = parsed.lines.setdefault(context, line)
            if parsed.setdefault(context, text) != text:
                problems.append(f"line {line}: {_quote(context)} has another text on line {first}; keep one")
        elif not message.is_header:
            problems.append(f"line {line}: the entry has no msgctxt, which tells the game's texts apart")
    if problems:
        raise EditError(*problems)
    if is_empty:
        raise EditError("line 1: the file has no entries; remove it to get the game's texts back")
    return parsed


def _decode(data: bytes) -> tuple[str, str]:
    """Return the file's text, and its charset: the one that the header names, unless a BOM says otherwise."""
    declared = None if data.startswith(codecs.BOM_UTF8) else _CHARSET.search(data.partition(b"msgctxt")[0])
    charset = declared[1].decode() if declared else "UTF-8"
    try:
        text = data.decode(charset) if declared else decode_text(data)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise EditError(f"line {line}: the text is not valid {charset}; save the file as UTF-8") from None
    except (LookupError, UnicodeError):
        raise EditError(f"line 1: the file cannot be read as {charset}; save it as UTF-8") from None
    if declared and text.encode(errors="replace") != data == data.decode(errors="replace").encode():
        raise EditError(f"line 1: the header says {charset}, but the file is UTF-8; write charset=UTF-8")
    return text, charset


def _messages(text: str, charset: str, problems: list[str]) -> Iterator[_Message]:
    """Yield the entries, and add faults of syntax to `problems`. Obsolete entries are comments."""
    fields: dict[str, list[str]] = {}
    pieces: list[str] | None = None
    start = rank = 0
    for number, line in filter(itemgetter(1), enumerate(split_lines(text), 1)):
        if line.startswith("#"):
            pieces = None
            continue
        if len(problems) >= _MOST_PROBLEMS:
            problems.append(f"line {number}: too many problems to go on")
            return
        match = _KEYWORD.match(line)
        assert match
        keyword, rest = match.groups()
        if keyword in _ORDER:
            if fields and _ORDER[keyword] <= rank:
                yield _message(start, fields)
                fields = {}
            start, rank = start if fields else number, _ORDER[keyword]
            pieces = fields[keyword] = []
        elif keyword:
            problems.append(f"line {number}: a .locres has no plural forms; use one msgid and one msgstr")
            pieces = fields["msgstr"] = []
        elif pieces is None or not rest.startswith('"'):
            problems.append(f"line {number}: expected msgctxt, msgid or msgstr")
            continue
        try:
            pieces.append(_unquote(rest, charset))
        except EditError as error:
            problems.append(f"line {number}: {error}")
            pieces.append(rest)  # so that the entry does not pass for the header
    if fields:
        yield _message(start, fields)


def _message(line: int, fields: dict[str, list[str]]) -> _Message:
    def character(match: re.Match[str]) -> str:
        return chr(int(match[1], 16))

    return _Message(line, {key: _SPELLED.sub(character, "".join(pieces)) for key, pieces in fields.items()})


def _unquote(quoted: str, charset: str) -> str:
    match = _STRING.match(quoted)
    if not match:
        raise EditError("the text needs a quote at each end; write a line break as \\n")
    if match.end() != len(quoted):
        raise EditError('something follows the closing quote; write a quote inside a text as \\"')
    if "\\" not in match[1]:
        return match[1]
    try:  # a numeric escape is a byte, which may be part of a character
        parts = enumerate(_ESCAPE.split(match[1]))
        return b"".join(_escaped(part) if n % 2 else part.encode(charset) for n, part in parts).decode(
            charset
        )
    except UnicodeError:
        raise EditError(f"the numeric escapes are not valid {charset}; type the character itself") from None


def _escaped(code: str) -> bytes:
    if code in _LETTERS:
        return _LETTERS[code].encode()
    if len(code) > 1 or code in "01234567":
        value = int(code[1:], 16) if code[0] == "x" else int(code, 8)
        if value > 0xFF:
            raise EditError("the escape is larger than a byte; type the character itself")
        return bytes([value])
    raise EditError(f"unknown escape before {code!r}; write a backslash as \\\\")
