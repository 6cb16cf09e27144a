import copy
import tracemalloc

import numpy as np
import pytest
import torch
from torch import nn

from augworth.jobs.training import train
from augworth.pool.builder import PoolBuilder
from augworth.render.renderer import Renderer
from augworth.store.chunks import Store
from augworth.train import loader
from augworth.train.data import RunData
from augworth.train.loader import Loader
from augworth.train.network import Network
from augworth.train.optimizer import Optimizer
from augworth.train.recipe import Recipe
from augworth.train.spec import Limits
from augworth.train.stopping import StopPolicy
from tests.stores import CLASSIC, make_base, render
from tests.train.runs import CNN, DROPOUT, EPOCHS, arm, result, trained

MIXED = [*CLASSIC, "mixup"]
POINTS = {"kind": "points", "shape": (2,)}
MLP = {"type": "mlp", "width": 8}
RAND_AUGMENT = [{"call": {"path": "torchvision.transforms.v2.RandAugment"}}]


def stream(task, base, rank=0, ranks=1):
    """All that the run trains on, as (x, labels, weights)."""
    data = RunData(task.spec, task.runs[0], base, Renderer("cpu"))
    batches = Loader([data], torch.device("cpu"), rank, ranks).batches()
    return [torch.cat(tensors, 1)[0].numpy() for tensors in zip(*batches, strict=True)]


def rows_of(x, *candidates):
    """For each sample, which of the candidate arrays holds it and at which row."""
    known = {
        sample.tobytes(): (n, row) for n, each in enumerate(candidates) for row, sample in enumerate(each)
    }
    return np.array([known[sample.tobytes()] for sample in x]).T


@pytest.mark.parametrize(
    ("data", "ops", "options"),
    [
        ({}, MIXED, {}),
        ({}, MIXED, {"renderer": "dali"}),
        ({"block": 4}, [*CLASSIC, "cutmix"], {"stored": 2, "model": DROPOUT}),
        (
            {"shape": (20, 24, 3), "view": (16, 16, 3)},
            ["cutout"],
            {"on_top": ["random_resized_crop"], "stored": 0},
        ),
        ({"kind": "spectrogram", "shape": (12, 30, 1)}, ["time_roll", "mixup"], {}),
        (POINTS, ["gaussian_noise"], {"model": MLP}),
        (
            {"kind": "series", "shape": (30, 2)},
            ["time_roll", "gaussian_noise", "mixup"],
            {"renderer": "dali"},
        ),
        pytest.param(
            {}, RAND_AUGMENT, {"on_top": ["flip", "translate"]}, marks=pytest.mark.xdist_group("workers")
        ),
        pytest.param(
            {}, MIXED, {"renderer": "dali", "device": "cuda", "deterministic": True}, marks=pytest.mark.gpu
        ),
        pytest.param(
            {},
            MIXED,
            {"device": "cuda", "deterministic": True, "precision": "bfloat16"},
            marks=pytest.mark.gpu,
        ),
    ],
)
def test_lrr_with_k_equal_to_the_epochs_is_mrr_exactly(tmp_path, bases, dali, data, ops, options):
    lrr, mrr, fewer = (
        trained(arm(tmp_path, bases(**data), ops, k, **options)) for k in (EPOCHS, None, EPOCHS - 1)
    )
    assert lrr.numbers == mrr.numbers
    assert fewer.record.loss_train != mrr.record.loss_train


def test_lrr_trains_on_what_the_store_holds(tmp_path, bases):
    base = bases()
    task = arm(tmp_path, base, CLASSIC, 1, augment_prob=1)
    PoolBuilder(task.runs[0].pool, Renderer("cpu")).fill()
    store = Store(task.runs[0].pool.path)
    store.write(store.array("x"), (0,), np.full((1, 48, 16, 20, 3), 77))
    assert (stream(task, base)[0] == 77).all()
    assert (
        trained(task).record.loss_train
        != trained(arm(tmp_path, base, CLASSIC, 1, augment_prob=1)).record.loss_train
    )


def test_mrr_stores_nothing_but_its_record(tmp_path, bases):
    trained(arm(tmp_path, bases(), MIXED))
    assert sorted(file.name for file in tmp_path.rglob("*") if file.is_file()) == ["0.json", "0.npz"]


@pytest.mark.parametrize("block", [1000, 4])
def test_epoch_t_shows_each_sample_once_as_itself_or_variant_t_mod_k(tmp_path, bases, block):
    base = bases(block=block)
    originals, variants = render(base, MIXED)[0], [render(base, MIXED, variant=v)[1:] for v in range(3)]
    task = arm(tmp_path, base, MIXED, 3, epochs=8)
    x, labels, weights = stream(task, base)
    which, rows = rows_of(x, originals, *(pixels for _, pixels in variants)).reshape(2, 8, 48)
    assert (np.sort(rows) == np.arange(48)).all()
    assert [set(epoch) for epoch in which] == [{0, 1 + t % 3} for t in range(8)]
    assert 0.4 < (which > 0).mean() < 0.6
    for v, row, label, weight in zip(which.ravel(), rows.ravel(), labels, weights, strict=True):
        partner, own = (variants[v - 1][0][name][row] for name in ("partner", "weight")) if v else (row, 1)
        assert (*label, *weight) == (row % 3, partner % 3, own, 1 - own)
    # The baseline of the same seed takes the same order.
    assert np.array_equal(rows_of(stream(arm(tmp_path, base, epochs=8), base)[0], originals)[1], rows.ravel())
    seen = len({(v, row) for v, row in zip(which.ravel(), rows.ravel(), strict=True) if v})
    assert trained(task).record.distinct_variants == pytest.approx(seen / 48)


def test_append_shows_both_and_takes_twice_the_steps(tmp_path, bases):
    base = bases()
    task = arm(tmp_path, base, MIXED, 1, lrr_originals="append", augment_prob=None, batch_size=12)
    which, rows = rows_of(stream(task, base)[0], *render(base, MIXED)[::2])
    assert (np.sort((48 * which + rows).reshape(EPOCHS, 96)) == np.arange(96)).all()
    assert trained(task).record.steps == 2 * trained(arm(tmp_path, base, batch_size=12)).record.steps == 32


def test_an_augmentation_that_changes_nothing_gives_the_baseline_and_no_air(tmp_path, bases):
    baseline = trained(arm(tmp_path, bases(), model=DROPOUT)).record
    identity = trained(arm(tmp_path, bases(), [{"rotate": {"degrees": 0}}], model=DROPOUT)).record
    assert (identity.loss_train, identity.scores) == (baseline.loss_train, baseline.scores)
    assert identity.loss_augmented == identity.loss_original
    assert [split.air for split in identity.invariance.values()] == [0, 0]


def test_the_base_augmentation_is_drawn_afresh_for_the_baseline_too(tmp_path, bases):
    x = stream(arm(tmp_path, bases(), on_top=["gaussian_noise"]), bases())[0]
    assert len({sample.tobytes() for sample in x}) == EPOCHS * 48


def test_no_test_data_reaches_training(tmp_path):
    one, other = (
        trained(arm(tmp_path, make_base(tmp_path / f"base{n}", test_seed=n), MIXED, 2)).record for n in (1, 2)
    )
    for name in ("loss_train", "loss_original", "loss_augmented", "train_acc"):
        assert getattr(one, name) == getattr(other, name)
    assert one.invariance["train"] == other.invariance["train"]
    assert one.linearity != other.linearity


@pytest.mark.parametrize(("data", "model", "ops"), [({}, CNN, MIXED), (POINTS, MLP, ["mixup"])])
def test_the_loop_matches_a_plain_pytorch_one(tmp_path, bases, data, model, ops):
    base = bases(**data)
    recipe = {"optimizer": "sgd", "lr": 0.05, "weight_decay": 0.01, "label_smoothing": 0.1, "batch_size": 20}
    task = arm(tmp_path, base, ops, model=model, **recipe)
    network = Network(task.spec, base.attributes, 0).body
    optimizer = torch.optim.SGD(network.parameters(), 0.05, 0.9, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 3 * EPOCHS)

    def prepared(x):
        x = (torch.tensor(x) - torch.tensor(base.attributes.mean)) / torch.tensor(base.attributes.std)
        return x.movedim(-1, 1)

    x, labels, weights = stream(task, base)
    targets = torch.tensor((np.eye(3)[labels] * weights[..., None]).sum(axis=1)).float()
    curve = []
    for epoch in torch.arange(EPOCHS * 48).split(48):
        curve.append(0)
        for batch in epoch.split(20):
            loss = nn.functional.cross_entropy(
                network(prepared(x[batch])), targets[batch], label_smoothing=0.1
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            curve[-1] += loss.item() * len(batch) / 48
    ours = trained(task)
    assert ours.record.loss_train == pytest.approx(curve, rel=1e-4)
    logits = network.eval()(prepared(base.block("train", 0)))
    assert ours.record.loss_original[-1] == pytest.approx(
        nn.functional.cross_entropy(logits, torch.arange(48) % 3).item(), rel=1e-4
    )
    predictions = network(prepared(base.block("test", 0))).argmax(1).numpy()
    assert np.array_equal(ours.arrays["test_prediction"], predictions)
    assert ours.record.scores["test"].accuracy == pytest.approx(
        100 * np.mean(predictions == np.arange(24) % 3)
    )


def test_a_run_side_by_side_does_not_depend_on_its_neighbours(tmp_path, bases):
    base = bases(**POINTS)
    crowd = [arm(tmp_path, base, [op], model=MLP, seeds=range(35)) for op in ("mixup", "gaussian_noise")]
    train(crowd, Limits(), StopPolicy())
    for seed in (0, 17, 34):
        alone = trained(arm(tmp_path, base, ["gaussian_noise"], model=MLP, seeds=[seed]))
        assert alone.record.provenance.side_by_side == 64
        assert alone.numbers == result(crowd[1].runs[seed]).numbers


def test_streaming_gives_what_memory_gives(tmp_path, bases, monkeypatch):
    expected = [trained(arm(tmp_path, bases(block=block), MIXED, 2)).numbers for block in (4, 16)]
    monkeypatch.setattr(loader, "_PIECE_BYTES", 1)
    assert [
        trained(arm(tmp_path, bases(block=block), MIXED, 2), memory_bytes=0).numbers for block in (4, 16)
    ] == expected


def test_a_pool_ten_times_the_memory_budget_is_streamed_within_it(tmp_path, bases):
    base, options = bases(shape=(32, 32, 3), train=4096, block=32), {"model": MLP, "batch_size": 128}
    budget = 4 * 4096 * 32 * 32 * 3 // 10
    expected, task = (
        trained(arm(tmp_path, base, MIXED, 4, **options)),
        arm(tmp_path, base, MIXED, 4, **options),
    )
    tracemalloc.start()
    streamed = trained(task, memory_bytes=budget)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert streamed.numbers == expected.numbers
    assert budget / 2 < peak <= budget


@pytest.mark.parametrize(
    ("keys", "theirs"),
    [
        ({"optimizer": "adamw"}, lambda p: torch.optim.AdamW(p, 0.1)),
        ({"optimizer": "adam", "weight_decay": 0.1}, lambda p: torch.optim.Adam(p, 0.1, weight_decay=0.1)),
        ({"optimizer": "sgd", "nesterov": True}, lambda p: torch.optim.SGD(p, 0.1, 0.9, nesterov=True)),
        ({"optimizer": "sgd", "momentum": 0}, lambda p: torch.optim.SGD(p, 0.1)),
    ],
)
def test_the_optimizer_is_torchs_also_with_unused_and_constrained_layers_and_channels_last(keys, theirs):
    one = nn.Sequential(nn.Conv2d(3, 2, 2), nn.Linear(2, 2)).to(memory_format=torch.channels_last)
    other, x = copy.deepcopy(one), torch.rand(5, 3, 4, 4)
    ours, reference = Optimizer(one, Recipe(**keys)), theirs(other.parameters())
    for _ in range(4):
        for network in (one, other):
            network[0].weight.data = network[0].weight.data.clamp(-0.2, 0.2)
            network[0](x).square().mean().backward()
        ours.step(0.1)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(one.state_dict(), other.state_dict())


def test_ranks_share_out_each_epoch(tmp_path, bases):
    base = bases(block=4)
    task = arm(tmp_path, base, MIXED)
    whole = stream(task, base)[0]
    for rank in range(2):
        assert np.array_equal(stream(task, base, rank, 2)[0], whole[rank::2])


@pytest.mark.parametrize("model", [{"type": "mlp"}, {"path": "tests.train.networks.WithUnusedHead"}])
def test_two_processes_match_one(tmp_path, bases, model):
    # 47 samples in batches of 5 give the ranks uneven shares.
    options = {"model": model, "batch_size": 5, "optimizer": "sgd", "lr": 0.01}
    one, two = (trained(arm(tmp_path, bases(train=47), MIXED, 2, gpus=gpus, **options)) for gpus in (1, 2))
    assert two.record.loss_train == pytest.approx(one.record.loss_train, rel=1e-4)
    assert two.record.loss_original == pytest.approx(one.record.loss_original, rel=1e-4)
    assert np.array_equal(two.arrays["test_prediction"], one.arrays["test_prediction"])


@pytest.mark.parametrize("data", [{}, POINTS])
def test_a_diverged_run_is_recorded_as_such(tmp_path, bases, data):
    record = trained(arm(tmp_path, bases(**data), model=MLP, optimizer="sgd", lr=1e12)).record
    assert (record.diverged, record.scores, record.loss_train[-1]) == (True, {}, None)
