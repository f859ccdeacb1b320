"""Writing a container of toc version 2 to 10."""
