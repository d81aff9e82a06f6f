"""Color spaces and color names."""
