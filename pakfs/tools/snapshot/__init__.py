"""A small record of a game's files, to compare with after an update has overwritten them."""
