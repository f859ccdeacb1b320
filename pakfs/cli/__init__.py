"""The command line. A command parses, calls and prints; the work is done in the layers below."""

import signal
from collections.abc import Sequence

__all__ = ["build_main", "main", "run"]


def run(arguments: Sequence[str], program: str = "pakfs") -> int:
    from pakfs.cli import entry

    return entry.run(arguments, program)


def main(program: str = "pakfs") -> None:
    # While the imports run there is nothing to clean up, so Ctrl-C may simply end the process.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from pakfs.cli import entry

    entry.run_program(program)


def build_main() -> None:
    main("pakfs-build")
