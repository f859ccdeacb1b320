"""Assets as ordinary files. Each kind of view is a module here, and a row in `kinds.KINDS`."""
