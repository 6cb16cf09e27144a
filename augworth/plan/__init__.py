"""From a config and what is on disk to the runs that are left."""
