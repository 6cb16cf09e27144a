"""Pools hold the k fixed variants of each sample."""
