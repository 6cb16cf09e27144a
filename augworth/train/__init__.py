"""One loop trains every arm."""
