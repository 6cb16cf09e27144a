"""Training without the loss curves."""

from augworth.train.recipe import Recipe
from tests.train.runs import EPOCHS, arm, trained


def test_leaving_the_curves_out_changes_nothing_else(tmp_path, bases):
    base = bases()
    full, brief = (trained(arm(tmp_path, base, ["mixup"], curves=curves)) for curves in (None, False))
    left_out = dict.fromkeys(["loss_original", "loss_augmented"], [None] * EPOCHS)
    assert None not in full.record.loss_original + full.record.loss_augmented
    assert brief.numbers == (full.numbers[0] | left_out, full.numbers[1])


def test_asking_for_the_curves_names_the_same_runs():
    assert Recipe(curves=True).spec() == Recipe().spec() != Recipe(curves=False).spec()
    assert "curves" not in Recipe().spec()
