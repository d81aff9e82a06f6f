"""TIFF decoding."""
