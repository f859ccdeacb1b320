"""Run the parts of the soak, and print a line of figures for each."""

import functools
import multiprocessing
import signal
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from soaking import cycles, faults, load
from soaking.harness import Failure, Unavailable
from tests.helpers.needs import has_libfuse

_PARTS = ("load", "cycles", "faults")
Check = tuple[str, Callable[[Path], str]]


def _checks(part: str, majors: list[int], seconds: int, cycle_count: int) -> list[Check]:
    def on_each(name: str, check: Callable[..., str], *arguments: int) -> list[Check]:
        return [(f"{name}, libfuse {one}", functools.partial(check, one, *arguments)) for one in majors]

    if part == "load":
        return on_each("load", load.run, seconds)
    if part == "cycles":
        return on_each("cycles", cycles.run, cycle_count)
    return [
        ("full disk, extract", faults.full_disk_in_extract),
        ("full disk, build", faults.full_disk_in_build),
        *on_each("full disk, overlay", faults.full_disk_in_overlay),
        ("Ctrl-C, extract", faults.interrupted_extract),
        ("Ctrl-C, build", faults.interrupted_build),
        *on_each("archives removed, cut and rewritten", faults.changed_archives),
    ]


def _run(check: Check) -> tuple[str, str]:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # children would inherit an ignored Ctrl-C
    with tempfile.TemporaryDirectory(prefix="pakfs-soak-") as folder:
        try:
            return "ok", check[1](Path(folder).resolve())
        except Unavailable as reason:
            return "skipped", str(reason)
        except (Failure, OSError) as failure:
            return "FAILED", str(failure)


@click.command()
@click.argument("parts", type=click.Choice(_PARTS), nargs=-1)
@click.option("--seconds", type=click.IntRange(1), default=300, show_default=True, help="Of load.")
@click.option("--cycles", "cycle_count", type=click.IntRange(1), default=200, show_default=True)
def main(parts: Sequence[str], seconds: int, cycle_count: int) -> None:
    """Put pakfs under load and through faults, on libfuse 2 and 3 side by side."""
    majors = [major for major in (2, 3) if has_libfuse(major)]
    if not majors:
        raise click.ClickException("libfuse was not found")
    failed = False
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("fork")) as processes:
        for part in parts or _PARTS:
            checks = _checks(part, majors, seconds, cycle_count)
            for (name, _), (verdict, figures) in zip(checks, processes.map(_run, checks), strict=True):
                click.echo(f"{verdict}: {name}: {figures}")
                failed |= verdict == "FAILED"
    sys.exit(failed)


if __name__ == "__main__":
    main(prog_name="scripts/soak")
