"""Decoders, one per image format, which the reader imports lazily."""
