"""A folder of loose files over the merged archives."""
