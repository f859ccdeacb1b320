"""Audio: the forms that the engine stores, the files that players open, and the way from one to the other."""
