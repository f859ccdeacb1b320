"""`pakfs check`: why a mod does nothing in a game."""
