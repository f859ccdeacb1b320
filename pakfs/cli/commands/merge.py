from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from pakfs.cli import messages, outcome, output
from pakfs.cli.messages import Style
from pakfs.cli.options import PATH, Command, asset_options, game_option, json_option, key_options
from pakfs.cli.progress import progress
from pakfs.keys import load_keys
from pakfs.support.errors import log
from pakfs.tools.packing.advice import warnings_for
from pakfs.tools.packing.mod_files import Request
from pakfs.tools.packing.writing import write_outputs
from pakfs.tree.merged.short_names import short_names

if TYPE_CHECKING:
    from pakfs.tools.merging.merger import MergeResult


@click.command("merge", cls=Command)
@click.argument("mods", metavar="MOD...", type=PATH, nargs=-1, required=True)
@click.argument("output", type=PATH)
@game_option("The game that the mods are for.", required=True)
@click.option("--force", is_flag=True, help="Replace OUTPUT if it exists.")
@json_option
@asset_options
@key_options
def command(
    mods: Sequence[str], as_json: bool, keys: Sequence[str], key_files: Sequence[str], **options: Any
) -> int:
    """Make one mod of several, merging tables, translations and JSON files by value.

    Where two disagree, the higher rank wins. The mod is written all the same, and the exit code is 1.

    \b
    Example:
      pakfs merge Swords_P.pak Shields_P.pak Both_P.pak --game ~/Games/X
    """
    from pakfs.tools.merging.merger import plan_merge

    plan, result = plan_merge(mods, Request(input=mods[0], keys=load_keys(keys, key_files), **options))
    with progress("packing", lambda: plan.size) as advance:
        write_outputs(plan, advance)
    if as_json:
        conflicts = [{"path": path, **conflict._asdict()} for path, conflict in result.conflicts]
        output.as_json({"merged": result.merged, "conflicts": conflicts})
    else:
        _print(result)
    messages.notice(f"wrote {options['output']}; install it in place of the mods that went into it")
    for warning in warnings_for(plan):
        log.warning("%s", warning)
    return outcome.FOUND if result.conflicts else 0


def _print(result: "MergeResult") -> None:
    output.lines(f"merged   {path}" for path in result.merged)
    names = short_names({mod for _, clash in result.conflicts for mod in (clash.winner, *clash.losers)})
    for path, (where, winner, losers) in result.conflicts:
        verdict = f"{names[winner]} wins over {', '.join(names[loser] for loser in losers)}"
        output.line(f"conflict {path}: {where or 'the whole file'}: {verdict}", Style.YELLOW)
