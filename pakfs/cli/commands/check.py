import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import click

from pakfs.cli import messages, outcome, output
from pakfs.cli.messages import Style
from pakfs.cli.options import PATH, Command, asset_options, json_option, key_options, sources_argument
from pakfs.keys import load_keys
from pakfs.sources.session import OpenOptions
from pakfs.support.errors import log
from pakfs.tools.check.mods import check_mods
from pakfs.tools.check.report import DELETES, DELETES_NOTHING, NEW, OUTRANKED, OVERRIDES, Report
from pakfs.tree.merged.layers import patch_bonus
from pakfs.unreal.engine import Engine

_PREPOSITIONS = {OVERRIDES: "in", NEW: "", OUTRANKED: "by", DELETES: "from", DELETES_NOTHING: ""}


@click.command("check", cls=Command)
@click.argument("mod", type=PATH)
@sources_argument
@json_option
@key_options
@click.option("--overlay", metavar="DIR", type=PATH, help="Count the loose files in DIR among the game's.")
@asset_options
def command(
    mod: str,
    sources: Sequence[str],
    as_json: bool,
    overlay: str | None,
    mappings: str | None,
    engine: Engine | None,
    **keys: Any,
) -> int:
    """Say why a mod does nothing in a game.

    MOD is a pak, a container, a zip or a folder of mods. It is ranked as if it lay in the game's Paks
    folder, unless it is installed already. -v lists every file. The exit code is 1 if there is a problem.
    --engine states the game's release, which the mod's packages must be of.

    \b
    Examples:
      pakfs check MyMod_P.pak ~/Games/X
      pakfs check ~/Games/X/Game/Content/Paks/~mods ~/Games/X
    """
    if os.path.isfile(first := sources[0]) and patch_bonus(first) and len(sources) > 1:
        messages.notice(f"{first} counts as installed and is not checked; MOD may be a folder of mods")
    options = OpenOptions(load_keys(**keys), overlay, mappings=mappings, engine=engine)
    reports, failures, names = check_mods(mod, sources, options)
    for failure in failures:
        log.warning("%s", failure.warning)
        outcome.note(failure.error)
    faulty = sum(bool(report.problems) for report in reports)
    if as_json:
        output.as_json(_document(reports))
    else:
        for report in reports:
            _print(report, names)
        if len(reports) > 1:
            verdict = f"problems in {faulty} of" if faulty else "no problem found in"
            messages.notice(f"{verdict} {len(reports)} mods")
        elif not faulty and not failures:
            messages.notice("no problem found")
    return outcome.FOUND if faulty else 0


def _document(reports: list[Report]) -> dict[str, Any]:
    several = len(reports) > 1

    def owner(report: Report) -> dict[str, str]:
        return {"mod": report.mod} if several else {}

    def suggestions(report: Report) -> dict[str, str | None]:
        return {
            "suggested_name": report.suggested_name,
            "suggested_mount_point": report.suggested_mount_point,
        }

    return {
        "files": [verdict._asdict() | owner(report) for report in reports for verdict in report.files],
        "problems": [problem._asdict() | owner(report) for report in reports for problem in report.problems],
        **(dict.fromkeys(suggestions(reports[0])) if several else suggestions(reports[0])),
        "mods": [{"mod": report.mod, **suggestions(report)} for report in reports],
    }


def _print(report: Report, names: Mapping[str, str]) -> None:
    counts = Counter(verdict.status for verdict in report.files)
    summary = ", ".join(f"{status} {counts[status]:,}" for status in _PREPOSITIONS if counts[status])
    files = output.count_text(len(report.files), "file")
    output.line(f"{names[report.mod]}: {files}" + (f" ({summary})" if summary else ""), style=Style.BOLD)
    if log.isEnabledFor(logging.INFO):
        output.lines(
            f"{status:<10} {path}" + (f"  ({_PREPOSITIONS[status]} {names[archive]})" if archive else "")
            for path, status, archive in report.files
        )
    for problem in report.problems:
        output.line(f"problem: {problem.message}", style=Style.ALERT)
