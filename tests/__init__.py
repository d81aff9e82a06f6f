"""The test suite: a regular package, to prevent shadowing by an installed `tests` package."""
