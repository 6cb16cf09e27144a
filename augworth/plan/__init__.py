"""From a config and what is on disk to the jobs that remain."""
