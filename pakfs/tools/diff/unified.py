"""Show how a text file changed."""

import difflib
import re
from itertools import takewhile

from pakfs.support.text import as_text
from pakfs.tools.diff.compare import Change
from pakfs.tools.snapshot import LARGEST_TEXT
from pakfs.unreal.paths import fold

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # `splitlines` would also break at form feeds and the like
_HUNK = re.compile(r"@@ -\S+ \+([0-9]+)")
_MEMBER = re.compile(r' *"((?:[^"\\]|\\.)*)": ')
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
    for line in difflib.unified_diff(before, after, old_name, new_name):
        lines += [line[:-1]] if line.endswith("\n") else [line, "\\ No newline at end of file"]
    if change.old and change.new and fold(change.path).endswith((".uasset.json", ".umap.json")):
        _name_hunks(lines, after)
    return lines or ["(the same text in another encoding)" if change.old and change.new else "(empty)"]


def _name_hunks(lines: list[str], view: list[str]) -> None:
    """Head each hunk with the place of its first change, such as `Rows.Sword`."""
    enclosing: list[tuple[int, str]] = []  # the indentation and the name of each open member
    position = 0
    for number, line in enumerate(lines):
        if not (hunk := _HUNK.match(line)):
            continue
        context = sum(1 for _ in takewhile(lambda one: one.startswith(" "), lines[number + 1 : number + 4]))
        stop = max(0, int(hunk[1]) - 1) + context
        for text in view[position:stop]:
            depth = len(text) - len(text.lstrip(" "))
            while enclosing and enclosing[-1][0] >= depth:
                enclosing.pop()
            if (member := _MEMBER.match(text)) and text.rstrip().endswith(("{", "[")):
                enclosing.append((depth, member[1]))
        position = stop
        lines[number] = f"{line} {'.'.join(name for _, name in enclosing)}".rstrip()
