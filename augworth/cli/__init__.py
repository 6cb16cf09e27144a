"""The augworth command."""
