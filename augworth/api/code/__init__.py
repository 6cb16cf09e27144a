"""A user's live functions and objects become import paths that any job can load."""
