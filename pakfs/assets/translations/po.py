"""Write and parse gettext's PO files.

The parser is our own because it has to be strict: polib drops a letter from a string that lacks
a quote, and keeps escapes that it does not know, both without a word.
"""

import codecs
import re
from collections.abc import Generator, Iterable, Iterator, Mapping
from itertools import chain, islice

from pakfs.assets.control_codes import restore_controls, spell_controls
from pakfs.assets.source import EditError
from pakfs.assets.translations.messages import Form, Message
from pakfs.support.text import decode_text, one_line, split_lines

_HEADER = r"""msgid ""
msgstr ""
"MIME-Version: 1.0\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Content-Transfer-Encoding: 8bit\n"
"""
_ENTRIES_A_PIECE = 16  # few, so that most pieces have nothing to escape
_PIECE_BYTES = 1 << 20
_HEADER_BYTES = 1 << 16  # how far into a file its header is looked for
_MOST_PROBLEMS = 100  # past that, the file is no PO at all
_CHARSET = re.compile(rb'(?i:charset)=(?!CHARSET)([\w.:-]+)[^"\r\n]*"')  # a template has CHARSET
_COMMENT_LINE = re.compile(rb"(?<![^\r\n])[ \t]*#[^\r\n]*")
_LETTERS = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
_ESCAPES = {_LETTERS[letter]: "\\" + letter for letter in 'nrt"\\'}
_SPECIAL = re.compile(r'[\n\r\t"\\]')
_ESCAPE = re.compile(r"\\([0-7]{1,3}|x[0-9a-fA-F]+|.)")
_OUTER_NEWLINE = re.compile(r"\A\n|\n\Z")

_ORDER = {"msgctxt": 0, "msgid": 1, "msgstr": 2}
_STRING = re.compile(r'"([^"\\\n]*(?:\\.[^"\\\n]*)*)"')
_FIELD = re.compile(rf"(msgctxt|msgid_plural|msgid|msgstr\[\d+\]|msgstr|)((?:\s*{_STRING.pattern})*)\s*")
# Most entries are three plain lines. Taking those in one match is several times quicker than line by line.
_PLAIN_ENTRY = re.compile(
    r'msgctxt "(X)"\nmsgid "(X)"\nmsgstr "(X)"\n\n(?=msgctxt|#)'.replace("X", r'[^"\\\n<]*')
)
_LINES = re.compile(r"(?s:.+?)(?:\n(?=msgctxt)|\Z)")

# Comments by which `pakfs texts` tells the build what the entry itself does not.
_FUZZY = re.compile(r"^#,.*\bfuzzy\b", re.MULTILINE)
_HASH_NOTE = re.compile(r"^#\. Source hash: ([0-9A-F]{8})$", re.MULTILINE)
_TARGET_NOTE = re.compile(r"^#\. Target: (.+)$", re.MULTILINE)


def quote(text: str) -> str:
    return '"' + _SPECIAL.sub(lambda match: _ESCAPES[match[0]], spell_controls(text)) + '"'


def render_po(texts: Mapping[str, str]) -> Iterator[bytes]:
    """Yield the view of some texts. Each is a msgid, so that `grep` finds it once and `sed` can edit it."""
    yield _HEADER.encode()
    entries = iter(texts.items())
    while batch := list(islice(entries, _ENTRIES_A_PIECE)):
        both = "".join(chain.from_iterable(batch))
        if not both.isprintable() or '"' in both or "\\" in both or "<U+" in both:
            batch = [(quote(context)[1:-1], quote(text)[1:-1]) for context, text in batch]
        yield "".join(
            [f'\nmsgctxt "{context}"\nmsgid "{text}"\nmsgstr ""\n' for context, text in batch]
        ).encode()


def render_header(culture: str | None, notes: Iterable[str]) -> str:
    """Return the header of a file for translators, with every field that `msgfmt --check` looks for."""
    fields = {
        "Project-Id-Version": "pakfs texts",
        "PO-Revision-Date": "1970-01-01 00:00+0000",  # so that the same game gives the same file
        "Last-Translator": "",
        "Language-Team": "",
        "Language": (culture or "").replace("-", "_"),
    }
    lines = (quote(f"{name}: {value}\n") + "\n" for name, value in fields.items())
    return "".join([*(f"# {one_line(note)}\n" for note in notes), _HEADER, *lines])


def render_message(message: Message, places: Iterable[str], assets: Iterable[str]) -> str:
    """Return an entry for translators, with the places and assets that use its text."""
    notes = [*places]
    if message.target:
        notes.append(f"Target: {message.target}")
    if message.source_hash is not None:
        notes.append(f"Source hash: {message.source_hash:08X}")
    lines = [*(f"#. {one_line(note)}" for note in notes), *(f"#: {one_line(asset)}" for asset in assets)]
    lines += f"msgctxt {quote(message.name)}", f"msgid {_framed(message.source)}"
    return "\n".join(["", *lines, f"msgstr {_framed(message.translation)}", ""])


def _framed(text: str) -> str:
    """Quote a text so that no line break starts or ends it: `msgfmt` wants those in both texts or neither."""
    inner = _OUTER_NEWLINE.sub("", text)
    before, after = text.startswith("\n"), text.endswith("\n") and text != "\n"
    return '"' + "<U+000A>" * before + quote(inner)[1:-1] + "<U+000A>" * after + '"'


def parse_po(data: bytes) -> Iterator[Message]:
    """Yield the entries, and then raise EditError if any was malformed. Obsolete entries are comments."""
    header = _COMMENT_LINE.sub(b"", data[:_HEADER_BYTES]).partition(b"msgctxt")[0]
    declared = None if data.startswith(codecs.BOM_UTF8) else _CHARSET.search(header)
    charset = declared[1].decode() if declared else None  # a byte order mark beats the header
    parser, start = _Parser(charset or "UTF-8"), 0
    while start < len(data):  # in pieces, as the text of a large file would take as much memory again
        end = data.find(b"\nmsgctxt", start + _PIECE_BYTES) + 1 or len(data)
        yield from parser.take(_decode(data[start:end], charset, parser.line))
        start = end
    yield from parser.finish_entry()
    if parser.problems:
        raise EditError(*parser.problems)
    if parser.is_empty:
        raise EditError("line 1: the file has no entries; remove it to get the game's texts back")


def _decode(data: bytes, declared: str | None, lines_before: int) -> str:
    """Return a text in the charset that its header declares, or else in Unicode, with plain line ends."""
    try:
        text = data.decode(declared) if declared else decode_text(data)
    except UnicodeDecodeError as error:
        line = lines_before + error.object.count(b"\n", 0, error.start) + 1
        raise EditError(
            f"line {line}: the text is not valid {declared or 'UTF-8'}; save the file as UTF-8"
        ) from None
    except (LookupError, UnicodeError):
        raise EditError(f"line 1: the file cannot be read as {declared}; save it as UTF-8") from None
    if declared and text.encode(errors="replace") != data == data.decode(errors="ignore").encode():
        raise EditError(f"line 1: the header says {declared}, but the file is UTF-8; write charset=UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


class _Parser:
    def __init__(self, charset: str) -> None:
        self.problems: list[str] = []
        self.is_empty = True
        self._charset = charset
        self.line = 0
        self._comments: list[str] = []  # since the last entry began
        # The entry that is being read.
        self._start = 0
        self._notes = ""
        self._fields: dict[str, list[str]] = {}
        self._keyword = ""  # which further strings go on; empty after a comment

    def take(self, text: str) -> Iterator[Message]:
        """Take some whole lines, and yield the entries that they complete."""
        at = 0
        while at < len(text):
            if _PLAIN_ENTRY.match(text, at):
                at = yield from self._take_plain(text, at)
            elif match := _LINES.match(text, at):
                yield from self._take_lines(match[0].removesuffix("\n"))
                at = match.end()

    def _take_plain(self, text: str, at: int) -> Generator[Message, None, int]:
        """Yield the plain entries that follow each other from `at`, and return where they end."""
        yield from self.finish_entry()
        self.is_empty, line, make = False, self.line, tuple.__new__
        while match := _PLAIN_ENTRY.match(text, at):
            context, source, translation = match.groups()
            message = make(Message, (line + 1, context, source, translation, False, False, None, ""))
            yield _noted(message, self._take_comments()) if self._comments else message
            at, line = match.end(), line + 4
        self.line = line
        return at

    def _take_lines(self, text: str) -> Iterator[Message]:
        """Take any lines, and yield the entries that they complete."""
        for line in split_lines(text):
            self.line += 1
            if line.startswith("#"):
                self._keyword = ""
                self._comments.append(line)
                if line.startswith("#~ msg"):  # the comments were those of an obsolete entry
                    self._comments.clear()
            elif line and len(self.problems) >= _MOST_PROBLEMS:
                raise EditError(*self.problems, f"line {self.line}: too many problems to go on")
            elif line:
                try:
                    yield from self._take_fields(line)
                except EditError as error:
                    self.problems.append(f"line {self.line}: {error}")
                    # Keep the line, so that the entry passes for neither empty nor a header.
                    self._fields.get(self._keyword, []).append(line)

    def _take_fields(self, line: str) -> Iterator[Message]:
        at, strings = 0, ""
        while (match := _FIELD.match(line, at)) and match.end() > at:
            at, keyword, strings = match.end(), match[1], match[2]
            if keyword:
                yield from self._start_field(keyword)
            elif not self._keyword:
                raise EditError("expected msgctxt, msgid or msgstr")
            self._fields[self._keyword] += [_unescape(raw, self._charset) for raw in _STRING.findall(strings)]
        rest = line[at:]
        # `"Press "#1" now"` is valid, but it is a text with bare quotes, and not one with a comment.
        if not rest or (strings and rest.startswith("#") and (line[at - 1] != '"' or '"' not in rest)):
            return
        if strings:
            raise EditError('something follows the closing quote; write a quote inside a text as \\"')
        if at or (self._keyword and rest.startswith('"')):
            raise EditError("the text needs a quote at each end; write a line break as \\n")
        raise EditError("expected msgctxt, msgid or msgstr")

    def _start_field(self, keyword: str) -> Iterator[Message]:
        if keyword not in _ORDER:
            self._keyword, self._fields["msgstr"] = "msgstr", []
            raise EditError("a .locres has no plural forms; use one msgid and one msgstr")
        if any(_ORDER[keyword] <= _ORDER[earlier] for earlier in self._fields):
            yield from self.finish_entry()
        if not self._fields:
            self._start, self._notes = self.line, self._take_comments()
        self._keyword, self._fields[keyword] = keyword, []

    def _take_comments(self) -> str:
        comments, self._comments = self._comments, []
        return "\n".join(comments)

    def finish_entry(self) -> list[Message]:
        """Return the entry that was being read, unless it is the header or malformed."""
        texts = {key: restore_controls("".join(pieces)) for key, pieces in self._fields.items() if pieces}
        has_begun, self._fields, self._keyword = bool(self._fields), {}, ""
        self.is_empty &= not has_begun
        if has_begun and (missing := [keyword for keyword in ("msgid", "msgstr") if keyword not in texts]):
            self.problems.append(f"line {self._start}: the entry has no {' and no '.join(missing)}")
        elif "msgctxt" in texts:
            message = Message(self._start, texts["msgctxt"], texts["msgid"], texts["msgstr"])
            return [_noted(message, self._notes)]
        elif texts.get("msgid"):
            self.problems.append(
                f"line {self._start}: the entry has no msgctxt, which tells the game's texts apart"
            )
        return []


def _noted(message: Message, comments: str) -> Message:
    """Return an entry with what the comments above it say."""
    source_hash, target = _HASH_NOTE.search(comments), _TARGET_NOTE.search(comments)
    return message._replace(
        is_fuzzy=bool(_FUZZY.search(comments)),
        has_references=comments.startswith("#:") or "\n#:" in comments,
        source_hash=int(source_hash[1], 16) if source_hash else None,
        target=target[1] if target else "",
    )


def _unescape(raw: str, charset: str) -> str:
    if "\\" not in raw:
        return raw
    try:  # a numeric escape is a byte, which may be part of a character
        parts = enumerate(_ESCAPE.split(raw))
        data = b"".join(_escaped(part) if n % 2 else part.encode(charset) for n, part in parts)
        return data.decode(charset)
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


PO = Form(".po", False, render_po, lambda data, shown, warnings: parse_po(data))
