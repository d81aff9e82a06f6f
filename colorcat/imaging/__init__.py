"""Decoding of image files to upright sRGB pixels."""
