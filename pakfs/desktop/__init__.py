"""Open archives from a file manager: the entry, the mount that it makes, and notifications."""
