"""Answers to a practitioner's questions: which augmentation, how strong, and with how many variants."""
