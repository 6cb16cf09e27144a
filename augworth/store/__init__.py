"""What augworth keeps on disk: chunked stores, run records and the hashes that name them."""
