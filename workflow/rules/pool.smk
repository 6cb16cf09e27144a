# Materialise k variants of each sample into a Zarr pool.
use rule prepare as pool with:
    output:
        marker("pool"),
