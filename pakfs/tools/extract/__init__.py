"""Write a game's files into a folder."""

from pakfs.tools.extract.files import Tally, extract

__all__ = ["Tally", "extract"]
