"""Cooked textures: their layout, and their pixels both ways. Codecs are imported on first use."""
