"""The step of patience diff that chooses which matches to keep."""

from bisect import bisect_left


def longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Of pairs of indexes that are in order on the old side, return the most that are so on the new too."""
    ends: list[int] = []  # of the best run of each length: its last index on the new side
    lengths = []
    for _, new in pairs:
        length = bisect_left(ends, new)
        ends[length : length + 1] = [new]
        lengths.append(length)
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(run):
            run.append(pair)
    return run[::-1]
