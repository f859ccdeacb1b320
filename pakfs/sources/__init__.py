"""From what the user named to an open `Session`."""
