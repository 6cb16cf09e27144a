"""A study of a frozen backbone through `snakemake`, beside a script that runs the backbone at every step."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from joblib import cpu_count
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

from augworth.config.load import load_config
from benchmarks.bench import Bench
from benchmarks.data import jpegs
from benchmarks.plain_study import Epoch, transform_of
from benchmarks.scaling import peak_mb
from benchmarks.studies import project, timed
from benchmarks.timing import OURS, Row, line, table

MODEL, SIZE, TRAIN, TEST = "resnet18.a1_in1k", 160, 500, 200
K, EPOCHS, SEEDS = [1, 4, 16], 32, 2
TIMED_EPOCHS = 2
"""Of each of the script's runs, for one seed. All its epochs and seeds take the same steps."""

# It has a ResNet-18's 512 features at a hundredth of its time, which is what lets 5,000 photographs be run.
LIGHT_BACKBONE = """
from torch import nn

def make(num_classes):
    pool = [nn.ReLU(), nn.AdaptiveAvgPool2d(4), nn.Flatten()]
    return nn.Sequential(nn.Conv2d(3, 32, 8, 8), *pool, nn.Linear(512, num_classes))
"""


def photographs(bench: Bench, folder: Path, train: int, test: int) -> Path:
    """A dataset of links, spread evenly over `--photos`, whose folders name the classes."""
    files = jpegs(
        bench.photos or sys.exit("This part needs photographs in class folders. Pass them as --photos.")
    )
    count = train + test
    for number in range(count):
        file = files[number * len(files) // count]
        place = folder / ("test" if number * test % count < test else "train") / file.parent.name
        place.mkdir(parents=True, exist_ok=True)
        (place / f"{number}{file.suffix}").symlink_to(file)
    return folder


def _config(data: Path, size: int, model: dict[str, Any], **study: Any) -> dict[str, Any]:
    names = {"datasets": ["photos"], "models": ["probe"], "augmentations": ["classic"], "mrr": False}
    return {
        "run": ["frozen"],
        "device": "cpu",
        "datasets": {"photos": {"type": "image_folder", "path": str(data), "size": size}},
        "models": {"probe": model | {"frozen": True}},
        "studies": {"frozen": names | study},
    }


def _script_seconds(data: Path) -> float:
    """It measures only the test accuracy, and its imports are not counted."""
    # Imported here, as the part on forecasts must find them not yet loaded.
    import timm
    from torchvision.datasets import ImageFolder
    from torchvision.transforms import v2

    torch.set_num_threads(cpu_count())
    start = time.perf_counter()
    backbone = timm.create_model(MODEL, pretrained=True, num_classes=0).eval()
    backbone.to(memory_format=torch.channels_last)
    about = backbone.pretrained_cfg
    normalise = v2.Normalize([255 * mean for mean in about["mean"]], [255 * std for std in about["std"]])
    decode = v2.Compose([v2.Resize(SIZE), v2.CenterCrop(SIZE), v2.PILToTensor()])
    train, test = (ImageFolder(data / split, decode) for split in ("train", "test"))
    x, x_test = (torch.stack([image for image, _ in split]) for split in (train, test))
    y, transform = torch.tensor(train.targets), transform_of(load_config([]).augmentations["classic"])

    @torch.no_grad()
    def embed(batch: torch.Tensor) -> torch.Tensor:
        return backbone(normalise(batch.float()).contiguous(memory_format=torch.channels_last))

    seeding = time.perf_counter()
    pool, training = [torch.stack([transform(image) for image in x]) for _ in range(max(K))], 0.0
    for k in (0, *K):
        head = torch.nn.Linear(backbone.num_features, len(train.classes))
        optimizer = torch.optim.AdamW(head.parameters(), 0.003)
        training -= time.perf_counter()
        for epoch in range(TIMED_EPOCHS):
            variants = pool[epoch % max(k, 1)]
            for batch, labels in DataLoader(Epoch(x, y, variants.__getitem__, k and 0.5, False), 64, True):
                optimizer.zero_grad()
                cross_entropy(head(embed(batch)), labels).backward()
                optimizer.step()
        training += time.perf_counter()
        torch.cat([head(embed(batch)) for batch in x_test.split(64)]).argmax(1)
    one_seed = time.perf_counter() - seeding + training * (EPOCHS / TIMED_EPOCHS - 1)
    return seeding - start + SEEDS * one_seed


def rows(bench: Bench) -> Iterator[Row]:
    data = photographs(bench, bench.scratch / "data", TRAIN, TEST)
    # First, so that it also downloads the weights.
    theirs = _script_seconds(data)
    model = {"path": f"timm/{MODEL}", "pretrained": True}
    config = _config(data, SIZE, model, k=K, seeds=SEEDS, train={"epochs": EPOCHS})
    folder = project(bench.scratch / "study", config)
    ours = timed(folder, "snakemake", "--cores", "all")
    runs = pd.read_csv(folder / "results" / "studies" / "frozen" / "runs.csv")
    yield Row(
        f"a frozen ResNet-18 on {TRAIN} photographs at {SIZE}×{SIZE}: k = 1, 4, 16, {EPOCHS} epochs, {SEEDS} seeds",
        6,
        {OURS: [60 * len(runs) / ours], "the script": [60 * len(runs) / theirs]},
        note=f"; {ours:.0f} s, mean accuracy {runs.test_acc.mean():.1f}%. The script's {theirs:.0f} s are "
        f"scaled up from {TIMED_EPOCHS} epochs of each run of one seed",
    )


def memory(bench: Bench) -> None:
    table("Peak memory of a frozen study at 224×224, in MB", "photographs", "training")
    for count in (TRAIN, 10 * TRAIN):
        data = photographs(bench, bench.scratch / f"data{count}", count, count // 10)
        config = _config(data, 224, {"path": "light.make"}, k=[4], seeds=1, train={"epochs": 4})
        folder = project(bench.scratch / f"memory{count}", config)
        (folder / "light.py").write_text(LIGHT_BACKBONE)
        timed(folder, "augworth", "pool")
        line(f"{count:,}", f"{peak_mb(folder, 'train', '--cores', '1'):,.0f}")
