"""Hashing and analyzing files in worker processes, isolated from crashes and hangs."""
