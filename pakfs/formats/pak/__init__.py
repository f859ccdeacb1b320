"""The `.pak` format: a file for each on-disk structure."""
