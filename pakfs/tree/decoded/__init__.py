"""Views over a tree: assets shown as ordinary files."""
