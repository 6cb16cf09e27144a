"""Holding samples out where the data names no split, with groups and copies kept on one side."""
