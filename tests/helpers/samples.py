"""Contents that tests share, and a quick way to read a whole source."""

import random

import pakfs


def noise(size, seed=0):
    """Bytes that do not compress."""
    return random.Random(seed).randbytes(size)


def compressible(size, seed=0):
    """Bytes that compress to about half, and in which no two blocks are alike."""
    return noise(size // 2 + 1, seed).hex().encode()[:size]


FILES = {
    "Game/Config/DefaultGame.ini": b"[Game]\nMaxPlayers=4\n" * 20,
    "Game/Content/Maps/Big.umap": b"\xc1\x83\x2a\x9e" + compressible(200_001),
    "Game/Content/Maps/Exact.ubulk": compressible(131_072, 1),
    "Game/Content/Empty.txt": b"",
    "Game/Content/Données/ファイル É.txt": b"not ASCII " * 9,
    "root.txt": b"r" * 100,
}


def contents(source, **options):
    """{path: bytes} of a source, with hashes checked. Ranged reads must agree with whole ones."""
    with pakfs.open(source, **options) as game:
        found = {path: game.read_bytes(path) for path in game.glob()}
        for path, data in found.items():
            with game.open(path) as file:
                file.seek(len(data) // 3)
                assert file.read(70_000) == data[len(data) // 3 :][:70_000]
            assert game.stat(path).size == len(data)
    return found


def merged_of(game):
    """The archives behind a `pakfs.Game`."""
    return game._session.merged
