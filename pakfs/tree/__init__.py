"""The `Tree` interface, and the trees that stack: merged archives, an overlay, decoded views."""
