"""Any source becomes one base store of fixed-shape arrays."""
