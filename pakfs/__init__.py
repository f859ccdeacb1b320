"""Unreal Engine archives as one tree of files."""

__version__ = "0.1.0"
