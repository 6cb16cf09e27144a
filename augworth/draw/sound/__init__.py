"""Ops on the waveform: what they lower to, and where they may stand in a list."""
