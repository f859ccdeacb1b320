from collections.abc import Iterator, Sequence
from typing import Any

import click

from pakfs.api.info import survey
from pakfs.cli import outcome, output
from pakfs.cli.messages import Style
from pakfs.cli.options import Command, Opener, json_option, source_options, sources_argument
from pakfs.cli.output import size_text


@click.command("info", cls=Command)
@sources_argument
@json_option
@source_options
def command(sources: Sequence[str], as_json: bool, opener: Opener) -> None:
    """Describe each archive, lowest rank first.

    Without the key, it shows what the footer says.

    \b
    Examples:
      pakfs info game.pak
      pakfs info ~/Games/X --json
    """
    archives = []
    for facts, error in survey(opener.open_archives(sources)):
        if facts:
            archives.append(facts)
        if error:
            outcome.fail(error)
    if as_json:
        output.as_json({"archives": archives})
        return
    for number, facts in enumerate(archives):
        if number:
            output.line()
        output.line(facts["path"], style=Style.BOLD)
        output.lines(f"  {label + ':':<16}{text}" for label, text in _rows(facts))


def _rows(facts: dict[str, Any]) -> Iterator[tuple[str, object]]:
    opened = facts["files"] is not None
    yield "format", "pak" if facts["format"] == "pak" else "IoStore container"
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
