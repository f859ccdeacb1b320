import pytest

from pakfs.formats.content import Content
from pakfs.support.errors import CorruptError
from pakfs.tools.packing.contents import ContentBlob


class Damaged(Content):
    size = 8

    def pieces(self):
        yield b"good"
        raise CorruptError("a block is damaged")


def test_a_blob_that_failed_once_does_not_pass_for_a_short_one():
    blob = ContentBlob(Damaged())
    for _ in range(2):
        with pytest.raises(CorruptError, match="a block is damaged"):
            blob.read(0, 8)
    assert blob.read(0, 4) == b"good"
