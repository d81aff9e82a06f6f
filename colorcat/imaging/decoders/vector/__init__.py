"""Rendering of SVG, PDF and Illustrator files."""
