"""What `augworth plan` forecasts for each kind of study, beside what `snakemake` then takes."""

import itertools
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from PIL import Image, ImageOps
from rich.filesize import decimal

from augworth.cli.forecast import Forecast
from augworth.config.load import load_config
from augworth.plan.plan import Plan
from benchmarks.bench import Bench
from benchmarks.frozen import MODEL, photographs
from benchmarks.studies import project, timed
from benchmarks.timing import line, table, verdict

TIME_TOLERANCE, DISK_TOLERANCE = 0.3, 0.1
TRAIN, TEST = 200, 100
SLOW_TRANSFORM = """
import time
import numpy as np

def transform(image):
    time.sleep(0.02)
    return np.roll(image, np.random.randint(-4, 5, 2), (0, 1))
"""

Keys = dict[str, Any]


def _study(dataset: Keys, ops: list[Any], model: Keys | None = None, **keys: Any) -> Keys:
    study = {"datasets": ["x"], "models": ["m"], "augmentations": ["a"], "seeds": 2, "train": {"epochs": 16}}
    if "choose" in keys:
        del study["augmentations"]
    return {
        "run": ["x"],
        "device": "cpu",
        "datasets": {"x": dataset},
        "augmentations": {"a": ops} if ops else {},
        "models": {"m": model or {"type": "small_cnn"}},
        "studies": {"x": study | keys},
    }


def _photos(bench: Bench, folder: Path, size: int = 32) -> Keys:
    return {
        "type": "image_folder",
        "path": str(photographs(bench, folder / "data", TRAIN, TEST)),
        "size": size,
    }


def _frozen(bench: Bench, folder: Path) -> Keys:
    model = {"path": f"timm/{MODEL}", "pretrained": True, "frozen": True}
    return _study(_photos(bench, folder, 96), ["flip", "rotate"], model, k=[1, 8], mrr=False)


def _slow_transform(bench: Bench, folder: Path) -> Keys:
    (folder / "slow.py").write_text(SLOW_TRANSFORM)
    return _study(_photos(bench, folder), [{"call": {"path": "slow.transform"}}], k=[1, 2], mrr=False)


def _from_files(bench: Bench, folder: Path) -> Keys:
    dataset = _photos(bench, folder)
    (made := folder / "made").mkdir()
    for file in (folder / "data").glob("*/*/*"):
        with Image.open(file) as image:
            for number, edit in enumerate([ImageOps.mirror, ImageOps.autocontrast, ImageOps.equalize]):
                edit(image.convert("RGB")).save(made / f"{file.stem}_v{number}.jpg")
    return _study(dataset, [{"from_files": {"path": "made", "match": "{stem}_v*"}}], k=[1, 2])


def _waveform(bench: Bench, folder: Path) -> Keys:
    rate, random = 16_000, np.random.default_rng(0)
    for number, split in enumerate(["train"] * TRAIN + ["test"] * TEST):
        tone = np.sin(np.arange(rate) * random.uniform(0.05, 0.1) * (1 + number % 3))
        (place := folder / "data" / split / str(number % 3)).mkdir(parents=True, exist_ok=True)
        soundfile.write(place / f"{number}.wav", 0.3 * tone + random.normal(0, 0.1, rate), rate)
    dataset = {
        "type": "audio_folder",
        "path": "data",
        "sample_rate": rate,
        "n_fft": 512,
        "hop": 256,
        "mels": 32,
    }
    return _study(dataset, ["pitch_shift", "gain"], k=[2])


def _sweep(bench: Bench, folder: Path) -> Keys:
    return _study(_photos(bench, folder), [{"rotate": {"degrees": {"sweep": [5, 15, 30, 60]}}}], k=[2])


def _choose(bench: Bench, folder: Path) -> Keys:
    return _study(_photos(bench, folder), [], choose={"runs": 22}, seeds=3)


KINDS: dict[str, Callable[[Bench, Path], Keys]] = {
    "a frozen ResNet-18": _frozen,
    "a transform that takes 20 ms": _slow_transform,
    "`from_files`": _from_files,
    "waveform ops": _waveform,
    "a sweep": _sweep,
    "`choose`": _choose,
}


def disk_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def _against(forecast: float, outcome: float, tolerance: float) -> str:
    error = forecast / outcome - 1
    return f"{error:+.0%} {verdict(abs(error) <= tolerance)}"


def show(bench: Bench) -> None:
    columns = itertools.product(("time", "disk"), ("forecast", "taken", "error"))
    table("Forecasts", "study", *(f"{what}, {column}" for what, column in columns))
    for title, make in KINDS.items():
        (folder := bench.scratch / make.__name__).mkdir()
        project(folder, make(bench, folder))
        with chdir(folder):
            forecast = Forecast(Plan(load_config([])), timed=True).total
        seconds, nbytes = timed(folder, "snakemake", "--cores", "all"), disk_bytes(folder / "results")
        line(
            title,
            *(f"{each:.0f} s" for each in (forecast.seconds, seconds)),
            _against(forecast.seconds, seconds, TIME_TOLERANCE),
            *(decimal(round(each)) for each in (forecast.bytes, nbytes)),
            _against(forecast.bytes, nbytes, DISK_TOLERANCE),
        )
