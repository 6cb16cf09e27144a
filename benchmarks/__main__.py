"""augworth beside its peers, as Markdown tables. See docs/performance.md."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import warnings
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.timing import table

PARTS = {
    "cpu": ("render", "pools", "epochs", "studies", "prepare", "api", "commands", "scaling"),
    "cuda": ("tests", "render", "epochs", "fast", "studies"),
}
OURS_AND_PEERS = "augworth torch torchvision numba kornia albumentations nvidia-dali-cuda130 ffcv litdata"


def _hardware(device: str) -> str:
    import torch

    models = [
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")
    ]
    processor = f"{len(models)} cores of {models[0].partition(': ')[2] if models else platform.machine()}"
    gpu = f" and {torch.cuda.get_device_name()}" if device == "cuda" else ""
    installed = (next(iter(metadata.distributions(name=name)), None) for name in OURS_AND_PEERS.split())
    versions = ", ".join(f"{each.name} {each.version}" for each in installed if each)
    vectors = torch.backends.cpu.get_cpu_capability()
    return f"{processor} ({vectors}){gpu}; Python {platform.python_version()}, {versions}."


def _tests(bench: Bench) -> None:
    pytest = [sys.executable, "-m", "pytest", "-q", "-n0", "-m", "gpu"]
    if subprocess.run(pytest, cwd=Path(__file__).parents[1]).returncode:
        sys.exit("The GPU tests fail, so nothing was timed. To time a part all the same, name it.")


def _run(part: str, bench: Bench) -> None:
    from benchmarks import api, commands, epochs, pools, prepare, render, scaling, studies

    races = {
        "render": ("Rendering", "samples/s", render.rows),
        "pools": ("Pools", "samples/s", pools.rows),
        "epochs": ("Epochs", "samples/s", epochs.rows),
        "studies": ("Studies", "runs/min", studies.rows),
        "prepare": ("Prepare", "files/s", prepare.rows),
        "api": ("Your own code and the Python API", "samples/s", api.rows),
    }
    others = {"tests": _tests, "fast": studies.fast, "commands": commands.show, "scaling": scaling.show}
    if part in others:
        others[part](bench)
        return
    title, unit, rows = races[part]
    table(title, "case", "against the best peer", "target", unit)
    for row in rows(bench):
        row.show()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    known = "; ".join(f"for {device} {', '.join(parts)}" for device, parts in PARTS.items())
    parser.add_argument("parts", nargs="*", help=f"by default all: {known}")
    parser.add_argument("--device", choices=PARTS, default="cpu")
    parser.add_argument("--rehearse", action="store_true", help="run cuda's parts on the CPU, on tiny inputs")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--images", type=Path, help="32×32 images in {train,test}/<class>/; for cuda, CIFAR-100"
    )
    parser.add_argument("--photos", type=Path, help="a folder of native-size JPEGs, for prepare")
    options = parser.parse_args()
    suite = "cuda" if options.rehearse else options.device
    if unknown := set(options.parts) - {*PARTS["cpu"], *PARTS["cuda"]}:
        parser.error(f"unknown part {unknown.pop()}")
    parts = options.parts or [
        part for part in PARTS[suite] if part != "fast" or options.images or options.rehearse
    ]
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    warnings.simplefilter("ignore")
    import torch

    from benchmarks.data import class_folders

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.rounds, suite == "cuda", options.rehearse, photos=options.photos)
        if bench.device == "cuda" and not torch.cuda.is_available():
            parser.error("torch sees no GPU. Use --rehearse to try these parts on the CPU")
        if options.rehearse:
            print("A rehearsal: these figures mean nothing.")
            bench = replace(bench, rounds=1, images=class_folders(bench.scratch / "tiny", 2))
        elif options.images:
            bench = replace(bench, images=options.images.absolute())
        else:
            print("Without --images, no study of images is timed.")
        print(_hardware(bench.device), flush=True)
        for part in parts:
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                _run(part, replace(bench, scratch=Path(scratch)))


if __name__ == "__main__":
    main()
