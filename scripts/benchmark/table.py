"""A row of the benchmark: how it is measured, and how it is printed."""

import math
import os
import platform
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from benchmark.processes import using

Figures = dict[str, float]
Side = Callable[[], Figures]

HEADER = "| Row | Work | pakfs | Against | Its figure | Ratio | Target |\n|---|---|--:|---|--:|--:|--:|"


def seconds(value: float) -> str:
    return f"{value * 1000:.1f} ms" if value < 0.1 else f"{value:.2f} s"


def mebibytes(value: float) -> str:
    return f"{value / 2**20:.1f} MiB"


@dataclass(frozen=True)
class Line:
    """One printed comparison. The peer's figures are named `peer.NAME`."""

    work: str
    against: str = ""
    target: float | None = None
    ours: str = "time"
    theirs: str | None = "peer.time"
    unit: Callable[[float], str] = seconds
    scale: int = 1  # How many times the peer's work ours is.

    def cells(self, medians: Figures) -> list[str]:
        ours = medians[self.ours]
        if self.theirs is None:
            return [self.work, self.unit(ours), "", "", "", ""]
        theirs = medians[self.theirs]
        ratio = ours / theirs / self.scale if theirs else math.nan
        target = "" if self.target is None else f"{self.target}{' (missed)' * (ratio > self.target)}"
        return [self.work, self.unit(ours), self.against, self.unit(theirs), f"{ratio:.2f}", target]


@dataclass(frozen=True)
class Row:
    name: str
    lines: list[Line]
    ours: Side
    peer: Side | None = None

    def measure(self, runs: int) -> Figures:
        """Medians of interleaved runs; the sides take turns to go first."""
        sides = [("", self.ours), *([("peer.", self.peer)] if self.peer else [])]
        samples = defaultdict(list)
        for _ in range(runs):
            for prefix, side in sides:
                for name, value in side().items():
                    samples[prefix + name].append(value)
            sides.reverse()
        for name, values in samples.items():
            print(f"{self.name} {name}:", *(f"{value:.4g}" for value in values), file=sys.stderr)
        return {name: statistics.median(values) for name, values in samples.items()}

    def against(self, checkout: Path) -> "Row":
        """The same work, with another checkout of pakfs as the peer."""

        def peer() -> Figures:
            with using(checkout):
                return self.ours()

        lines = [
            replace(line, against=checkout.name, target=None, theirs=f"peer.{line.ours}", scale=1)
            for line in self.lines
        ]
        return Row(self.name, lines, self.ours, peer)

    def markdown(self, medians: Figures) -> str:
        return "\n".join(f"| {' | '.join([self.name, *line.cells(medians)])} |" for line in self.lines)


def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    cores = len(os.sched_getaffinity(0))
    return (
        f"{model[1] if model else platform.machine()}, {cores} cores, {memory:.0f} GiB; "
        f"Linux {platform.release().split('-')[0]}, Python {platform.python_version()}"
    )
