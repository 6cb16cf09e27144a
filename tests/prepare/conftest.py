import itertools
from typing import NamedTuple

import pytest

from augworth.prepare.build import prepare_stores
from augworth.prepare.held_out import describe_held_out
from augworth.prepare.workspace import Workspace
from augworth.store.base import BaseStore
from augworth.store.held_out import HeldOut, read_held_out
from tests.prepare.stores import dataset


class Fold(NamedTuple):
    store: BaseStore
    held_out: HeldOut

    def sources(self, split="test"):
        return self.store.sources(split).tolist()


@pytest.fixture
def build_all(tmp_path):
    """Prepare every store of a dataset, each with its held-out file."""
    numbers, cache = itertools.count(), tmp_path / "cache"

    def run(keys):
        specs = {tmp_path / f"fold-{next(numbers)}": info.spec for info in dataset(keys).describe(cache)}
        prepare_stores(dataset(keys), specs, cache=cache, workers=2)
        for path, spec in specs.items():
            describe_held_out(dataset(keys), spec, path, path.with_suffix(".npz"), cache=cache)
        return [Fold(BaseStore(path), read_held_out(path.with_suffix(".npz"))) for path in specs]

    return run


@pytest.fixture
def survey(tmp_path):
    """The description of a dataset's only store, or of its first fold."""
    return lambda keys: dataset(keys).describe(tmp_path / "cache")[0]


@pytest.fixture
def build(tmp_path, survey):
    """Prepare into a new folder or into `path`, and hold the survey to what it promised."""
    numbers, cache = itertools.count(), tmp_path / "cache"

    def has_copies(keys):
        return dataset(keys).copies(dataset(keys).listing(), Workspace(cache, 1))

    def run(keys, path=None, workers=2, progress=None):
        path, promised = path or tmp_path / f"store-{next(numbers)}", survey(keys)
        prepare_stores(dataset(keys), {path: promised.spec}, cache=cache, workers=workers, progress=progress)
        store = BaseStore(path)
        facts = store.attributes.facts
        assert (store.attributes.form, len(facts.classes)) == (promised.form, promised.classes)
        assert sum(facts.sizes.values()) + len(facts.skipped) == sum(promised.sizes.values())
        # Only copies, which are looked for later, make a fold differ from its plan.
        if not facts.skipped and (promised.fold is None or not has_copies(keys)):
            assert facts.sizes == promised.sizes
        return store

    return run
