"""Time pakfs against its peers, and print a Markdown table row by row. Single samples go to stderr."""

import argparse
import fnmatch
import sys
import time
from pathlib import Path

from benchmark.data import Store, UnavailableError
from benchmark.processes import BenchError, using
from benchmark.rows import GROUPS, MAIN_GROUPS
from benchmark.table import HEADER, Row, hardware

_ROOT = Path(__file__).parents[2]
_SMALL = 10


def _checkout(text: str) -> Path:
    if not Path(text, "pakfs/__init__.py").is_file():
        raise argparse.ArgumentTypeError(f"{text} is no checkout of pakfs")
    return Path(text).resolve()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"a group ({', '.join(GROUPS)}), a row, a glob of rows, or all; "
        f"by default {' and '.join(MAIN_GROUPS)}",
    )
    parser.add_argument("--runs", type=int, default=5, metavar="N", help="runs of each side (default: 5)")
    parser.add_argument(
        "--dir",
        type=Path,
        default=_ROOT / ".bench",
        help="where inputs are kept (default: .bench); the default rows need 5 GB, all 30 GB. "
        "Delete one to have it made again",
    )
    parser.add_argument(
        "--checkout", type=_checkout, default=_ROOT, metavar="DIR", help="time this pakfs (default: our own)"
    )
    parser.add_argument(
        "--against", type=_checkout, metavar="DIR", help="take this checkout of pakfs as every row's peer"
    )
    parser.add_argument(
        "--small", action="store_true", help=f"only try the rows, on inputs of 1/{_SMALL} of the size"
    )
    parser.add_argument("--list", action="store_true", help="name the rows and stop")
    return parser


def _print_table(rows: list[Row], runs: int) -> int:
    print(HEADER, flush=True)
    failed = False
    for row in rows:
        start = time.monotonic()
        try:
            print(row.markdown(row.measure(runs)), flush=True)
            print(f"{row.name}: took {time.monotonic() - start:.0f} s", file=sys.stderr)
        except UnavailableError as error:
            print(f"{row.name}: skipped: {error}", file=sys.stderr)
        except (BenchError, OSError) as error:
            print(f"{row.name}: failed: {error}", file=sys.stderr)
            failed = True
    print(f"\nMedians of {runs} interleaved runs on {hardware()}.")
    return int(failed)


def main() -> int:
    parser = _parser()
    options = parser.parse_intermixed_args()
    if options.runs < 1:
        parser.error("--runs must be 1 or more")
    store = Store(options.dir.resolve(), _SMALL if options.small else 1)
    known = [(group, row) for group, rows in GROUPS.items() for row in rows(store)]
    if options.list:
        for group, row in known:
            print(f"{group:10} {row.name:18} {row.lines[0].work}")
        return 0
    chosen: dict[str, Row] = {}
    for name in options.names or MAIN_GROUPS:
        rows = [row for group, row in known if name in (group, "all") or fnmatch.fnmatch(row.name, name)]
        if not rows:
            parser.error(f"no row or group is called {name}; see --list")
        chosen |= {row.name: row for row in rows}
    rows = [row.against(options.against) if options.against else row for row in chosen.values()]
    with using(options.checkout):
        status = _print_table(rows, options.runs)
    if options.small:
        print(f"The inputs were 1/{_SMALL} of the stated size, so the figures mean nothing.")
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
