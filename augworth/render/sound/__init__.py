"""Rendering ops on the waveform, and the spectrograms of what they give."""
