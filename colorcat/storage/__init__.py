"""The SQLite catalog: its schema, transactions, repositories and derived columns."""
