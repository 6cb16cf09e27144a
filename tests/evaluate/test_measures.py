import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn import metrics

import augworth
from augworth.draw.samples import Samples
from augworth.evaluate import scores
from augworth.evaluate.evaluator import Evaluator
from augworth.render.renderer import Renderer
from augworth.store.held_out import HeldOut, HeldOutSplit, write_held_out
from augworth.train.network import Network
from tests.stores import augmentation_spec, make_base
from tests.train.runs import arm


def test_air_by_hand():
    assert augworth.air([0, 1, 2, 2], [0, 1, 2, 2]) == 0
    assert augworth.air([0, 1, 2, 2], [0, 2, 2, 1]) == 0.5
    assert augworth.air([[0.9, 0.1], [0.4, 0.6]], torch.tensor([[2.0, 1.0], [3.0, 1.0]])) == 0.5
    x = np.array([-2.0, -0.5, 0.5, 2.0])
    assert augworth.air(x, x + 1, model=lambda batch: batch > 0, batch_size=3) == 0.25


@pytest.mark.parametrize(
    "arguments",
    [([0, 1], [0]), ([0.2, 0.7], [0.3, 0.6]), (torch.ones(2, 2), torch.ones(2, 2), torch.nn.Dropout())],
)
def test_air_refuses_what_would_give_a_wrong_number(arguments):
    with pytest.raises(augworth.AugworthError):
        augworth.air(*arguments)


def test_a_runs_air_is_that_of_a_known_boundary(tmp_path):
    """Points even on [-2, 2], split at 0, cross under noise even on [-1, 1] with probability 1/8."""
    base = make_base(
        tmp_path / "base", "points", (1,), train=20_000, test=20_000, x=np.linspace(-2, 2, 20_000)[:, None]
    )
    network = Network(arm(tmp_path, base, model={"type": "mlp", "layers": 1}).spec, base.attributes, 0)
    network.body[1].load_state_dict(
        {"weight": torch.tensor([[1.0], [-1], [0]]), "bias": torch.tensor([0.0, 0, -9])}
    )
    renderer = Renderer("cpu")
    evaluator = Evaluator(network, Samples(base, "train", renderer.block_cache), (1,), 0, renderer, 4096)
    noisy = evaluator.invariance(augmentation_spec([{"uniform_noise": {"scale": 1}}]))
    assert [noisy[split].air for split in ("train", "test")] == pytest.approx([1 / 8] * 2, abs=0.01)
    assert noisy["test"].neither is None
    # With two classes in use, a mean of two points always sides with one of them.
    assert evaluator.invariance(augmentation_spec(["sample_pairing"]))["test"].neither == 0


@pytest.mark.parametrize("first_copies", [0, 400, 1000])
def test_copies_are_left_out_of_air_and_linearity(tmp_path, first_copies):
    """The first 400 points lie on the boundary, and the others far on one side of it."""
    x = np.where(np.arange(1000) < 400, 0.01, 5)[:, None]
    base = make_base(tmp_path / "base", "points", (1,), train=1000, test=1000, x=x)
    split = HeldOutSplit(base.labels("test"), np.arange(1000), np.arange(1000) < first_copies)
    write_held_out(held_out := tmp_path / "held_out.npz", HeldOut({"test": split}, np.ones(3), False))
    network = Network(arm(tmp_path, base, model={"type": "mlp", "layers": 1}).spec, base.attributes, 0)
    boundary = base.attributes.mean[0] / base.attributes.std[0]
    weights = {"weight": torch.tensor([[1.0], [-1], [0]]), "bias": torch.tensor([boundary, -boundary, -9])}
    network.body[1].load_state_dict(weights)
    renderer = Renderer("cpu")
    train = Samples(base, "train", renderer.block_cache)
    evaluator = Evaluator(network, train, (1,), 0, renderer, 64, held_out)
    noisy = evaluator.invariance(augmentation_spec([{"uniform_noise": {"scale": 1}}]))
    linearity = evaluator.linearity(pairs=500)
    assert noisy["train"].air == pytest.approx(0.2, abs=0.04)
    if first_copies == 1000:
        assert (list(noisy), linearity) == (["train"], None)
    elif first_copies:
        assert (noisy["test"].air, noisy["test"].samples) == (0, 600)
        assert linearity.gap == pytest.approx(0, abs=1e-6)
        assert linearity.confidence > 0.95
    else:
        assert noisy["test"].air == pytest.approx(0.2, abs=0.04)
        assert linearity.confidence < 0.65


def test_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.choice(4, 500, p=[0.6, 0.25, 0.1, 0.05])
    logits = np.round(rng.normal(size=(500, 4)) + np.eye(4)[labels], 3)
    logits[:100] = logits[0]
    ours, predictions, _ = scores.score(logits, labels)
    assert ours.accuracy == pytest.approx(100 * metrics.accuracy_score(labels, predictions))
    assert ours.balanced_accuracy == pytest.approx(100 * metrics.balanced_accuracy_score(labels, predictions))
    assert ours.auroc == pytest.approx(
        100 * metrics.roc_auc_score(labels, softmax(logits, 1), multi_class="ovr")
    )


def test_auroc_contributions_have_the_aurocs_sampling_variance():
    rng, areas, errors = np.random.default_rng(0), [], []
    for _ in range(400):
        labels = rng.choice(3, 300, p=[0.6, 0.3, 0.1])
        contributions = scores.score(rng.normal(size=(300, 3)) + np.eye(3)[labels], labels)[2]
        areas.append(contributions.mean())
        errors.append(contributions.std() / np.sqrt(300))
    assert np.mean(errors) == pytest.approx(np.std(areas), rel=0.1)


def test_the_linearity_gap_by_hand_and_at_equal_confidence():
    other, share = np.array([1, 0]), np.array([0.5, 0.75])
    clean, linear, step = (
        np.log([[0.8, 0.2], [0.2, 0.8]]),
        np.log([[0.5, 0.5], [0.35, 0.65]]),
        np.log([[0.5, 0.5], [0.2, 0.8]]),
    )
    assert scores.linearity(clean, other, share, linear).gap == pytest.approx(0)
    confident, timid = (
        scores.linearity(clean * sharpness, other, share, step * sharpness) for sharpness in (1, 0.1)
    )
    assert (confident.gap, confident.confidence) == pytest.approx((0.075, 0.8))
    assert timid.gap < confident.gap / 5
    assert [timid.matched_gap, confident.matched_gap] == pytest.approx([0.1, 0.1], abs=1e-4)
