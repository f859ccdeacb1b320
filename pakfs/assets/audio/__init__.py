"""Audio file formats."""
