"""What must hold on a GPU before its timings mean anything: the tests, and DALI's pixels."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from augworth.draw.augmentation import Augmentation
from augworth.draw.op import Op
from augworth.draw.ops import op_types, parse_op
from augworth.draw.ops.waveform import WaveformOp
from augworth.draw.samples import Samples
from augworth.errors import AugworthError
from augworth.render.renderer import Renderer
from augworth.store.base import BaseStore
from benchmarks.bench import Bench
from benchmarks.data import CLASSIC, base_store, crops
from benchmarks.timing import line, table

SPECTROGRAM = (256, 431, 1)
SHAPES = [(32, 32, 3), (224, 224, 3), (28, 28, 1), SPECTROGRAM]


def _gpu_tests(which: str) -> None:
    options = ["-v", "-n0", "-m", "gpu", "-k", which, "--continue-on-collection-errors"]
    sys.exit(
        subprocess.run([sys.executable, "-m", "pytest", *options], cwd=Path(__file__).parents[1]).returncode
    )


def tests(bench: Bench) -> None:
    _gpu_tests("not compiles")


def compile_tests(bench: Bench) -> None:
    _gpu_tests("compiles")


def agreement(bench: Bench) -> None:
    """Every op on photographs, through DALI and the CPU renderer. It fails where a job's own check would."""
    table("DALI against the CPU renderer", "case", "largest difference", "mean difference", "a job's check")
    refused = False
    with Renderer("dali", gpu=bench.device == "cuda") as dali, Renderer("cpu") as cpu:
        for shape in SHAPES:
            x = crops(4 if bench.rehearsal else 256, shape)
            base = base_store(
                bench.scratch / str(shape), x / np.float32(64) - 2 if shape == SPECTROGRAM else x
            )
            for name, ops in _augmentations(base).items():
                case = f"{name}, {'×'.join(map(str, shape))}"
                try:
                    difference = np.abs(_variants(dali, base, ops) - _variants(cpu, base, ops))
                except AugworthError as error:
                    refused = True
                    line(case, "–", "–", str(error))
                else:
                    line(case, f"{difference.max():.3g}", f"{difference.mean():.2g}", "passed")
    sys.exit(refused)


def _augmentations(base: BaseStore) -> dict[str, list[Op]]:
    kind = base.attributes.form.kind
    built_in = (
        name
        for name, op in op_types().items()
        if kind in op.kinds
        and name not in ("call", "from_files", "one_of")
        and not issubclass(op, WaveformOp)
    )
    chains = {name: [name] for name in built_in} | ({"classic": CLASSIC} if kind == "image" else {})
    return {name: list(map(parse_op, chain)) for name, chain in chains.items()}


def _variants(renderer: Renderer, base: BaseStore, ops: list[Op]) -> np.ndarray:
    samples = Samples(base, "train", renderer.block_cache)
    rows = np.arange(len(samples))
    variants = renderer.variants(Augmentation(ops, samples, samples.form.view, 0), np.zeros_like(rows), rows)
    return renderer.block_cache.to_host(variants.x).astype(np.float32)
