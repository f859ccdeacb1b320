"""`pakfs-build`: `plan.py` runs the stages that turn an input into outputs, and `writing.py` writes them."""
