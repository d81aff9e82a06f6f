"""Separation of an image's subject from its background and border."""
