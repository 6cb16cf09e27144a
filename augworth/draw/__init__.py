"""Ops draw their parameters and lower them to primitives; no pixel is touched here."""
