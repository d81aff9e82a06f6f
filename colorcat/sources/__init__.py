"""Listing and opening image files in directories, in archives and at URLs."""
