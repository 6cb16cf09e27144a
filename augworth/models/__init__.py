"""The networks that a study can train."""
