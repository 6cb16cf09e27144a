"""Searching for the best augmentation: what may be tried, what the runs say, and what to try next."""
