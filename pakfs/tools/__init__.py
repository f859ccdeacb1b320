"""What the commands do, as plain functions over a game."""
