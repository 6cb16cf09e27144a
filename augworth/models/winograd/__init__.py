"""The small CNN's convolutions on a CPU, with a quarter of the multiplications."""
