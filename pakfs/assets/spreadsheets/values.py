"""Turn a cell back into a value. Its type is that of the value that it replaces, or of its column."""

import json
import re
from decimal import Decimal
from typing import Any

from pakfs.assets.spreadsheets import cells
from pakfs.assets.spreadsheets.files import cell_text
from pakfs.assets.spreadsheets.tables import Column, is_text, words_key
from pakfs.assets.values.comparing import ABSENT, check_depth, is_number, same

_YES_AND_NO = {"1": True, "yes": True, "0": False, "no": False}
_LEAST_SHORTENED = 10**11  # Excel saves a whole number from here on with an exponent, and with fewer digits


class CellError(ValueError):
    """A cell holds no value of its column. The caller adds its place."""


class CellReader:
    """Reads the cells of one column of one file, in which `mark` is the usual decimal mark."""

    def __init__(self, column: Column, mark: str, row_count: int) -> None:
        self.column = column
        self.doubts: list[str] = []  # about the cells read since the caller last cleared them
        self._mark = mark
        self.is_needed = column.count == row_count > 0  # every row has it
        self._types, self._sample, self._blank = column.types, column.sample, column.blank

    def _model(self, old: Any) -> Any:
        """Return a value of the type that a cell is to have, or ABSENT if nothing tells."""
        if old is not ABSENT and old is not None:
            return old
        return self._sample if self._sample is not ABSENT or self._blank is None else self._blank

    def damage(self, original: str, cell: str, old: Any) -> str | None:
        """Return None if a cell was edited, "" if it was only reformatted, or else what destroyed it."""
        model = self._model(old)
        if isinstance(model, bool):
            return "" if _truth(original) == _truth(cell) and _truth(cell) is not None else None
        if is_number(model) and (exact := cells.read_number(original, ".")) is not None:
            marks = "." if self._mark == "." and "," not in cell else ".,"
            return (
                "" if cells.is_rounded(exact, cell, marks) else cells.damage_to_number(original, cell) or None
            )
        if isinstance(model, list | dict) and not words_key(model):
            is_same = same(_json(original, original), _json(cell, cell))
            return "" if is_same else cells.damage_to_text(original, cell) or None
        before = cell_text(original)
        text = cells.with_line_ends_of(before, cell_text(cell))
        return "" if text == before else cells.damage_to_text(before, text) or None

    def value(self, cell: str, old: Any, row_name: str) -> Any:
        """Return what a cell makes of `old`, which is ABSENT if the row has no value there yet."""
        model, text = self._model(old), cell_text(cell)
        if not cell or (not cell.strip() and not isinstance(model, str | dict)):
            return self._emptied(old)
        if is_text(model):
            return self._text(text, old, f"{row_name}_{'_'.join(self.column.path)}")
        if isinstance(model, list | dict):
            return _required_json(text)
        if isinstance(model, bool):
            return text if (truth := _truth(cell)) is None else truth
        # An enum's value with no label is a number among strings, and NaN a string among numbers.
        may_be_number = is_number(model) or model is ABSENT or self._types & {int, float}
        if may_be_number and (number := self._number(text, type(model) is int)) is not None:
            return number
        if model is ABSENT:
            return cells.BOOLEANS.get(text.lower(), _json(text, text) if text[0] in "[{" else text)
        return cells.with_line_ends_of(old if isinstance(old, str) else "", text)

    def _emptied(self, old: Any) -> Any:
        if old is ABSENT:  # in a new row, where it is as empty as the other rows' empty cells
            return ABSENT if words_key(self._blank) == "SourceString" else self._blank
        if key := words_key(old):
            return {**old, key: "" if key == "SourceString" else None}
        if is_text(old):
            return {"CultureInvariantString": None}
        if type(None) in self._types and str(self._blank) != "":
            return None
        if isinstance(old, str | list):
            return type(old)()
        if self.is_needed:
            raise CellError("the cell is empty; type a value, or leave the whole column out")
        return ABSENT

    def _text(self, words: str, old: Any, new_key: str) -> Any:
        if words.startswith('{"') and is_text(spelled := _json(words, None)):
            return spelled
        if (key := words_key(old)) and old[key] is not None:
            return {**old, key: cells.with_line_ends_of(old[key], words)}
        words = cells.with_line_ends_of("", words)
        if words_key(self._sample) == "CultureInvariantString":
            return {"CultureInvariantString": words}
        namespace = self._sample["Namespace"] if words_key(self._sample) else ""
        return {"Namespace": namespace, "Key": new_key, "SourceString": words}

    def _number(self, text: str, is_whole: bool) -> float | None:
        numbers = cells.readings(text)
        if not numbers:
            return None
        number = self._choose(text, numbers, is_whole) if len(numbers) > 1 else numbers[0]
        if is_whole and "e" in text.lower() and abs(number) >= _LEAST_SHORTENED:
            self.doubts.append("it may have lost its last digits; give the cell the format Text to keep all")
        is_integer = number == number.to_integral_value() and number.adjusted() < 30
        return int(number) if is_integer and (is_whole or not re.search("[.,eE]", text)) else float(number)

    def _choose(self, text: str, numbers: list[Decimal], is_whole: bool) -> Decimal:
        """Choose between the two readings of a number such as 1,234."""
        small, large = sorted(numbers, key=abs)
        if self._mark in text:
            return small
        if is_whole:
            return large
        if "," in text:
            raise CellError(f"{text} could be {large} or {small}; write one of those")
        self.doubts.append("its point is taken for a decimal mark, though the file's is a comma")
        return small


def _truth(cell: str) -> bool | None:
    word = cell.strip().lower()
    return cells.BOOLEANS.get(word, _YES_AND_NO.get(word))


def _json(text: str, otherwise: Any) -> Any:
    try:
        return _required_json(cell_text(text))
    except CellError:
        return otherwise


def _required_json(text: str) -> Any:
    try:
        value = json.loads(text, parse_constant=str, strict=False)
    except json.JSONDecodeError as error:
        raise CellError(
            f"the cell is not valid JSON: {error.msg.removesuffix(' at')}, at {error.pos + 1}"
        ) from None
    except (RecursionError, ValueError):
        raise CellError(
            "the cell's JSON nests too deeply, or has a number with thousands of digits"
        ) from None
    check_depth(value)
    return value
