"""Near-duplicate detection on stored signatures, independent of files and SQL."""
