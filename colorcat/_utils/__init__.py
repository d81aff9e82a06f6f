"""General utilities that are independent of colors and catalogs."""
