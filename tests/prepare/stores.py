"""Building a base store from a dataset's keys, and reading all of it back."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from augworth.prepare.sources import dataset_types
from augworth.store.base import BaseStore


class Split(NamedTuple):
    x: np.ndarray
    classes: list[str]
    sources: list[str]

    def by_source(self) -> dict[str, str]:
        return dict(zip(self.sources, self.classes, strict=True))


def dataset(keys: dict):
    return dataset_types()[keys["type"]].model_validate(keys)


def read(store: BaseStore, split: str) -> Split:
    x = np.concatenate([store.block(split, number) for number, *_ in store.arrays(split)[0].indices()])
    names = store.attributes.facts.classes
    return Split(x, [names[label] for label in store.labels(split)], store.sources(split).tolist())


def chunks(path: Path) -> dict[str, bytes]:
    return {f"{file.parent.name}/{file.name}": file.read_bytes() for file in path.glob("*_*/c.*")}
