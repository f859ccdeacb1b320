from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from pakfs.cli import outcome, output
from pakfs.cli.messages import Style
from pakfs.cli.options import Command, Opener, json_option, source_options, sources_argument
from pakfs.cli.progress import progress
from pakfs.formats.archive import Archive
from pakfs.keys import KeyRing
from pakfs.support.errors import PakError, about, describe
from pakfs.tools.verify import VerifyReport, total_size, verify
from pakfs.tree.merged.layers import FailedArchive


@click.command("verify", cls=Command)
@sources_argument
@json_option
@source_options
def command(sources: Sequence[str], as_json: bool, opener: Opener) -> None:
    """Check indexes, records, hashes, blocks, container headers and signatures.

    It names every bad entry, and says what it could not check. RSA signatures
    need the game's signing key in --key-file; its public half is enough.

    \b
    Example:
      pakfs verify ~/Games/X --key-file Crypto.json
    """
    results = []
    for item in opener.open_archives(sources).ranked:
        if isinstance(item, FailedArchive):
            result = _fail(item.path, item.error)
        else:
            result = _check(item.archive, opener.read_keys(), opener.settings.relative)
        results.append(result)
        if not as_json:
            _print(result)
    if as_json:
        output.as_json({"ok": all(result["ok"] for result in results), "archives": results})


def _check(archive: Archive, keys: KeyRing, relative: bool) -> dict[str, Any]:
    try:
        with progress(archive.path, partial(total_size, archive)) as advance:
            report = verify(archive, keys, advance, relative)
    except PakError as error:
        return _fail(archive.path, about(archive.path, error))
    except OSError as error:
        error.filename = error.filename or archive.path
        return _fail(archive.path, error)
    return _result(report)


def _fail(path: str, error: PakError | OSError) -> dict[str, Any]:
    outcome.fail(error)
    problems = [{"path": None, "error": describe(error)}]
    return {"path": path, "ok": False, "entries": 0, "problems": problems, "unchecked": ["all of it"]}


def _result(report: VerifyReport) -> dict[str, Any]:
    """Report an archive's problems, and return its entry in the JSON."""
    for problem in report.problems:
        outcome.fail(
            about(f"{report.archive}: {problem.path}" if problem.path else report.archive, problem.error)
        )
    return {
        "path": report.archive,
        "ok": not report.problems,
        "entries": report.entries,
        "problems": [{"path": problem.path, "error": str(problem.error)} for problem in report.problems],
        "unchecked": report.unchecked,
    }


def _print(result: dict[str, Any]) -> None:
    if result["ok"]:
        output.line(f"{result['path']}: OK, {result['entries']:,} checked", style=Style.GREEN)
    else:
        output.line(
            f"{result['path']}: FAILED, {output.count_text(len(result['problems']), 'problem')}", Style.RED
        )
    output.lines(f"  bad: {problem['path']}" for problem in result["problems"] if problem["path"])
    output.lines(f"  not checked: {what}" for what in result["unchecked"])
