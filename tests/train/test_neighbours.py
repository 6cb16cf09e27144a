"""A run's numbers follow from its own specification, whatever shares its job."""

import random

import pytest
import torch

from augworth.evaluate.recording import _as_recorded
from augworth.jobs.training import train
from augworth.store.records import ProbeRecord, read_record
from augworth.train.spec import SIDE_BY_SIDE, Limits, ProbeTask
from augworth.train.stopping import StopPolicy
from tests.stores import augmentation_spec
from tests.train.runs import DROPOUT, arm, result, trained

MLP = {"type": "mlp", "width": 8}


def points(bases, features=2, **options):
    return bases(kind="points", shape=(features,), **options)


def numbers_by_run(tasks):
    train(tasks, Limits(), StopPolicy())
    return {run.id: result(run).numbers for task in tasks for run in task.runs}


def assert_same_alone_and_in_any_order(makers, seeds):
    """Each of `makers` gives a fresh arm with the seeds that it is handed."""
    alone = {}
    for make in makers:
        for seed in seeds:
            alone |= numbers_by_run([make([seed])])
    assert len({str(numbers) for numbers in alone.values()}) == len(makers) * len(seeds)
    assert numbers_by_run([make(seeds) for make in makers]) == alone
    later = numbers_by_run([make(seeds[:0:-1]) for make in reversed(makers)])
    assert later == {run: alone[run] for run in later}


@pytest.mark.parametrize(("block", "width"), [(6, SIDE_BY_SIDE), (5, 1), (2, 1)])
def test_on_data_of_one_window_and_of_several(tmp_path, bases, block, width):
    base = points(bases, block=block)
    makers = [
        lambda seeds, ops=ops, k=k: arm(tmp_path, base, ops, k, model=MLP, seeds=seeds)
        for ops, k in ((None, None), (["mixup"], 2), (["gaussian_noise"], None))
    ]
    assert makers[0]([0]).spec.side_by_side == width
    assert_same_alone_and_in_any_order(makers, [0, 1, 2])


def test_where_the_plan_took_the_data_for_one_window(tmp_path, bases):
    """Sizes are estimates until the data is prepared."""

    def make(seeds):
        task = arm(tmp_path, points(bases, block=5), ["mixup"], model=MLP, seeds=seeds)
        return task.model_copy(update={"spec": task.spec.model_copy(update={"side_by_side": SIDE_BY_SIDE})})

    assert_same_alone_and_in_any_order([make], [0, 1, 2])


def test_one_after_another_with_dropout_and_a_shared_cache(tmp_path, bases):
    base, options = bases(block=4), {"model": DROPOUT, "train_size": 40, "epochs": 2}
    makers = [
        lambda seeds, k=k: arm(tmp_path, base, ["rotate", "cutmix"], k, seeds=seeds, **options)
        for k in (1, None)
    ]
    assert_same_alone_and_in_any_order(makers, [0, 1])


@pytest.mark.parametrize("case", range(6))
def test_at_any_place_in_a_group_of_any_sizes(tmp_path, bases, case):
    """Odd sizes put each run's matrices at another alignment."""
    pick = random.Random(case).choice
    base = points(bases, pick([1, 3, 7, 33]), train=pick([47, 61]))
    options = {
        "model": {"type": "mlp", "width": pick([3, 17, 31]), "layers": pick([2, 3])},
        "batch_size": pick([7, 13, 47]),
        "optimizer": pick(["sgd", "adamw"]),
        "precision": pick(["float32", "float32", "bfloat16"]),
        "epochs": 2,
    }
    crowd = numbers_by_run([arm(tmp_path, base, seeds=range(12), **options)])
    for seed in (1, 6, 11):
        alone = arm(tmp_path, base, seeds=[seed], **options)
        assert trained(alone).numbers == crowd[alone.runs[0].id]


def test_beside_runs_that_diverge_and_runs_that_do_not(tmp_path, bases):
    def baselines(seeds):
        task = arm(tmp_path, points(bases), model=MLP, seeds=seeds, optimizer="sgd", lr=1e4)
        for run in task.runs:
            path, spec = run.path.with_suffix(".probe"), augmentation_spec(["mixup"])
            run.probes.append(ProbeTask(id="p", path=path, name="a", augmentation=spec))
        train([task], Limits(), StopPolicy())
        return [(result(run).numbers, read_record(run.probes[0].path, ProbeRecord)) for run in task.runs]

    crowd = baselines(range(16))
    assert {numbers[0]["diverged"] for numbers, _ in crowd} == {True, False}
    assert crowd == [baselines([seed])[0] for seed in range(16)]


def test_the_curves_end_where_a_run_alone_would_have_stopped():
    """An overflow in one epoch's summed loss can leave the weights finite."""
    curves = torch.tensor([[2, torch.inf, 1], [2, 5, 1], [2, torch.nan, 1]])
    assert _as_recorded(curves) == [[2, None, None], [2, 5, None], [2, None, None]]


def test_first_in_a_job_whose_model_file_sets_torch_up_on_import(tmp_path, bases, monkeypatch):
    (tmp_path / "own_script.py").write_text(
        "import torch\n"
        "torch.manual_seed(42)\n"
        "torch.set_num_threads(2)\n"
        "def net(num_classes):\n"
        "    assert torch.get_num_threads() == 1\n"
        "    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(960, num_classes))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    first, later = (trained(arm(tmp_path, bases(), model={"path": "own_script.net"})) for _ in range(2))
    assert first.numbers == later.numbers
