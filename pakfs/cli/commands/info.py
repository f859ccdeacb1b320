import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

from pakfs.api.info import survey
from pakfs.cli import messages, outcome, output
from pakfs.cli.messages import Style
from pakfs.cli.options import Command, Opener, json_option, source_options, sources_argument
from pakfs.cli.output import size_text
from pakfs.support.errors import log

_MOST_IN_DETAIL = 4
_FORMATS = {"pak": "pak", "loose": "loose files"}
_COLUMNS = {
    "rank": ">",
    "archive": "<",
    "format": "<",
    "files": ">",
    "on disk": ">",
    "compression": "<",
    "encryption": "<",
    "mount point": "<",
}


@click.command("info", cls=Command)
@sources_argument
@json_option
@source_options
def command(sources: Sequence[str], as_json: bool, opener: Opener) -> None:
    """Describe each archive, lowest rank first.

    More than four are shown as a table; -v gives the details of each.
    Without the key, it shows what the footer says.

    \b
    Examples:
      pakfs info game.pak
      pakfs info ~/Games/X --json
    """
    archives = []
    merged = opener.open_archives(sources)
    for facts, error in survey(merged):
        if facts:
            archives.append(facts)
        if error:
            outcome.fail(error)
    if as_json:
        output.as_json({"archives": archives})
        return
    if len(archives) > _MOST_IN_DETAIL and not log.isEnabledFor(logging.INFO):
        _print_table(archives, merged.short_names)
        messages.notice("the last archive wins; -v shows the details of each")
        return
    for number, facts in enumerate(archives):
        if number:
            output.line()
        output.line(facts["path"], style=Style.BOLD)
        output.lines(f"  {label + ':':<16}{text}" for label, text in _rows(facts))


def _print_table(archives: list[dict[str, Any]], names: Mapping[str, str]) -> None:
    rows = [list(_COLUMNS), *(_cells(facts, names[facts["path"]]) for facts in archives)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, _COLUMNS.values(), widths, strict=True)
        text = "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip()
        output.line(text, style=Style.BOLD if row is rows[0] else None)
    output.lines(f"{names[facts['path']]}: {quirk}" for facts in archives for quirk in facts["quirks"])


def _cells(facts: dict[str, Any], name: str) -> list[str]:
    opened = facts["files"] is not None
    encrypted = ["index"] * facts["encrypted_index"] + ["files"] * bool(facts["encrypted_files"])
    return [
        str(facts["rank"]),
        name,
        f"{facts['format']} {facts['version']}",
        f"{facts['files']:,}" if opened else "?",
        size_text(facts["archive_size"]),
        ",".join(facts["compression"]) or ("none" if opened else "?"),
        ",".join(encrypted) or ("none" if opened else "?"),
        (facts["mount_point"] or "-") if opened else "?",
    ]


def _rows(facts: dict[str, Any]) -> Iterator[tuple[str, object]]:
    opened = facts["files"] is not None
    yield "format", _FORMATS.get(facts["format"], "IoStore container")
    if facts["version"]:
        yield "version", facts["version"]
        yield "likely engine", facts["engine"]
    if opened:
        yield "mount point", "none" if facts["mount_point"] is None else facts["mount_point"] or '""'
        yield "files", facts["files"]
        if facts["deleted"]:
            yield "delete records", facts["deleted"]
        if facts["unnamed"]:
            yield (
                "without a path",
                output.count_text(facts["unnamed"], "file" if facts["format"] == "pak" else "chunk"),
            )
        yield "size", f"{size_text(facts['size'])}, stored as {size_text(facts['stored_size'])}"
    yield "archive size", size_text(facts["archive_size"])
    yield "compression", ", ".join(facts["compression"]) or ("none" if opened else "unknown")
    encrypted = ["the index"] * facts["encrypted_index"]
    encrypted += [output.count_text(facts["encrypted_files"], "file")] if facts["encrypted_files"] else []
    yield "encryption", f"{facts['cipher']} on {' and '.join(encrypted)}" if encrypted else "none"
    if facts["key_guid"]:
        yield "key GUID", facts["key_guid"]
    if facts["chunk"] is not None:
        yield "chunk", facts["chunk"]
    yield "rank", facts["rank"]
    if facts["index_sha1"]:
        caveat = "" if facts["index_covers_contents"] else " (does not cover the files' contents)"
        yield "index SHA-1", facts["index_sha1"] + caveat
    for quirk in facts["quirks"]:
        yield "quirk", quirk
