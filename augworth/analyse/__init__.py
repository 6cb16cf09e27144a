"""From run records to gains, intervals and verdicts."""
