import numpy as np
import pytest


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def images():
    """40 colour images of 8×12, bright on the left in class 0 and on the right in class 1."""
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    x = rng.integers(0, 120, (40, 8, 12, 3), np.uint8)
    x[y == 0, :, :6] += 130
    x[y == 1, :, 6:] += 130
    return x, y
