"""The stages of a build. Each takes a `ModFiles` and returns a new one; `plan.py` has their order."""
