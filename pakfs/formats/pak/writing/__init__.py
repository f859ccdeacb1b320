"""Writing a pak of version 3 to 12."""
