"""Compare, pair and merge JSON values. These modules know nothing of how values are stored."""
