"""A cooked sound as a file that players open. Nothing is decoded."""

from pakfs.assets.sound.view import Sound, find_sound

__all__ = ["Sound", "find_sound"]
