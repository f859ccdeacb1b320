"""`pakfs grep`: search the files of a tree."""
