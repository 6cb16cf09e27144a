"""The Python interface: what `import augworth` offers."""

from augworth.api.pool import Pool, open_pool

__all__ = ["Pool", "open_pool"]
