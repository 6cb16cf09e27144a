"""One loop trains every arm and writes its run record."""
