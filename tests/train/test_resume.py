import os
import signal

import pytest
import torch

from augworth.errors import AugworthError
from augworth.store.records import ProbeRecord, read_record
from augworth.train import checkpoint
from augworth.train.spec import ProbeTask
from augworth.train.stopping import Interrupted, StopPolicy
from tests.stores import CLASSIC, augmentation_spec, flip_byte
from tests.train.runs import CNN, DROPOUT, arm, trained


def terminating_at(fraction):
    return StopPolicy(advance=lambda done: done >= fraction and os.kill(os.getpid(), signal.SIGTERM))


def interrupt(task, fraction):
    with pytest.raises(Interrupted):
        trained(task, terminating_at(fraction))
    return task.runs[0].checkpoint


@pytest.mark.parametrize(("block", "model"), [(1000, CNN), (4, DROPOUT)])
def test_sigterm_saves_and_the_run_ends_as_an_undisturbed_one(tmp_path, bases, block, model):
    undisturbed, task = (
        arm(tmp_path, bases(block=block), [*CLASSIC, "mixup"], 2, model=model) for _ in range(2)
    )
    # In the middle of an epoch, at its end, and at the last step.
    for fraction in (0.35, 0.5, 1):
        assert torch.load(interrupt(task, fraction))["step"] == round(20 * fraction)
    steps = []
    assert trained(task, StopPolicy(advance=steps.append)).numbers == trained(undisturbed).numbers
    assert steps == []
    assert not task.runs[0].checkpoint.exists()


def test_a_killed_run_goes_on_from_its_last_interval(tmp_path, bases):
    def die(done):
        if done > 0.6:
            raise SystemExit

    task, steps = arm(tmp_path, bases()), []
    with pytest.raises(SystemExit):
        trained(task, StopPolicy(checkpoint_seconds=0, advance=die))
    assert trained(task, StopPolicy(advance=steps.append)).numbers == trained(arm(tmp_path, bases())).numbers
    assert len(steps) == 8


@pytest.mark.parametrize(
    "damage",
    [lambda file: file.write_bytes(file.read_bytes()[:-200]), lambda file: flip_byte(file, 400)],
    ids=["cut", "flipped"],
)
def test_a_damaged_checkpoint_is_not_used(tmp_path, bases, damage, caplog):
    task = arm(tmp_path, bases())
    damage(interrupt(task, 0.5))
    assert trained(task).numbers == trained(arm(tmp_path, bases())).numbers
    assert "damaged" in caplog.text


def test_loading_a_checkpoint_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    checkpoint.save(tmp_path / "state.pt", "id", {"network": Payload()})
    with pytest.raises(AugworthError, match="Cannot load"):
        checkpoint.load(tmp_path / "state.pt", "id")
    assert not (tmp_path / "ran").exists()


def test_a_newer_checkpoint_is_refused(tmp_path):
    checkpoint.save(tmp_path / "state.pt", "id", {"format_version": 2})
    with pytest.raises(AugworthError, match="Upgrade"):
        checkpoint.load(tmp_path / "state.pt", "id")


@pytest.mark.parametrize("weights_kept", [True, False])
def test_a_baseline_is_measured_later_as_it_would_have_been_at_once(tmp_path, bases, weights_kept):
    def with_probe(task):
        run = task.runs[0]
        probe = ProbeTask(
            id="p", path=run.path.with_name("probe.json"), name="a", augmentation=augmentation_spec(["mixup"])
        )
        return task.model_copy(update={"runs": [run.model_copy(update={"probes": [probe]})]}), probe.path

    (at_once, expected), task, steps = with_probe(arm(tmp_path, bases())), arm(tmp_path, bases()), []
    trained(at_once)
    record = trained(task).record
    if not weights_kept:
        task.runs[0].path.with_suffix(".weights.pt").unlink()
    later, path = with_probe(task)
    assert trained(later, StopPolicy(advance=steps.append)).record == record
    assert (steps == []) == weights_kept
    assert read_record(path, ProbeRecord) == read_record(expected, ProbeRecord)
