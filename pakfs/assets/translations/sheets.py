"""A translation as the CSV of UnrealLocres: `key`, `source` and `target`."""

from collections.abc import Iterator, Mapping
from itertools import chain

from pakfs.assets.source import EditError
from pakfs.assets.spreadsheets.cells import FORMULA_ERROR, damage_to_text, with_line_ends_of
from pakfs.assets.spreadsheets.files import (
    Sheet,
    cell_text,
    damage_warning,
    formula_warning,
    text_cell,
    write_csv,
)
from pakfs.assets.translations.messages import Form, Message

_TITLES = ("key", "source", "target")
_LOST_LETTERS = 'a spreadsheet seems to have saved its letters as question marks; save it as "CSV UTF-8"'


def render_csv(texts: Mapping[str, str]) -> Iterator[bytes]:
    rows = ((text_cell(name), text_cell(text), "") for name, text in texts.items())
    return write_csv(chain([_TITLES], rows))


def parse_csv(data: bytes, shown: Mapping[str, str], warnings: list[str]) -> Iterator[Message]:
    """Yield the rows. A source that a spreadsheet has changed by itself is taken from `shown`."""
    sheet = Sheet(data, ["key"])
    columns = {title.lower().replace("translation", "target"): at for at, title in enumerate(sheet.titles)}
    source_at, target_at = columns.get("source"), columns.get("target")
    if target_at is None and (source_at is None or columns.keys() - {"", *_TITLES}):
        raise EditError("line 1: no column is headed target; the columns are key, source and target")
    is_ascii = data.isascii()
    for line, cells in sheet.rows():
        name = cell_text(cells[sheet.key_column])
        original = shown.get(name)
        source = (original or "") if source_at is None else cell_text(cells[source_at])
        target = "" if target_at is None else cell_text(cells[target_at])
        if original is not None and source != original:
            source = with_line_ends_of(original, source)
            if source != original and not target and (damage := damage_to_text(original, source)):
                warnings.append(
                    damage_warning(f"line {line}, {name}", original, source, damage, "the target column")
                )
                source = original
        if FORMULA_ERROR.fullmatch(target) and target not in (source, original):
            warnings.append(formula_warning(f"line {line}, {name}, target", target, "the row is left out"))
            continue
        if "??" in target and "??" not in source and is_ascii:
            warnings.append(f"line {line}: {_LOST_LETTERS}")
        if target and (model := original or source):
            target = with_line_ends_of(model, target) if "\n" in model else target
        yield Message(line, name, source, target)


CSV = Form(".csv", True, render_csv, parse_csv)
