"""`pakfs grep`."""
