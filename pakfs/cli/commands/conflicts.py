from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import chain

import click

from pakfs.cli import messages, options, outcome, output
from pakfs.cli.messages import Style
from pakfs.cli.options import Command, Opener, filter_option, json_option, source_options, sources_argument
from pakfs.tools.conflicts import Conflicts, find_conflicts
from pakfs.tree.merged.layers import is_mod
from pakfs.unreal import globs


@click.command("conflicts", cls=Command)
@sources_argument
@filter_option
@click.option("--all", "with_base", is_flag=True, help="Also show plain overrides of the base game.")
@json_option
@source_options
def command(
    sources: Sequence[str], filters: Sequence[str], with_base: bool, as_json: bool, opener: Opener
) -> int:
    """Find the patches and mods that clash.

    It shows paths that several of them supply, and assets whose parts come from different mods.
    The exit code is 1 if there are any.

    \b
    Example:
      pakfs conflicts ~/Games/X
    """
    merged = opener.open(sources).merged
    conflicts = find_conflicts(merged, filters, with_base)
    anything = bool(conflicts.clashes or conflicts.split_assets)
    matches = globs.matcher(filters)
    paths = chain(merged.paths(), (item.path for item in merged.deletions()))
    is_filtered_out = bool(filters) and not anything and not any(map(matches, paths))
    if is_filtered_out:
        options.warn_of_no_match(filters, with_views=False)
    if as_json:
        groups = [
            {"winner": winner, "loser": loser, "files": [asdict(clash) for clash in clashes]}
            for (winner, loser), clashes in conflicts.clashes.items()
        ]
        output.as_json(
            {"conflicts": groups, "split_assets": [asdict(asset) for asset in conflicts.split_assets]}
        )
    elif anything:
        _print(conflicts, merged.short_names)
        if not with_base and _can_be_merged(conflicts):
            messages.notice(
                "to keep the edits of several mods, try: pakfs merge MOD... Merged_P.pak --game GAME"
            )
    elif is_filtered_out:
        pass  # "no conflicts" would be believed
    elif with_base or len(merged.layers) < 2 or any(map(is_mod, merged.layers)):
        messages.notice("no conflicts")
    else:
        messages.notice("no archive is a mod by its name or its folder; --all compares them all")
    return outcome.FOUND if anything else 0


def _can_be_merged(conflicts: Conflicts) -> bool:
    return any(
        not (item.identical or item.deleted) for clashes in conflicts.clashes.values() for item in clashes
    )


def _print(conflicts: Conflicts, names: Mapping[str, str]) -> None:
    for (winner, loser), clashes in conflicts.clashes.items():
        output.line(f"{names[winner]} wins over {names[loser]}:", style=Style.BOLD)
        output.lines(
            f"  {clash.path}{' (identical)' * clash.identical}{' (deleted)' * clash.deleted}"
            for clash in clashes
        )
    for asset in conflicts.split_assets:
        output.line(
            f"{asset.asset}: its parts come from different archives, which can crash the game:", Style.ALERT
        )
        output.lines(f"  {path} from {names[archive]}" for path, archive in asset.parts.items())
