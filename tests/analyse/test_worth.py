import subprocess
import sys

import numpy as np
import pytest

from augworth.analyse.worth import worth

# The paper's Table 1: the baseline, then LRR and MRR with non-aligned and aligned noise.
PAPER = {
    "circles": (93.51, [76.97, 94.39, 81.13, 93.59], [-16.54, 0.88, -1238.03, 0.00]),
    "moons": (92.02, [77.74, 94.64, 87.77, 93.34], [-14.28, 2.62, -425.53, 0.01]),
}


@pytest.mark.parametrize("dataset", PAPER)
def test_reproduces_the_papers_rows(dataset):
    baseline, accuracies, printed = PAPER[dataset]
    # Two accuracies, each rounded to 0.01, and a loss under MRR multiplies their error by 100.
    rounding = [0.015, 0.015, 1.0, 0.0051]
    assert np.all(np.abs(worth(accuracies, baseline, [1, 1, 100, 100]) - printed) <= rounding)


@pytest.mark.parametrize(
    ("acc", "k", "expected"), [(92, 200, 0.01), (89.9, 200, -20), (90, 7, 0), (90, 0, 0)]
)
def test_hand_worked_scalars(acc, k, expected):
    assert type(worth(acc, 90, k)) is float
    assert worth(acc, 90, k) == pytest.approx(expected)


def test_refuses_a_gain_without_variants():
    with pytest.raises(ValueError, match="k must be at least 1"):
        worth(91, 90, 0)


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("analyse.worth", "pandas scipy matplotlib pydantic"),
        ("report.page", "pandas scipy matplotlib"),
        ("report.figures.contact_sheet", "pandas scipy matplotlib.pyplot"),
        ("report.build", "torch matplotlib.pyplot scipy.stats"),
    ],
)
def test_imports_stay_light(module, unwanted):
    code = f"import sys, augworth.{module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not set(unwanted.split()) & set(loaded.split())
