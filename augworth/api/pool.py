"""`open_pool`, which joins what the pool stage reads to what the report stage draws."""

import os
from typing import TYPE_CHECKING

from augworth.pool.reader import PoolReader

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Pool(PoolReader):
    """An opened pool: index it as (variant, sample, ...), iterate over its `batches`, or `plot` it."""

    def plot(self) -> "Figure":
        """A contact sheet of the first originals beside their first variants."""
        from augworth.report.figures.contact_sheet import contact_sheet

        return contact_sheet(
            **self.excerpt(), title=f"{self.path.absolute().parent.name}, seed {self.attributes.seed}"
        )


def open_pool(path: str | os.PathLike[str], *, trust_code: bool = False) -> Pool:
    """Open the pool at `path`.

    `trust_code` lets variants that keep only draws be rendered by the `call` op that the pool names.
    """
    return Pool(path, trust_code=trust_code)
