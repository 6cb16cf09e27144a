"""augworth beside its peers, as Markdown tables. See docs/performance.md."""

import argparse
import contextlib
import importlib.metadata
import io
import os
import platform
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.timing import OURS, Row, heading

PARTS = ("render", "pools", "epochs", "studies", "prepare", "scaling")
LIBRARIES = (
    "augworth",
    "torch",
    "torchvision",
    "kornia",
    "albumentations",
    "nvidia-dali-cuda130",
    "ffcv",
    "litdata",
    "numba",
)


def _hardware(device: str) -> str:
    import torch

    models = [
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")
    ]
    processor = f"{len(models)} cores of {models[0].partition(': ')[2] if models else platform.machine()}"
    gpu = f" and {torch.cuda.get_device_name()}" if device == "cuda" else ""
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in LIBRARIES)
    vectors = torch.backends.cpu.get_cpu_capability()
    return f"{processor} ({vectors}){gpu}; Python {platform.python_version()}, {versions}."


def _prepare(photos: Path | None, rounds: int) -> Iterator[Row]:
    from benchmarks import prepare

    keys = {"workers": os.cpu_count() or 1, "repeats": rounds}
    # The files repeat, which prepare would report as duplicates on every round.
    with contextlib.redirect_stderr(io.StringIO()):
        done = {"log-mel features": prepare.compare_log_mels(**keys)}
        done |= {"native-size JPEGs to 256×256": prepare.compare_jpegs(photos, **keys)} if photos else {}
    for what, result in done.items():
        rates = {OURS: result.ours.wall, "DataLoader": result.peer.wall}
        yield Row(
            what, 1, {name: [result.samples / seconds for seconds in wall] for name, wall in rates.items()}
        )


def _show(title: str, unit: str, rows: Iterable[Row]) -> None:
    heading(title, unit)
    for row in rows:
        row.show()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--images", type=Path, help="32×32 images in {train,test}/<class>/, for the image study"
    )
    parser.add_argument("--photos", type=Path, help="a folder of native-size JPEGs, for prepare")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}")
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    warnings.simplefilter("ignore")
    from benchmarks import epochs, pools, render, scaling, studies

    device, rounds = options.device, options.rounds
    print(_hardware(device))
    for part in options.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            match part:
                case "render":
                    _show("Rendering", "samples/s", render.rows(scratch, device, rounds))
                case "pools":
                    _show("Pools", "samples/s", pools.rows(scratch, rounds))
                case "epochs":
                    _show("Epochs", "samples/s", epochs.rows(scratch, device, rounds))
                case "studies":
                    _show("Studies", "runs/min", studies.rows(scratch, device, rounds, options.images))
                case "prepare":
                    _show("Prepare", "files/s", _prepare(options.photos, rounds))
                case "scaling":
                    scaling.show(scratch)


if __name__ == "__main__":
    main()
