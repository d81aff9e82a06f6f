"""Synchronization of directories of links or copies with query results."""
