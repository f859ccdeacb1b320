"""The programs that use a mount under load. Each knows what every byte must be."""

import os
import random
import time
from pathlib import Path

from soaking.harness import MIB, expect
from tests.helpers.samples import compressible
from tests.helpers.trees import read_tree, write_tree

_READ_SIZES = (1, 4096, 20_000, 70_000, 200_000)
_STREAMS_ONE_IN = 50
_FILES_A_WRITER = 40
_SHOWS_WITHIN = 1


class Reader:
    def __init__(self, mount: Path, forms: dict[str, dict[str, bytes]], seed: int) -> None:
        self._mount = mount
        self._forms = [list(files.items()) for files in forms.values()]
        self._random = random.Random(seed)
        self.steps = 0
        self.bytes_checked = 0

    def step(self) -> None:
        choose = self._random
        path, content = choose.choice(choose.choice(self._forms))
        offset = choose.randrange(len(content))
        # A long read now and then sets the daemon's read-ahead going.
        size = choose.choice(_READ_SIZES) if choose.randrange(_STREAMS_ONE_IN) else 2 * MIB
        with open(self._mount / path, "rb", buffering=0) as file:
            # Or the kernel would soon answer every read from its own cache.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            data = os.pread(file.fileno(), size, offset)
        expect(data == content[offset : offset + size], f"{path}: wrong bytes in {size} at {offset}")
        self.steps += 1
        self.bytes_checked += len(data)


class Writer:
    """Edits one folder, whose files start out packed."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._random = random.Random(name)
        self.files = {f"{n}.bin": compressible(4000 * n, f"{name}{n}") for n in range(_FILES_A_WRITER)}
        self.steps = 0

    def packed(self) -> dict[str, bytes]:
        return {f"{self._name}/{name}": content for name, content in self.files.items()}

    def step(self, mount: Path) -> None:
        folder = mount / self._name
        name = self._any_name()
        edits = [self._overwrite, self._append, self._truncate, self._rename, self._delete, self._save]
        (self._random.choice(edits) if name in self.files else self._save)(folder, name)
        self.steps += 1
        if (name := self._any_name()) in self.files:
            with open(folder / name, "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                expect(file.read() == self.files[name], f"{self._name}/{name}: not what was written")
        expect(sorted(os.listdir(folder)) == sorted(self.files), f"{self._name}: wrong names")

    def check(self, mount: Path) -> None:
        expect(read_tree(mount / self._name) == self.files, f"{self._name}: not what was written")

    def _any_name(self) -> str:
        return f"{self._random.randrange(_FILES_A_WRITER)}.bin"

    def _any_bytes(self) -> bytes:
        return self._random.randbytes(self._random.randrange(1, 100_000))

    def _overwrite(self, folder: Path, name: str) -> None:
        old, data = self.files[name], self._any_bytes()
        offset = self._random.randint(0, len(old))
        with open(folder / name, "r+b") as file:
            file.seek(offset)
            file.write(data)
        self.files[name] = old[:offset] + data + old[offset + len(data) :]

    def _append(self, folder: Path, name: str) -> None:
        with open(folder / name, "ab") as file:
            file.write(data := self._any_bytes())
        self.files[name] += data

    def _truncate(self, folder: Path, name: str) -> None:
        size = self._random.randrange(150_000)
        os.truncate(folder / name, size)
        self.files[name] = self.files[name][:size].ljust(size, b"\0")

    def _rename(self, folder: Path, name: str) -> None:
        os.replace(folder / name, folder / (other := self._any_name()))
        self.files[other] = self.files.pop(name)

    def _delete(self, folder: Path, name: str) -> None:
        os.unlink(folder / name)
        del self.files[name]

    def _save(self, folder: Path, name: str) -> None:
        """As an editor does. Ever new names show whether the daemon remembers each."""
        temporary = folder / f"{self.steps}.new"
        temporary.write_bytes(data := self._any_bytes())
        os.replace(temporary, folder / name)
        self.files[name] = data


class Bystander:
    """Overrides, replaces and restores a file in the overlay folder, while it holds it open in the mount."""

    _PATH = "ByHand/file.bin"

    def __init__(self) -> None:
        self._random = random.Random(self._PATH)
        self._packed = compressible(600_000, self._PATH)
        self.steps = 0

    def packed(self) -> dict[str, bytes]:
        return {self._PATH: self._packed}

    def step(self, mount: Path, overlay: Path) -> None:
        loose, shown = overlay / self._PATH, mount / self._PATH
        with open(shown, "rb", buffering=0) as old:
            old.read(1)
            if self.steps % 3 == 2:
                loose.unlink()
                content = self._packed
            else:
                content = self._random.randbytes(self._random.choice((len(self._packed), 300_000)))
                write_tree(loose.parent, {"draft": content})
                os.replace(loose.with_name("draft"), loose)
            time.sleep(_SHOWS_WITHIN)
            with open(shown, "rb") as new:
                old.readall()
                expect(new.read() == content, f"{self._PATH}: not what was put there by hand")
        self.steps += 1
