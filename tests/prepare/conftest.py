import itertools

import pytest

from augworth.prepare.build import prepare
from augworth.store.base import BaseStore
from tests.prepare.stores import dataset


@pytest.fixture
def survey(tmp_path):
    return lambda keys: dataset(keys).survey(tmp_path / "cache")


@pytest.fixture
def build(tmp_path, survey):
    """Prepare into a new folder or into `path`, and hold the survey to what it promised."""
    numbers = itertools.count()

    def run(keys, path=None, workers=2, progress=None):
        path, promised = path or tmp_path / f"store-{next(numbers)}", survey(keys)
        prepare(dataset(keys), promised.spec, path, workers=workers, progress=progress)
        store = BaseStore(path)
        facts = store.attributes.facts
        assert (store.attributes.form, len(facts.classes)) == (promised.form, promised.classes)
        assert facts.sizes == promised.sizes or facts.skipped
        return store

    return run
