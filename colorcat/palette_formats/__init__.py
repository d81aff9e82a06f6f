"""Readers and writers of palette files, with one module per format."""
