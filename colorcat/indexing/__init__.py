"""Synchronizing a catalog with its sources."""
