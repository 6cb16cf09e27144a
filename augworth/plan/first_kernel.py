"""Run as a program: one small piece of work by torch or by DALI on the visible GPU. It prints why that fails."""

import sys


def run_torch(device: str) -> None:
    """A convolution, as cuDNN supports fewer cards than torch's own kernels do."""
    import torch

    ones = torch.ones(1, 1, 3, 3, device=device)
    if torch.nn.functional.conv2d(ones, ones).item() != ones.numel():
        raise RuntimeError("a convolution gives a wrong sum")


def run_dali(device: str) -> None:
    import numpy as np
    from nvidia.dali import Pipeline, fn

    on_gpu = device == "cuda"
    with Pipeline(1, 1, 0 if on_gpu else None) as pipeline:
        image = fn.external_source(
            lambda: np.ones((1, 2, 2, 1), np.uint8), device="gpu" if on_gpu else "cpu", layout="HWC"
        )
        pipeline.set_outputs(fn.flip(image))
    pipeline.build()
    pipeline.run()[0].as_cpu()


if __name__ == "__main__":
    try:
        {"torch": run_torch, "dali": run_dali}[sys.argv[1]]("cuda")
    except Exception as error:  # Torch raises assertions for a build without CUDA.
        print(str(error).strip().partition("\n")[0].partition(". ")[0].rstrip("."))
        sys.exit(1)
