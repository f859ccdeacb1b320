"""IoStore containers: a `.utoc` table of contents, and the data in `.ucas` files."""
