"""`choose` beside its peers on real tasks, and the honesty of the gain that it claims."""
