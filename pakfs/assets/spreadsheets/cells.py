"""Tell an edit from what a spreadsheet did to a cell by itself, and read numbers as people type them."""

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal

_TRUE = "true wahr vrai verdadero vero verdadeiro waar prawda pravda sant sand tosi igaz истина істина"
_FALSE = "false falsch faux falso onwaar fałsz nepravda falskt falsk epätosi hamis ложь хибність"
BOOLEANS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)

_SPACING = re.compile(r"(?<=\d)[ '\u00a0\u202f\u2019](?=\d{3})")  # between thousands
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d{{1,4}})?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_LONGEST_NUMBER = 400
_PADDED = re.compile(r"0\d+|\d+[.,]\d*0")  # as only a person writes it, such as version 1.10
_UNITS = " %$€£"
_SPREADSHEET_DIGITS = 15
_LONGEST_EXCEL_CELL = 32767

# English and German, which share most of their first three letters.
_MONTHS = [
    "jan(?:uary?)?",
    "feb(?:ruary?)?",
    "m(?:ar(?:ch)?|ärz?|rz)",
    "apr(?:il)?",
    "ma[yi]",
    "jun[ei]?",
    "jul[yi]?",
    "aug(?:ust)?",
    "sep(?:t(?:ember)?|(?!t))",  # never `sep` and a date's `T`, or a failing match would try both each time
    "o[ck]t(?:ober)?",
    "nov(?:ember)?",
    "de[cz](?:ember)?",
]
_MONTH = re.compile("|".join(f"({month})" for month in _MONTHS), re.IGNORECASE)
_LIKE_A_DATE = re.compile(rf"(?:[\d./:,T -]|{_MONTH.pattern}|[AP]M)+", re.IGNORECASE)
_SAVED_DATE = re.compile(
    r"(?:\d\d?/\d\d?/\d{2,4}|\d\d[.-]\d\d[.-]\d{2,4}|\d{4}[/-]\d\d?[/-]\d\d?|\d+:\d\d:\d\d(?: [AP]M)?"
    rf"|\d\d?[ .-]+(?:{_MONTH.pattern})(?:[ .-]+\d+)?|(?:{_MONTH.pattern})[ .-]+\d+)"
    r"(?:[ T][\d:]+(?: [AP]M)?)?",
    re.IGNORECASE,
)
_FIRST_DAY = date(1899, 12, 30)
FORMULA_ERROR = re.compile(r"#(?:NAME\?|[A-Z/0]{3,6}!|N/A|NV)|(?:Err|Fehler):\d+|##+")


def read_number(cell: str, mark: str) -> Decimal | None:
    """Return the number in a cell whose decimal mark is `.` or `,`, or None if it holds no such number."""
    text = _SPACING.sub("", cell.strip().replace("\u2212", "-"))
    if len(text) > _LONGEST_NUMBER or not _NUMBERS[mark].fullmatch(text):
        return None
    return Decimal(text.replace("," if mark == "." else ".", "").replace(",", "."))


def readings(cell: str, marks: str = ".,") -> list[Decimal]:
    """Return each number that a cell can stand for: two for `1,234`, and none for a text."""
    return list(dict.fromkeys(number for mark in marks if (number := read_number(cell, mark)) is not None))


def rough_value(cell: str, mark: str) -> str | float:
    """Return what a cell holds, such that it mostly stays the same when a spreadsheet saves it."""
    if numbers := readings(cell, "." if "," not in cell else mark + ","):
        return float(f"{numbers[0]:.14e}")
    return BOOLEANS.get(cell.lower(), cell)


def is_rounded(exact: Decimal, cell: str, marks: str = ".,") -> bool:
    """Tell whether a cell has a number, but for the last digits that spreadsheets do not save."""
    return any(_is_rounding(exact, saved, "e" in cell.lower()) for saved in readings(cell, marks))


def _is_rounding(exact: Decimal, saved: Decimal, is_scientific: bool) -> bool:
    if saved == exact:
        return True
    _, digits, exponent = saved.as_tuple()
    error = abs(saved - exact)
    if len(digits) > _SPREADSHEET_DIGITS:  # a long number, padded with zeros
        return not any(digits[_SPREADSHEET_DIGITS:]) and error < abs(exact) / 10 ** (_SPREADSHEET_DIGITS - 1)
    if not isinstance(exponent, int) or 2 * error > Decimal(1).scaleb(exponent):
        return False
    # Excel saves what a column of 11 characters shows, and `1.23E-05` for what was typed with an exponent.
    if is_scientific:
        return len(digits) >= 3 or error <= abs(exact) * Decimal("5e-6")
    return exponent <= -8 or error <= abs(exact) * Decimal("5e-9")


def damage_to_number(original: str, cell: str) -> str:
    """Name what a spreadsheet made of a number that it misread. Return "" if the cell is an edit."""
    whole, _, fraction = original.partition(".")
    # Where the comma is the decimal mark, a point before three digits or more is taken to group thousands.
    has_same_digits = cell.replace(".", "").lstrip("-0") == (whole + fraction).lstrip("-0")
    if len(fraction) >= 3 and cell.count(".") != 1 and has_same_digits:
        return "a number without its decimal point"
    return _damage_to_any(original, cell)


def damage_to_text(original: str, cell: str) -> str:
    """Name what a spreadsheet made of a text that it misread. Return "" if the cell is an edit."""
    if _is_same_number(original, cell):
        return "a number"
    if BOOLEANS.get(original.strip().lower(), 2) == BOOLEANS.get(cell.lower()) and cell.isupper():
        return "a truth value"
    if len(cell) == _LONGEST_EXCEL_CELL and original.startswith(cell):
        return "a shorter text"
    if not original.isascii() and cell in _in_wrong_encodings(original):
        return "other letters"
    return _damage_to_any(original, cell)


def damage_group(text: str) -> str:
    """Return what a text has in common with anything that a spreadsheet can turn it into."""
    if _LIKE_A_DATE.fullmatch(text) or readings(text.strip(_UNITS)):
        return "0"
    return str(BOOLEANS.get(text.strip().lower(), text.encode("ascii", "ignore").replace(b"?", b"")))


def _is_same_number(original: str, cell: str) -> bool:
    if _PADDED.fullmatch(cell) or {*original} & {*_UNITS.strip()} != {*cell} & {*_UNITS.strip()}:
        return False
    return any(is_rounded(number, cell.strip(_UNITS)) for number in readings(original.strip(_UNITS)))


def _in_wrong_encodings(text: str) -> tuple[str, str]:
    """Return a text as it is saved in a code page that lacks its letters, and as it is read in one."""
    return text.encode("ascii", "replace").decode(), text.encode(errors="replace").decode("cp1252", "replace")


def _damage_to_any(original: str, cell: str) -> str:
    if FORMULA_ERROR.fullmatch(cell):
        return "a formula's error"
    with suppress(ValueError):  # a date in a cell with no format shows as a count of days
        if cell == str((date.fromisoformat(original) - _FIRST_DAY).days) and "-" in original:
            return "a number"
    is_date = _LIKE_A_DATE.fullmatch(original) and _SAVED_DATE.fullmatch(cell)
    if is_date and _shape(original) != _shape(cell) and set() < _date_parts(original) <= _date_parts(cell):
        return "a date or time"
    return ""


def _shape(text: str) -> str:
    return re.sub(r"\d", "0", _MONTH.sub("M", text))


def _date_parts(text: str) -> set[int]:
    """Return the numbers in a date, with months for their names and without centuries."""
    months = {match.lastindex or 0 for match in _MONTH.finditer(text)}
    numbers = {int(digits[-2:]) for digits in re.findall(r"\d+", text)}
    return months | numbers | ({number + 12 for number in numbers if number < 12} if "PM" in text else set())


def with_line_ends_of(original: str, text: str) -> str:
    """Return a text with the line ends of its original, since spreadsheets save their own."""
    if "\r" not in text and "\r" not in original:
        return text
    plain = re.sub(r"\r*\n|\r", "\n", text)
    if plain == re.sub(r"\r*\n|\r", "\n", original):
        return original
    return plain.replace("\n", "\r\n") if "\r\n" in original else plain
