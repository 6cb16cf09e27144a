"""The script that a researcher would write instead: torchvision, a DataLoader, one run after another.

It trains the same arms with the same models and recipes, and measures what the paper reports: accuracy,
both loss curves and AIR, also of the baseline. It draws no figure and stores no pool.

    python -m benchmarks.plain_study CONFIG STUDY OUT.csv
"""

import os
import sys
from collections.abc import Callable
from typing import Any

import pandas as pd
import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset

from augworth.config.load import load_config
from augworth.store.base import SampleFormat
from benchmarks.data import Mapped

Transform = Callable[[torch.Tensor], torch.Tensor]


def load(source: Any, seed: int) -> list[torch.Tensor]:
    if source.type == "image_folder":
        from torchvision.datasets import ImageFolder
        from torchvision.transforms.v2.functional import pil_to_tensor

        splits = [ImageFolder(source.path / split, pil_to_tensor) for split in ("train", "test")]
        return [t for s in splits for t in (torch.stack([x for x, _ in s]), torch.tensor(s.targets))]
    from sklearn.datasets import make_circles, make_moons
    from sklearn.model_selection import train_test_split

    make = (
        make_moons if source.type == "moons" else lambda *a, **k: make_circles(*a, factor=source.factor, **k)
    )
    x, y = make(source.samples, noise=source.noise, random_state=1)
    x, _, y, _ = train_test_split(x, y, train_size=source.train_size, stratify=y, random_state=seed)
    splits = [(x, y), make(source.test_samples, noise=source.noise, random_state=0)]
    return [t for x, y in splits for t in (torch.tensor(x).float(), torch.tensor(y))]


def transform_of(ops: list[Any]) -> Transform:
    if ops[0].name.endswith("noise"):
        scale, gaussian = torch.tensor(ops[0].scale), ops[0].name == "gaussian_noise"
        return lambda x: x + scale * (torch.randn_like(x) if gaussian else 2 * torch.rand_like(x) - 1)
    from torchvision.transforms import InterpolationMode, v2

    known = {
        "flip": v2.RandomHorizontalFlip(),
        "rotate": v2.RandomRotation(15, InterpolationMode.BILINEAR),
        "color_jitter": v2.ColorJitter(0.4, 0.4, 0.4, 0.1),
        "translate": v2.RandomCrop(32, padding=4),
    }
    return v2.Compose([known[op.name] for op in ops])


class Epoch(Dataset):
    def __init__(
        self,
        x: torch.Tensor,
        y: torch.Tensor,
        variant: Callable[[int], torch.Tensor],
        prob: float,
        append: bool,
    ):
        self.x, self.y, self.variant, self.prob, self.append = x, y, variant, prob, append

    def __len__(self) -> int:
        return len(self.x) * (1 + self.append)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        row = index % len(self.x)
        augmented = index >= len(self.x) if self.append else self.prob and torch.rand(()) < self.prob
        return self.variant(row) if augmented else self.x[row], self.y[row]


def run(
    config: Any,
    study: Any,
    data: list[torch.Tensor],
    seed: int,
    k: int | None,
    own: str,
    transforms: dict[str, Transform],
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

    pool = [each(transforms[own], x) for _ in range(k or 0)]
    append, epoch = bool(k) and study.lrr_originals == "append", 0
    dataset = Epoch(
        x,
        y,
        lambda row: pool[epoch % k][row] if k else transforms[own](x[row]),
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
        probes = [x[:256]] + (
            [] if k == 0 else [pool[epoch % k][:256] if k else each(transforms[own], x[:256])]
        )
        curves.append([cross_entropy(predict(probe), y[:256]).item() for probe in probes])
    result = {"last_losses": curves[-1]}
    for split, samples, labels in (("train", x, y), ("test", x_test, y_test)):
        clean = predict(samples).argmax(1)
        result[f"{split}_acc"] = 100 * (clean == labels).double().mean().item()
        for name in transforms if k == 0 else [own]:
            result[f"air_{split}_{name}"] = (
                (predict(each(transforms[name], samples)).argmax(1) != clean).double().mean().item()
            )
    return result


def main(file: str, name: str, out: str) -> None:
    config = load_config([file])
    study, rows = config.studies[name], []
    torch.backends.cudnn.benchmark = True
    for dataset in study.datasets:
        source = config.datasets[dataset].source
        transforms = {key: transform_of(config.ops(dataset)[key]) for key in study.augmentations}
        images = load(source, 0) if source.type == "image_folder" else None
        if not images:
            # A second thread only slows a model this small.
            torch.set_num_threads(1)
        for seed in range(study.seeds):
            data = images or load(source, seed)
            for own, k in [("none", 0), *((key, k) for key in transforms for k in (*study.k, None))]:
                arm = {
                    "dataset": dataset,
                    "augmentation": own,
                    "regime": "mrr" if k is None else "lrr" if k else "none",
                }
                rows.append(arm | run(config, study, data, seed, k, own, transforms))
    pd.DataFrame(rows).to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
