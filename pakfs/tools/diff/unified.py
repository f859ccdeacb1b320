"""Show how a text file changed."""

import difflib
import re

from pakfs.support.text import as_text
from pakfs.tools.diff.compare import Change
from pakfs.tools.diff.sides import Side
from pakfs.tools.snapshot.format import LARGEST_TEXT

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # `splitlines` would also break at form feeds and the like
_MOST_LINES = 500_000


def unified_diff(old: Side, new: Side, change: Change) -> list[str]:
    """Return the diff's lines without their line feeds, or one line that says why there are none."""
    texts = []
    for side, file in ((new, change.new), (old, change.old)):
        if file and file.size > LARGEST_TEXT:
            return [f"(larger than {LARGEST_TEXT >> 20} MiB)"]
        data = side.contents(file) if file else b""
        if data is None:
            return ["(binary, or the snapshot was made without --text)"]
        text = as_text(data)
        if text is None:
            return ["(binary)"]
        if text.count("\n") > _MOST_LINES:
            return [f"(more than {_MOST_LINES:,} lines)"]
        texts.append(_LINE.findall(text))
    after, before = texts
    old_name = f"a/{change.old.path}" if change.old else "/dev/null"
    new_name = f"b/{change.new.path}" if change.new else "/dev/null"
    lines = []
    for line in difflib.unified_diff(before, after, old_name, new_name):
        lines += [line[:-1]] if line.endswith("\n") else [line, "\\ No newline at end of file"]
    return lines or ["(the same text in another encoding)" if change.old and change.new else "(empty)"]
