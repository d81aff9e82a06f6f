"""The gallery: a local HTTP server with a JSON API and a static page."""
