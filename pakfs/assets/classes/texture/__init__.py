"""Cooked textures: their layout, and their pixels both ways. Decoders are imported on first use."""
