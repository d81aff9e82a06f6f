"""Palette, subject, texture and color names of a sampled image."""
