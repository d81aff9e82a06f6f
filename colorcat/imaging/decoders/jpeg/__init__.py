"""JPEG decoding."""
