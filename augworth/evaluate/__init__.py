"""Measuring a trained network, and writing its records."""
