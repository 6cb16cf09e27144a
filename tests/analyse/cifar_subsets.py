"""Trains on many small subsets of CIFAR-100, and saves which held-out and fresh images each run got right.

python -m tests.analyse.cifar_subsets CIFAR100_FOLDER OUT_FOLDER TASK...

The folder holds `<split>/<class>/` images. A task is a number, which picks a few classes.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

# Classes, and images a class. Tasks take these in turn.
SHAPES = (2, 50), (4, 50), (6, 25), (10, 30)
SUBSETS = 12
FOLDS = 5
# Four passes, and one more run so that the first fold also serves as a single split with five seeds.
SEEDS = 21
SIDE, EPOCHS, BATCH = 16, 16, 32


def flip_and_shift(x, generator):
    mirrored = torch.rand(len(x), 1, 1, 1, generator=generator) < 0.5
    padded = nn.functional.pad(torch.where(mirrored, x.flip(3), x), (1, 1, 1, 1), mode="replicate")
    top, left = torch.randint(3, (2, len(x)), generator=generator)
    return padded.unfold(2, SIDE, 1).unfold(3, SIDE, 1)[torch.arange(len(x)), :, top, left]


def quarter_turns(x, generator):
    turns = torch.randint(4, (len(x),), generator=generator)
    return torch.stack([x.rot90(count, (2, 3)) for count in range(4)])[turns, torch.arange(len(x))]


ARMS = {"none": lambda x, generator: x, "flip_and_shift": flip_and_shift, "quarter_turns": quarter_turns}


def train(x, y, classes, augment, seed):
    torch.manual_seed(seed)
    model = nn.Sequential(
        *(nn.Conv2d(3, 12, 4, 2, 1), nn.BatchNorm2d(12), nn.ReLU()),
        *(nn.Conv2d(12, 24, 3, 2, 1), nn.BatchNorm2d(24), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(24 * 16, classes)),
    )
    batches = -(-len(x) // BATCH)
    optimizer = torch.optim.AdamW(model.parameters(), 0.003, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS * batches)
    draws = torch.Generator().manual_seed(seed + 1)
    for _ in range(EPOCHS):
        variants = augment(x, draws).contiguous(memory_format=torch.channels_last)
        for rows in torch.randperm(len(x)).tensor_split(batches):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(variants[rows]), y[rows]).backward()
            optimizer.step()
            schedule.step()
    return model.eval()


def read_classes(root, names, rng):
    """All 600 images of each class, shuffled, as (class, image, channel, height, width)."""
    files = [rng.permutation(sorted(root.glob(f"*/{name}/*"))) for name in names]
    pixels = np.array([[np.asarray(Image.open(file).reduce(2)) for file in each] for each in files])
    return torch.tensor(pixels).permute(0, 1, 4, 2, 3) / 64 - 2


def run_task(root, out, task):
    rng = np.random.default_rng(task)
    classes, per_class = SHAPES[task % len(SHAPES)]
    names = rng.choice(sorted(path.name for path in (root / "train").iterdir()), classes, replace=False)
    images = read_classes(root, names, rng)
    x = images.flatten(0, 1).contiguous(memory_format=torch.channels_last)
    label, position = np.divmod(np.arange(len(x)), images.shape[1])
    y, fold = torch.tensor(label), position % FOLDS
    for subset in range(SUBSETS):
        path = out / f"{task}-{subset}.npz"
        if path.exists():
            continue
        inside = position // per_class == subset
        hits = np.empty((len(ARMS), SEEDS, inside.sum() // FOLDS), bool)
        fresh = np.empty((len(ARMS), SEEDS))
        for seed in range(SEEDS):
            held_out = inside & (fold == seed % FOLDS)
            rows, drawn = inside & ~held_out, int(np.random.default_rng([task, subset, seed]).integers(2**31))
            for arm, augment in enumerate(ARMS.values()):
                model = train(x[rows], y[rows], classes, augment, drawn)
                with torch.no_grad():
                    right = torch.cat([model(part).argmax(1) for part in x.split(256)]).numpy() == label
                hits[arm, seed], fresh[arm, seed] = right[held_out], 100 * right[~inside].mean()
        np.savez(path, hits=hits, fresh=fresh, label=label[held_out])


if __name__ == "__main__":
    torch.set_num_threads(1)
    root, out = map(Path, sys.argv[1:3])
    out.mkdir(parents=True, exist_ok=True)
    for task in sys.argv[3:]:
        run_task(root, out, int(task))
