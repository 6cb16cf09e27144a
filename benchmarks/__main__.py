"""augworth beside its peers, as Markdown tables. See docs/performance.md."""

import argparse
import os
import pkgutil
import platform
import shutil
import sys
import tempfile
import warnings
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.isolation import run_parts
from benchmarks.timing import table


class Part(NamedTuple):
    """A function in this package that prints its figures or, with `title`, yields the rows of a race."""

    function: str
    title: str = ""
    unit: str = "samples/s"


PARTS = {
    "tests": Part("checks.tests"),
    "agreement": Part("checks.agreement"),
    "render": Part("render.rows", "Rendering"),
    "pools": Part("pools.rows", "Pools"),
    "epochs": Part("epochs.rows", "Epochs"),
    "compile": Part("epochs.compiled_rows", "Compiled epochs"),
    "compile_tests": Part("checks.compile_tests"),
    "baseline": Part("studies.fast_baseline"),
    "fast": Part("studies.fast_study"),
    "studies": Part("studies.rows", "Studies", "runs/min"),
    "verdicts": Part("studies.verdict_rows", "To the verdicts, with `seeds: auto`", "studies/h"),
    "release": Part("release.show"),
    "frozen": Part("frozen.rows", "Frozen backbones", "runs/min"),
    "frozen_memory": Part("frozen.memory"),
    "waveforms": Part("waveforms.rows", "Waveform ops, with their features"),
    "waveform_memory": Part("waveforms.show_memory"),
    "prepare": Part("prepare.rows", "Prepare", "files/s"),
    "api": Part("api.rows", "Your own code and the Python API"),
    "call_memory": Part("api.show_memory"),
    "commands": Part("commands.show"),
    "planning": Part("planning.show"),
    "scaling": Part("scaling.show"),
    "tables": Part("tables.show"),
    "forecasts": Part("forecasts.show"),
}
SUITES = {
    "cpu": (
        "render",
        "pools",
        "epochs",
        "compile",
        "studies",
        "verdicts",
        "release",
        "frozen",
        "frozen_memory",
        "waveforms",
        "waveform_memory",
        "prepare",
        "api",
        "call_memory",
        "commands",
        "planning",
        "scaling",
        "tables",
        "forecasts",
    ),
    "cuda": (
        "tests",
        "agreement",
        "baseline",
        "epochs",
        "render",
        "studies",
        "fast",
        "compile",
        "compile_tests",
    ),
}
GPU_MINUTES = 8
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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    known = "; ".join(f"for {device} {', '.join(parts)}" for device, parts in SUITES.items())
    parser.add_argument("parts", nargs="*", help=f"by default all: {known}")
    parser.add_argument("--device", choices=SUITES, default="cpu")
    parser.add_argument("--rehearse", action="store_true", help="run cuda's parts on the CPU, on tiny inputs")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--minutes", type=float, help=f"stop a part after this long; for cuda {GPU_MINUTES}")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks"), help="gets <part>.md")
    parser.add_argument(
        "--images", type=Path, help="32×32 images in {train,test}/<class>/; for cuda, CIFAR-100"
    )
    parser.add_argument("--photos", type=Path, help="a folder of native-size JPEGs, for prepare")
    # How a part's own process is started: the part, and its scratch folder.
    parser.add_argument("--within", nargs=2, help=argparse.SUPPRESS)
    return parser


def _run_part(name: str, scratch: Path, options: argparse.Namespace) -> None:
    from benchmarks.data import class_folders

    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    warnings.simplefilter("ignore")
    scratch.mkdir()
    if options.rehearse:
        bench = Bench(scratch, 1, gpu=True, rehearsal=True, images=class_folders(scratch / "tiny", 2))
    else:
        images = options.images and options.images.absolute()
        bench = Bench(scratch, options.rounds, options.device == "cuda", images=images, photos=options.photos)
    part = PARTS[name]
    work = pkgutil.resolve_name(f"benchmarks.{part.function}")
    if part.title:
        table(part.title, "case", "against the best peer", "target", part.unit)
        for row in work(bench):
            row.show()
    else:
        work(bench)
    shutil.rmtree(scratch)


def main() -> None:
    parser = _parser()
    options = parser.parse_intermixed_args()
    if options.within:
        _run_part(options.within[0], Path(options.within[1]), options)
        return
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}")
    import torch

    suite = "cuda" if options.rehearse else options.device
    device = "cpu" if options.rehearse else options.device
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no GPU. Use --rehearse to try these parts on the CPU")
    heading = _hardware(device)
    if options.rehearse:
        heading += "\nA rehearsal: these figures mean nothing."
    elif not options.images:
        heading += "\nWithout --images, no study of images is timed."
    print(heading, flush=True)
    minutes = options.minutes or (GPU_MINUTES if suite == "cuda" else None)
    with tempfile.TemporaryDirectory() as scratch:
        commands = {
            part: [sys.executable, "-m", "benchmarks", "--within", part, f"{scratch}/{part}", *sys.argv[1:]]
            for part in options.parts or SUITES[suite]
        }
        sys.exit(not run_parts(commands, options.out, minutes, heading))


if __name__ == "__main__":
    main()
