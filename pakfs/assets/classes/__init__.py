"""What follows an object's properties: one module for each engine class, reading and writing side by side."""
