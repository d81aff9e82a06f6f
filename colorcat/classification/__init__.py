"""Labeling of images from examples or from named colors."""
