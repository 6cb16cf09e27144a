"""Frozen models: each image is embedded once, and only linear heads are trained."""
