import pytest

from augworth.analyse.answers.choice import choice_of
from augworth.analyse.findings import analyse
from augworth.analyse.load import ArmKey
from augworth.store.choice import OpFinding, SearchResult
from tests.analyse.synthetic import World, write_study

FLIP = [{"flip": {"p": 0.5}}]


def confirmed(folder, gain, ops=FLIP, **changes):
    found = [
        OpFinding(op="flip", effect=9, spread=1, destroys_label=False),
        OpFinding(op="invert", effect=-20, spread=1, destroys_label=True),
    ]
    search = SearchResult(ops=ops, confirmed="pick", runs=30, findings=found, script="")
    world = World(**{"gains": {"pick": (0, gain)}, "ks": (), "seeds": 4} | changes)
    return write_study(folder, world, search=search)


def test_the_claim_is_the_confirmations_gain_on_the_test_split(tmp_path):
    (findings,) = analyse(confirmed(tmp_path, 6, splits=("val", "test")))
    choice, (baseline, row) = choice_of(findings), findings.summary.values()
    assert choice.gain == pytest.approx(row["test_acc"] - baseline["test_acc"])
    assert 0 < choice.gain_low < 6 < choice.gain_high
    assert (choice.gain_low + choice.gain_high) / 2 == pytest.approx(choice.gain)
    assert (choice.ops, choice.verdict, choice.runs, choice.avoid) == (FLIP, "helps", 38, ["invert"])
    assert findings.summary[ArmKey("pick", "mrr", 8)]["verdict_split"] == "test"


@pytest.mark.parametrize(("gain", "verdict"), [(0, "inconclusive"), (-9, "harms")])
def test_the_confirmation_never_changes_the_pick(tmp_path, gain, verdict):
    choice = choice_of(*analyse(confirmed(tmp_path, gain)))
    assert (choice.ops, choice.verdict) == (FLIP, verdict)


@pytest.mark.parametrize(("gain", "verdict"), [(-9, "negligible"), (0, "inconclusive"), (9, "inconclusive")])
def test_no_augmentation_gains_nothing(tmp_path, gain, verdict):
    choice = choice_of(*analyse(confirmed(tmp_path, gain, ops=[])))
    assert (choice.gain, choice.gain_low, choice.gain_high, choice.verdict) == (0, 0, 0, verdict)


def test_an_interval_ends_at_100_points(tmp_path):
    (findings,) = analyse(confirmed(tmp_path, 6, seeds=2, samples=20, seed_noise=1))
    choice, gain = choice_of(findings), findings.comparisons.gains[ArmKey("pick", "mrr", 8)]
    assert gain.half_width() > 100 + abs(gain.value)
    assert (choice.gain_low, choice.gain_high) == gain.interval() == (-100, 100)


def test_too_few_runs_give_no_figure(tmp_path):
    outline = confirmed(tmp_path, 6, seeds=1)
    choice = choice_of(*analyse(outline))
    assert choice.gain > 0
    assert (choice.gain_low, choice.verdict) == (None, "inconclusive")
    outline.runs[-1].path.unlink()
    assert choice_of(*analyse(outline)).gain is None
