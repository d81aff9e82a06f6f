"""Prediction of an image's basic color names."""
