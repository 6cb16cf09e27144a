"""Two renderers apply the primitives: OpenCV on the CPU, and DALI."""
