"""Many archives as one tree: finding them, ranking them, merging them and reading from them."""
