import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from augworth.analyse.load import load_study
from augworth.analyse.samples import auroc_among
from augworth.evaluate.scores import score
from tests.analyse.simulation import Population
from tests.analyse.synthetic import write_population


@pytest.mark.parametrize("seed", range(20))
def test_auroc_without_some_samples_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    count = rng.choice([40, 5000])
    labels = (np.arange(count) % rng.integers(2, 9) == 0).astype(int)
    kept = (rng.random(count) < 0.6) | (np.arange(count) < 2)
    # Copies are learnt by heart, and few digits make ties.
    logit = np.round(rng.normal(size=count) + np.where(kept, 0.5, 4) * (labels - 0.5), rng.choice([0, 1, 4]))
    recorded = score(np.column_stack([np.zeros(count), logit]), labels)[2].astype(np.float32)
    assert auroc_among(kept, recorded, labels == 1).mean() == pytest.approx(
        roc_auc_score(labels[kept], logit[kept])
    )


@pytest.mark.parametrize("folds", [1, 5])
@pytest.mark.parametrize(
    ("shares", "metric"),
    [
        ((0.65, 0.35), "accuracy"),
        ((0.75, 0.25), "balanced_accuracy"),
        ((0.49, 0.49, 0.02), "balanced_accuracy"),
        ((*[0.11] * 9, 0.01), "accuracy"),
    ],
)
def test_the_metric_follows_the_balance_of_the_classes(tmp_path, folds, shares, metric):
    population = Population(gains={}, shares=shares, recalls=(80,) * len(shares), folds=folds)
    assert load_study(write_population(tmp_path, population, metric="auto"))[0].metric == metric
