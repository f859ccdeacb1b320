import errno
import os
from types import SimpleNamespace

import pytest

from pakfs.mount import saves as module

SAVER, READER = 1, 2


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def saves(clock):
    saves = module.Saves()
    save(saves)
    return saves


def save(saves):
    with saves.replacing("file", SAVER):
        pass


def test_a_reader_gets_to_open_the_file_between_two_saves(saves):
    saves.note_open("file", READER)
    saves.note_lookup("file", READER)  # its fstat
    assert not saves.is_wanted("file", SAVER)
    save(saves)
    save(saves)  # libfuse replaces an open file in two steps
    assert saves.is_wanted("file", SAVER)
    saves.note_open("file", READER)
    assert not saves.is_wanted("file", SAVER)


def test_a_reader_that_does_not_come_back_is_soon_forgotten(saves, clock):
    saves.note_open("file", READER)
    save(saves)
    clock.sleep(0.2)
    save(saves)
    assert not saves.is_wanted("file", SAVER)


def test_one_sed_does_not_wait_for_the_one_before(saves):
    saves.note_open("file", SAVER)
    save(saves)
    assert not saves.is_wanted("file", 3)


def test_a_lookup_during_a_rename_is_sent_back_and_expected_again(saves):
    with saves.replacing("file", SAVER), pytest.raises(OSError, match=os.strerror(errno.ESTALE)):
        saves.note_lookup("file", READER)
    assert saves.is_wanted("file", SAVER)


def test_a_lookup_right_after_a_rename_leaves_libfuse_time_to_finish_it(saves, clock):
    saves.note_lookup("file", SAVER)
    assert clock.now == 100
    saves.note_lookup("file", READER)
    assert 100 < clock.now < 100.01
