"""Which files are samples, with their classes, groups and splits."""
