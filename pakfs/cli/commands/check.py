from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from pakfs.cli import messages, outcome, output
from pakfs.cli.messages import Style
from pakfs.cli.options import PATH, Command, json_option, key_options, sources_argument
from pakfs.keys import load_keys
from pakfs.support.errors import log
from pakfs.tools.check.report import DELETES, OUTRANKED, Report, check_mod


@click.command("check", cls=Command)
@click.argument("mod", type=PATH)
@sources_argument
@json_option
@key_options
@click.option("--overlay", metavar="DIR", type=PATH, help="Count the loose files in DIR among the game's.")
def command(mod: str, sources: Sequence[str], as_json: bool, overlay: str | None, **keys: Any) -> int:
    """Say why a mod does nothing in a game.

    MOD is ranked as if it lay in the game's Paks folder, unless it is installed already.
    The exit code is 1 if there is a problem.

    \b
    Example:
      pakfs check MyMod_P.pak ~/Games/X
    """
    report, failures = check_mod(mod, sources, load_keys(**keys), overlay)
    for failure in failures:
        log.warning("%s", failure.warning)
        outcome.note(failure.error)
    if as_json:
        output.as_json(
            {
                "files": [verdict._asdict() for verdict in report.files],
                "problems": [problem._asdict() for problem in report.problems],
                "suggested_name": report.suggested_name,
                "suggested_mount_point": report.suggested_mount_point,
            }
        )
    else:
        _print(report)
    return outcome.FOUND if report.problems else 0


def _print(report: Report) -> None:
    words = {OUTRANKED: "by", DELETES: "from"}
    output.lines(
        f"{status:<10} {path}" + (f"  ({words.get(status, 'in')} {archive})" if archive else "")
        for path, status, archive in report.files
    )
    for problem in report.problems:
        output.line(f"problem: {problem.message}", style=Style.ALERT)
    if not report.problems:
        counts = Counter(verdict.status for verdict in report.files)
        messages.notice(
            "no problem found" + "".join(f"; {status}: {count:,}" for status, count in counts.items())
        )
