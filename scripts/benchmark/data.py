"""The benchmark's inputs, each made on first need and then kept."""

import itertools
import json
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import repak

from benchmark import content
from benchmark.content import LARGE_FILE
from benchmark.processes import PAKFS_BUILD, run
from tests.helpers import corpus, oodle
from tests.helpers.makepak import KEY, Blocks, make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.trees import read_tree, write_tree

AES_KEY = KEY.hex()


class UnavailableError(Exception):
    """An input that cannot be made on this machine."""


@dataclass(frozen=True)
class Store:
    folder: Path
    divisor: int = 1  # of every input's size

    def scaled(self, count: int) -> int:
        return max(1, count // self.divisor)

    @property
    def million(self) -> int:
        return self.scaled(1_000_000)

    def cached(self, name: str, make: Callable[[Path], object]) -> Path:
        """The folder `name`, filled by `make`. An interrupted attempt is never taken for a whole one."""
        final, partial = self.folder / name, self.folder / f"{name}.partial"
        if not final.exists():
            print(f"making {final}", file=sys.stderr)
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            make(partial)
            partial.rename(final)
        return final

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=self.folder) as folder:
            yield Path(folder)

    def ratarmount(self) -> list[str | Path]:
        """In an environment of its own, since it pins FUSE bindings too."""

        def install(folder: Path) -> None:
            run([sys.executable, "-m", "venv", folder])
            run([folder / "bin/python", "-m", "pip", "install", "ratarmount"])

        folder = self.cached("ratarmount", install)
        return [folder / "bin/python", folder / "bin/ratarmount"]

    def million_pak(self) -> Path:
        def make(folder: Path) -> None:
            with repak.PakBuilder().writer(folder / "data.pak") as writer:
                for number in range(self.million):
                    writer.write_file(*content.tiny_file(number))

        return self.cached(f"entries-{self.million}", make) / "data.pak"


@dataclass(frozen=True)
class Dataset:
    """One tree of plain files, and the same tree in each archive format."""

    store: Store
    name: str
    fill: Callable[[Path], object]

    def tree(self) -> Path:
        return self.store.cached(self.name, self.fill)

    def _archive(self, kind: str, file: str, make: Callable[[Path], object]) -> Path:
        return self.store.cached(f"{self.name}-{kind}", lambda folder: make(folder / file)) / file

    def pak(self) -> Path:
        return self._archive("pak", "data.pak", lambda pak: run([PAKFS_BUILD, self.tree(), pak]))

    def aes_pak(self) -> Path:
        flags = ["--encrypt", "all", "-a", AES_KEY]
        return self._archive("aes", "data.pak", lambda pak: run([PAKFS_BUILD, self.tree(), pak, *flags]))

    def container(self) -> Path:
        def make(toc: Path) -> None:
            make_container(toc, sorted(read_tree(self.tree()).items()), method="Zlib")

        return self._archive("iostore", "data.utoc", make)

    def squashfs(self) -> Path:
        def make(image: Path) -> None:
            run(["mksquashfs", self.tree(), image, "-comp", "gzip", "-no-progress"])

        return self._archive("squashfs", "data.squashfs", make)

    def zip(self) -> Path:
        def make(path: Path) -> None:
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                for file in sorted(self.tree().rglob("*")):
                    archive.write(file, file.relative_to(self.tree()))

        return self._archive("zip", "data.zip", make)

    def chunk_paks(self) -> Path:
        """A folder of paks that hold 20 of the files each."""

        def make(folder: Path) -> None:
            files = sorted(read_tree(self.tree()).items())
            for start in range(0, len(files), 20):
                make_pak(folder / f"pakchunk{start // 20}.pak", files[start : start + 20], method="Zlib")

        return self.store.cached(f"{self.name}-chunks", make)


def small_files(store: Store, count: int) -> Dataset:
    count = store.scaled(count)

    def fill(folder: Path) -> None:
        for path, data in content.small_files(count):
            write_tree(folder, {path: data})

    return Dataset(store, f"files-{count}", fill)


def large_file(store: Store, mebibytes: int) -> Dataset:
    mebibytes = store.scaled(mebibytes)
    return Dataset(
        store, f"large-{mebibytes}", lambda tree: _write_large(tree, content.large_file(mebibytes))
    )


def _write_large(tree: Path, pieces: Iterable[bytes]) -> None:
    (tree / LARGE_FILE).parent.mkdir(parents=True)
    with (tree / LARGE_FILE).open("wb") as file:
        file.writelines(pieces)


def _oodle_blocks(store: Store) -> list[bytes]:
    if not corpus.PRESENT:
        raise UnavailableError("Oodle blocks come from the corpus of real archives, which is not here")
    count = store.scaled(512) * content.MIB // oodle.BLOCK_SIZE
    return list(itertools.islice(itertools.cycle(oodle.full_oodle_blocks()), count))


def oodle_file(store: Store) -> Dataset:
    def fill(tree: Path) -> None:
        import ooz

        _write_large(tree, (ooz.decompress(block, oodle.BLOCK_SIZE) for block in _oodle_blocks(store)))

    return Dataset(store, f"oodle-{store.scaled(512)}", fill)


def oodle_pak(store: Store) -> tuple[Path, Path]:
    """The pak of `oodle_file`, and a JSON list of where its blocks lie."""

    def make(folder: Path) -> None:
        blocks = _oodle_blocks(store)
        files = {LARGE_FILE: Blocks(blocks, len(blocks) * oodle.BLOCK_SIZE)}
        spans = make_pak(folder / "data.pak", files, method="Oodle").entries[LARGE_FILE].blocks
        (folder / "spans.json").write_text(json.dumps([(span.start, len(span)) for span in spans]))

    folder = store.cached(f"oodle-{store.scaled(512)}-pak", make)
    return folder / "data.pak", folder / "spans.json"
