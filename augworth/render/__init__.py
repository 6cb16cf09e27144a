"""Two renderers apply the primitives: compiled loops and OpenCV on the CPU, and DALI."""
