"""The script that a researcher would write instead: torchvision, a DataLoader, one run after another.

It trains the same arms with the same models and recipes, and measures what the paper reports: accuracy,
both loss curves and AIR, also of the baseline. It draws no figure and stores no pool.

    python -m benchmarks.plain_study CONFIG STUDY OUT.csv
"""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

import pandas as pd
import torch
import torch._dynamo  # The first optimiser would import it, within a run's time.
from torch.nn.functional import cross_entropy, interpolate, one_hot
from torch.utils.data import DataLoader, Dataset

from augworth.config.load import load_config
from augworth.store.base import SampleFormat
from benchmarks.data import Mapped

Transform = Callable[[torch.Tensor], torch.Tensor]


def load(source: Any) -> list[torch.Tensor]:
    """The training samples, their labels, and the same of the test split."""
    if source.type == "image_folder":
        from torchvision.datasets import ImageFolder
        from torchvision.transforms.v2.functional import pil_to_tensor

        splits = [ImageFolder(source.path / split, pil_to_tensor) for split in ("train", "test")]
        return [t for s in splits for t in (torch.stack([x for x, _ in s]), torch.tensor(s.targets))]
    from sklearn.datasets import load_digits, make_circles, make_moons
    from sklearn.model_selection import train_test_split

    if source.type == "digits":
        digits = load_digits()
        x = interpolate(torch.tensor(digits.images[:, None] * 255 / 16), source.size, mode="bilinear")
        x, y = x.round().byte(), torch.tensor(digits.target)
        x, x_test, y, y_test = train_test_split(x, y, test_size=0.5, stratify=y, random_state=0)
        return [x, y, x_test, y_test]
    make = (
        make_moons if source.type == "moons" else lambda *a, **k: make_circles(*a, factor=source.factor, **k)
    )
    sizes = (source.samples, 1), (source.test_samples, 0)
    splits = [make(size, noise=source.noise, random_state=seed) for size, seed in sizes]
    return [t for x, y in splits for t in (torch.tensor(x).float(), torch.tensor(y))]


def subset(data: list[torch.Tensor], size: int | None, seed: int) -> list[torch.Tensor]:
    if size is None:
        return data
    from sklearn.model_selection import train_test_split

    x, _, y, _ = train_test_split(*data[:2], train_size=size, stratify=data[1], random_state=seed)
    return [x, y, *data[2:]]


class Mix:
    """Mixup with a draw for each sample or, without `alpha`, SamplePairing."""

    def __init__(self, alpha: float | None) -> None:
        self.beta = torch.distributions.Beta(alpha, alpha) if alpha else None

    def __call__(
        self, x: torch.Tensor, targets: torch.Tensor, rows: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        own, target = x[rows], targets[rows]
        partners, share = torch.randint(len(x), (len(own),)), torch.full((len(own), 1), 0.5)
        if self.beta:
            share = 0.5 + (self.beta.sample(share.shape) - 0.5).abs()
            target = share * target + (1 - share) * targets[partners]
        share = share[..., None, None]
        return (share * own + (1 - share) * x[partners]).round().byte(), target


def transform_of(ops: list[Any], side: int = 32) -> Any:
    """A `Transform`, or a `Mix`."""
    if ops[0].name.endswith("noise"):
        scale, gaussian = torch.tensor(ops[0].scale), ops[0].name == "gaussian_noise"
        return lambda x: x + scale * (torch.randn_like(x) if gaussian else 2 * torch.rand_like(x) - 1)
    if ops[0].name in ("mixup", "sample_pairing"):
        return Mix(getattr(ops[0], "alpha", None))
    from torchvision.transforms import InterpolationMode, v2

    known = {
        "flip": lambda op: v2.RandomHorizontalFlip(),
        "rotate": lambda op: v2.RandomRotation(op.degrees, InterpolationMode.BILINEAR),
        "color_jitter": lambda op: v2.ColorJitter(0.4, 0.4, 0.4, 0.1),
        "translate": lambda op: v2.RandomCrop(side, padding=op.pixels or side // 8),
    }
    return v2.Compose([known[op.name](op) for op in ops])


class Epoch(Dataset):
    def __init__(
        self,
        x: torch.Tensor,
        y: torch.Tensor,
        variant: Callable[[int], Any],
        prob: float,
        append: bool,
    ):
        self.x, self.y, self.variant, self.prob, self.append = x, y, variant, prob, append

    def __len__(self) -> int:
        return len(self.x) * (1 + self.append)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        row = index % len(self.x)
        augmented = index >= len(self.x) if self.append else self.prob and torch.rand(()) < self.prob
        sample = self.variant(row) if augmented else self.x[row]
        # A variant may bring its own target.
        return sample if isinstance(sample, tuple) else (sample, self.y[row])


def run(
    config: Any,
    study: Any,
    data: list[torch.Tensor],
    seed: int,
    k: int | None,
    own: str,
    transforms: dict[str, Any],
) -> dict:
    """`k` is 0 for the baseline and None for MRR."""
    torch.manual_seed(seed)
    x, y, x_test, y_test = data
    recipe, gpu, image = config.recipe(study, study.models[0]), config.device == "cuda", x.ndim == 4
    shape = (*x.shape[2:], x.shape[1]) if image else (2,)
    form = SampleFormat(kind="image" if image else "points", shape=shape, view=shape)
    model = config.models[study.models[0]].source.build(form, int(y.max()) + 1).module.to(config.device)
    axes = (0, 2, 3) if image else (0,)
    mean, std = (
        moment(x.float(), axes, keepdim=True).to(config.device) for moment in (torch.mean, torch.std)
    )

    def forward(batch: torch.Tensor) -> torch.Tensor:
        with torch.autocast(config.device, torch.bfloat16, gpu):
            return model((batch.to(config.device, non_blocking=True) - mean) / std).float()

    @torch.no_grad()
    def predict(samples: torch.Tensor) -> torch.Tensor:
        model.eval()
        return torch.cat([forward(batch) for batch in samples.split(256)]).cpu()

    # Workers only pay where a GPU leaves the cores free; a pool changes each epoch, so they cannot persist then.
    workers = min(os.cpu_count() or 1, 16) if gpu else 0

    def each(transform: Transform, samples: torch.Tensor) -> torch.Tensor:
        if not image:
            return transform(samples)
        if workers and len(samples) > recipe.batch_size:
            return torch.cat(
                list(DataLoader(Mapped(samples, transform), recipe.batch_size, num_workers=workers))
            )
        return torch.stack([transform(sample) for sample in samples])

    def variants(
        name: str, samples: torch.Tensor, targets: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if isinstance(transforms[name], Mix):
            return transforms[name](samples, targets, slice(None))
        return each(transforms[name], samples), targets

    def variant(row: int) -> Any:
        if k:
            return pool[epoch % k][0][row], pool[epoch % k][1][row]
        return (
            tuple(one[0] for one in transforms[own](x, targets, [row])) if mixes else transforms[own](x[row])
        )

    mixes = isinstance(transforms.get(own), Mix)
    targets = one_hot(y).float() if mixes else y
    pool = [variants(own, x, targets) for _ in range(k or 0)]
    append, epoch = bool(k) and study.lrr_originals == "append", 0
    dataset = Epoch(
        x,
        targets,
        variant,
        0 if k == 0 else study.augment_prob,
        append,
    )
    loader = DataLoader(
        dataset,
        recipe.batch_size,
        shuffle=True,
        num_workers=workers,
        pin_memory=gpu,
        persistent_workers=gpu and not k,
    )
    kind = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[recipe.optimizer]
    optimizer, steps = (
        kind(model.parameters(), recipe.lr, weight_decay=recipe.decay),
        recipe.epochs * len(loader),
    )
    schedule = (
        torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps) if recipe.schedule == "cosine" else None
    )
    curves = []
    for epoch in range(recipe.epochs):
        model.train()
        for batch, labels in loader:
            optimizer.zero_grad()
            cross_entropy(forward(batch), labels.to(config.device)).backward()
            optimizer.step()
            if schedule:
                schedule.step()
        probes = [(x, y)]
        if k != 0:
            probes.append(pool[epoch % k] if k else variants(own, x[:256], targets[:256]))
        curves.append([cross_entropy(predict(probe[:256]), wanted[:256]).item() for probe, wanted in probes])
    result = {"last_losses": curves[-1]}
    for split, samples, labels in (("train", x, y), ("test", x_test, y_test)):
        clean = predict(samples).argmax(1)
        result[f"{split}_acc"] = 100 * (clean == labels).double().mean().item()
        for name in transforms if k == 0 else [own]:
            result[f"air_{split}_{name}"] = (
                (predict(variants(name, samples, one_hot(labels))[0]).argmax(1) != clean)
                .double()
                .mean()
                .item()
            )
    return result


def main(file: str, name: str, out: str) -> None:
    config = load_config([file])
    study, rows = config.studies[name], []
    torch.backends.cudnn.benchmark = True
    for dataset in study.datasets:
        source = config.datasets[dataset].source
        loaded = load(source)
        side = loaded[0].shape[-1]
        transforms = {key: transform_of(config.ops(dataset)[key], side) for key in study.augmentations}
        if loaded[0].ndim == 2:
            # A second thread only slows a model this small.
            torch.set_num_threads(1)
        for seed in range(study.seeds):
            data = subset(loaded, source.train_size, seed)
            for own, k in [("none", 0), *((key, k) for key in transforms for k in (*study.k, None))]:
                arm = {
                    "dataset": dataset,
                    "augmentation": own,
                    "regime": "mrr" if k is None else "lrr" if k else "none",
                }
                start = time.perf_counter()
                result = run(config, study, data, seed, k, own, transforms)
                rows.append(arm | result | {"seconds": time.perf_counter() - start})
    pd.DataFrame(rows).to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
