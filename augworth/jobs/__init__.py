"""Cutting what is left to do into jobs, and running them."""
