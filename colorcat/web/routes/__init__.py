"""The routes of the JSON API. Each module creates the routers for one topic."""
