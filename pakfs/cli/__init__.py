"""The command line. A command parses, calls and prints; the work is done in the layers below."""

from pakfs.cli.entry import build_main, main, run

__all__ = ["build_main", "main", "run"]
