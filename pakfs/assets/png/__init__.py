"""PNG files: writing them band by band, and reading those that users save."""
