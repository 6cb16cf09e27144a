import functools
import importlib
import os
import sys
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Albumentations would otherwise ask the network for its newest version on import.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def require():
    """Skip without something optional, except in CI, where everything must run."""

    def check(present, reason):
        if not present:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
        return present

    return check


@pytest.fixture(scope="session")
def shared_data(require, tmp_path_factory):
    @functools.cache
    def unpack(name):
        archive = SHARED / "data" / f"{name}.tar.gz"
        require(archive.exists(), f"needs ../shared/data/{archive.name}")
        folder = tmp_path_factory.mktemp("shared")
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
        return folder / name

    return unpack


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def bases(tmp_path_factory):
    """Read-only base stores, made once for each set of `make_base` arguments."""
    from tests.stores import make_base

    return functools.cache(lambda **options: make_base(tmp_path_factory.mktemp("base") / "store", **options))


@pytest.fixture(scope="session")
def dali():
    return (
        pytest.importorskip("nvidia.dali")
        if sys.platform != "linux"
        else importlib.import_module("nvidia.dali")
    )
