"""The archive formats, each reading and writing, and what they share."""
