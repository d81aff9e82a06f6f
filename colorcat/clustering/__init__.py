"""Clustering of palette vectors, and naming of the clusters."""
