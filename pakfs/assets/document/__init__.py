"""Decode a whole package into a JSON document, and compile an edited document back onto it."""
