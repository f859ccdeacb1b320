"""Where the bytes of a new entry come from."""

import errno
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import IO

from pakfs.codecs import Buffer

BLOCK_SIZE = 65536
PIECE_SIZE = 16 * BLOCK_SIZE
# A file that became a FIFO since it was listed must not hang the build.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


class Content(ABC):
    """A new entry's bytes. They can be read twice, as is done for a large file that does not shrink."""

    __slots__ = ()
    size: int
    # Whether the archive's compression and encryption, if it has any, apply to this file.
    may_compress = True
    may_encrypt = True

    @abstractmethod
    def pieces(self) -> Iterator[Buffer]:
        """Yield exactly `size` bytes, or raise. Up to PIECE_SIZE, this must not use the thread pool."""

    def compressed(self) -> Iterator[list[Buffer]] | None:
        """Return runs of blocks of BLOCK_SIZE that are already in the output's codec, if there are any."""
        return None


class BytesContent(Content):
    __slots__ = ("_data", "size")

    def __init__(self, data: Buffer) -> None:
        memory = memoryview(data)
        self._data = (
            memory.cast("B") if memory.c_contiguous and memory.nbytes else memoryview(memory.tobytes())
        )
        self.size = memory.nbytes

    def pieces(self) -> Iterator[Buffer]:
        return (self._data[start : start + PIECE_SIZE] for start in range(0, self.size, PIECE_SIZE))


class FileContent(Content):
    __slots__ = ("path", "size")

    def __init__(self, path: str, size: int) -> None:
        self.path = path
        self.size = size

    def pieces(self) -> Iterator[Buffer]:
        descriptor = os.open(self.path, _READ_FLAGS)
        try:
            left = self.size
            while True:
                # Asking for one byte too many finds a file that grew, with no further call.
                data = os.read(descriptor, PIECE_SIZE if left > PIECE_SIZE else left + 1)
                if len(data) > left or (left and not data):
                    raise _changed(self.path)
                yield data
                left -= len(data)
                if not left:
                    return
        except OSError as error:
            error.filename = self.path
            raise
        finally:
            os.close(descriptor)


class StreamContent(Content):
    """A seekable binary file, from where it stands to its end."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream = stream
        self._name = name
        self._start = stream.tell()
        stream.seek(0, os.SEEK_END)
        self.size = max(0, stream.tell() - self._start)

    def pieces(self) -> Iterator[Buffer]:
        self._stream.seek(self._start)
        left = self.size
        while data := self._stream.read(PIECE_SIZE):
            left -= len(data)
            if left < 0:
                break
            yield data
        if left:
            raise _changed(self._name)


class ExemptContent(Content):
    """A file that is to stay uncompressed or unencrypted in an archive where others are not."""

    def __init__(self, content: Content, *, may_compress: bool, may_encrypt: bool) -> None:
        self.size = content.size
        self.may_compress = may_compress
        self.may_encrypt = may_encrypt
        self._content = content

    def pieces(self) -> Iterator[Buffer]:
        return self._content.pieces()

    def compressed(self) -> Iterator[list[Buffer]] | None:
        return self._content.compressed()


def _changed(name: str) -> OSError:
    return OSError(errno.EIO, "its size changed while it was read; try again once it is written", name)


def in_blocks(data: Buffer, block_size: int) -> list[Buffer]:
    if len(data) <= block_size:
        return [data] if data else []
    memory = memoryview(data)
    return [memory[at : at + block_size] for at in range(0, len(memory), block_size)]


def in_pieces(pieces: Iterable[Buffer], block_size: int = BLOCK_SIZE) -> Iterator[Buffer]:
    """Regroup pieces of any size into whole blocks, about PIECE_SIZE at a time. The last may be short."""
    size = max(1, PIECE_SIZE // block_size) * block_size
    held = bytearray()
    for piece in pieces:
        if len(piece) == size and not held:
            yield piece
            continue
        held += piece
        while len(held) >= size:
            yield held[:size]
            del held[:size]
    if held:
        yield held
