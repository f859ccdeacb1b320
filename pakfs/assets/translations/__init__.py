"""Translations: the engine's `.locres` and `.locmeta`, their PO and CSV forms, and compiling those."""
