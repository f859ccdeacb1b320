"""Time pakfs against its peers, and print a Markdown table. Single samples go to stderr."""

import argparse
import fnmatch
import sys
from pathlib import Path

from benchmark.data import Store, UnavailableError
from benchmark.processes import BenchError
from benchmark.rows import GROUPS
from benchmark.table import HEADER, Row, hardware


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"a group ({', '.join(GROUPS)}), a row, a glob of rows, or all; by default main",
    )
    parser.add_argument("--runs", type=int, default=5, metavar="N", help="runs of each side (default: 5)")
    parser.add_argument(
        "--dir",
        type=Path,
        default=Path(__file__).parents[2] / ".bench",
        help="where inputs are kept (default: .bench); main needs 5 GB, scale 20 GB more. "
        "Delete one to have it made again",
    )
    parser.add_argument("--list", action="store_true", help="name the rows and stop")
    return parser


def _print_table(rows: list[Row], runs: int) -> int:
    lines, failed = [HEADER], False
    for row in rows:
        try:
            lines.append(row.markdown(row.measure(runs)))
        except UnavailableError as error:
            print(f"{row.name}: skipped: {error}", file=sys.stderr)
        except (BenchError, OSError) as error:
            print(f"{row.name}: failed: {error}", file=sys.stderr)
            failed = True
    print(*lines, f"\nMedians of {runs} interleaved runs on {hardware()}.", sep="\n")
    return int(failed)


def main() -> int:
    parser = _parser()
    options = parser.parse_intermixed_args()
    if options.runs < 1:
        parser.error("--runs must be 1 or more")
    store = Store(options.dir.resolve())
    known = [(group, row) for group, rows in GROUPS.items() for row in rows(store)]
    if options.list:
        for group, row in known:
            print(f"{group:9} {row.name:16} {row.lines[0].work}")
        return 0
    chosen: dict[str, Row] = {}
    for name in options.names or ["main"]:
        rows = [row for group, row in known if name in (group, "all") or fnmatch.fnmatch(row.name, name)]
        if not rows:
            parser.error(f"no row or group is called {name}; see --list")
        chosen |= {row.name: row for row in rows}
    return _print_table(list(chosen.values()), options.runs)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
