"""Show how a text file changed."""

import difflib
import re

from pakfs.assets.views.kinds import Kind, kind_of_view
from pakfs.support.text import as_text
from pakfs.tools.diff.compare import Change
from pakfs.tools.diff.patience import PatienceMatcher
from pakfs.tools.snapshot import LARGEST_TEXT

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # `splitlines` would also break at form feeds and the like
_MOST_LINES = 500_000


def unified_diff(change: Change) -> list[str]:
    """Return the diff's lines without their line feeds, or one line that says why there are none."""
    if not (change.old or change.new):
        return []
    texts = []
    for _, file in (change.new or ("", None), change.old or ("", None)):
        if file and file.size > LARGEST_TEXT:
            return [f"(larger than {LARGEST_TEXT >> 20} MiB)"]
        data = b"".join(file.stream()) if file else b""
        if file and file.size and not data:
            return ["(binary, or the snapshot was made without --text)"]
        text = as_text(data)
        if text is None:
            return ["(binary)"]
        if text.count("\n") > _MOST_LINES:
            return [f"(more than {_MOST_LINES:,} lines)"]
        texts.append(_LINE.findall(text))
    after, before = texts
    old_name = f"a/{change.old[0]}" if change.old else "/dev/null"
    new_name = f"b/{change.new[0]}" if change.new else "/dev/null"
    lines = []
    if kind := kind_of_view(change.path):
        hunks = _view_diff(before, after, kind)
        raw = [f"--- {old_name}\n", f"+++ {new_name}\n", *hunks] if hunks else []
    else:
        raw = list(difflib.unified_diff(before, after, old_name, new_name))
    for line in raw:
        lines += [line[:-1]] if line.endswith("\n") else [line, "\\ No newline at end of file"]
    if not lines and change.new and change.new[1].problem():
        return ["(the package differs, but its view is incomplete)"]
    return lines or ["(the same text in another encoding)" if change.old and change.new else "(empty)"]


def _view_diff(before: list[str], after: list[str], kind: Kind) -> list[str]:
    """Return hunks, each headed by its place, such as `Rows.Sword`. Lines match only within one place."""
    old, new = "".join(before).encode(errors="replace"), "".join(after).encode(errors="replace")
    if old and new and kind.viewer.first_form(old) == old and (plain := kind.viewer.first_form(new)) != new:
        after = _LINE.findall(plain.decode())  # what a later release adds to a view is no change
    old_places, places = map(kind.viewer.places, (before, after))
    keys = list(zip(old_places, before, strict=False)), list(zip(places, after, strict=False))
    lines = []
    for hunk in PatienceMatcher(*keys).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        changes = [(slice(*change[1:3]), slice(*change[3:])) for change in hunk if change[0] != "equal"]
        place = kind.viewer.heading(changes, old_places, places)
        head = f"@@ -{_span(old_start, old_end)} +{_span(new_start, new_end)} @@ {place}"
        lines.append(head.rstrip() + "\n")
        for tag, old_start, old_end, new_start, new_end in hunk:
            lines += ((" " if tag == "equal" else "-") + line for line in before[old_start:old_end])
            lines += ("+" + line for line in after[new_start:new_end] if tag != "equal")
    return lines


def _span(start: int, end: int) -> str:
    return str(end) if end == start + 1 else f"{start + (end > start)},{end - start}"
