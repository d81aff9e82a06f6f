"""Palette embeddings, and the searches and orderings that scan a catalog's columns."""
