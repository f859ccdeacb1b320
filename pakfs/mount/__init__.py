"""The FUSE mount: its operations, the two bindings, and the daemon's life."""
