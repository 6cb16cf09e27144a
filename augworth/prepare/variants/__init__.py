"""Ready-made variants: which sample each file belongs to, and its pixels."""
