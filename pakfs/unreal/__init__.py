"""The engine's basics: its binary types, releases, paths and hashes."""
