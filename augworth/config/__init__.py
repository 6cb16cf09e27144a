"""The typed configuration, checked before any job starts."""
