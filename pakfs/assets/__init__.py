"""What is inside the assets. It takes bytes and a `Resolver`, and knows no tree, archive or FUSE."""
