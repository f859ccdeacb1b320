"""Write a game's files into a folder."""
