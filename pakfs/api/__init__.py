"""The Python library. What `pakfs` itself exports is public; everything else is private."""
