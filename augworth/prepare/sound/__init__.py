"""Deriving what ops on the waveform read, for base stores that are complete."""
