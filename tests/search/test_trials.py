"""The search, on made-up tasks whose true gains are known."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from augworth.config.schema import Config
from augworth.draw.augmentation import incompatibility
from augworth.draw.op import OpContext
from augworth.draw.ops import parse_op
from augworth.search.effects import Reaction, TrialScore
from augworth.search.space import Space
from augworth.search.trials import SEARCH_FOLDS, Search, split_budget
from augworth.store.base import SampleFormat

PHOTO = SampleFormat(kind="image", shape=(32, 32, 3), view=(32, 32, 3))
SOUND = SampleFormat(kind="spectrogram", shape=(40, 64, 1), view=(40, 64, 1))
HELD_OUT = 150


def searched(accuracy, seed, runs=40, losses=None):
    """`accuracy` gets each knob's share of the variants. Scores are binomial, as a held-out fold's are."""
    space, random = Space(PHOTO, {}), np.random.default_rng(seed)
    search, trained = Search(space), []
    while len(trained) < runs:
        outcomes = []
        for trial in search.next_trials():
            on = [knob for knob, level in zip(space.knobs, trial.policy, strict=True) if level]
            members = sum(knob.is_member for knob in on)
            shares = {knob.name: 0.0 for knob in space.knobs}
            shares |= {knob.name: 1 / (1 + members) if knob.is_member else 1.0 for knob in on}
            score = random.binomial(HELD_OUT, accuracy(shares)) / HELD_OUT
            lost = [(losses or {}).get(knob.name, 0.05) for knob in space.knobs]
            reactions = [] if on else [Reaction(0.1 + loss, loss) for loss in lost]
            outcomes.append(TrialScore(*trial, score, HELD_OUT, reactions))
            trained.append(trial)
        search.learn(outcomes)
    policy, has_won = search.pick()
    picked = {knob.name for knob, level in zip(space.knobs, policy, strict=True) if level and has_won}
    return picked, {found.op for found in search.findings() if found.destroys_label}, trained


def test_ops_that_destroy_the_label_are_left_out_although_harmless_ones_cost_a_baseline_as_much():
    losses = dict.fromkeys(["flip", "brightness", "translate", "rotate"], 0.3)

    def accuracy(share):
        return 0.8 - 0.25 * share["flip"] - 0.6 * share["brightness"] + 0.06 * share["translate"]

    found = [searched(accuracy, seed, losses=losses) for seed in range(12)]
    for picked, destructive, _ in found:
        assert not picked & {"flip", "brightness"}
        assert {"flip"} <= destructive <= {"flip", "brightness"}
    # Scores are noisy, so about one search in twenty gives up this op with the harmful ones.
    assert sum("translate" in picked for picked, _, _ in found) >= 10


def test_where_every_op_harms_none_wins():
    def accuracy(share):
        return 0.8 - 0.1 * min(sum(share.values()), 3)

    assert [searched(accuracy, seed)[0] for seed in range(3)] == [set()] * 3


def test_without_evidence_it_keeps_most_of_the_default_and_blames_nothing():
    space = Space(PHOTO, {})
    default = {knob.name for knob in space.knobs if knob.default}
    found = [searched(lambda share: 0.6 + 0.04 * any(share.values()), seed) for seed in range(4)]
    assert np.mean([len(picked & default) / len(default) for picked, _, _ in found]) > 0.5
    assert not any(destructive for _, destructive, _ in found)


def test_late_runs_go_to_the_good_candidates_and_no_run_comes_twice():
    _, _, trained = searched(lambda share: 0.7 + 0.12 * share["cutout"], 0)
    cutout = [knob.name for knob in Space(PHOTO, {}).knobs].index("cutout")
    assert np.mean([trial.policy[cutout] for trial in trained[-16:]]) > 0.8
    assert len(set(trained)) == len(trained)
    assert {trial.fold for trial in trained} == set(range(SEARCH_FOLDS))


@given(st.integers(14, 1000), st.integers(2, 100))
def test_the_budget_includes_the_confirmation(runs, most_seeds):
    searching, seeds = split_budget(runs, most_seeds)
    assert searching + 2 * seeds == runs
    assert searching >= 2 * SEARCH_FOLDS
    assert 2 <= seeds <= most_seeds


@settings(max_examples=40)
@given(st.sampled_from([PHOTO, SOUND]), st.randoms(use_true_random=False))
def test_every_policy_is_an_augmentation_that_a_config_takes(form, random):
    own = {"masked": ["cutout"]}
    if form is SOUND:
        own |= {"faster": ["speed", "cutout"], "louder": ["gain", "time_roll"]}
    space = Space(form, {name: list(map(parse_op, ops)) for name, ops in own.items()})
    policy = tuple(random.randint(0, len(knob.levels)) for knob in space.knobs)
    if any(policy):
        ops = Config.parse({"augmentations": {"tried": space.ops(policy)}}).augmentations["tried"]
        assert incompatibility(ops, OpContext(form.kind, form.shape, form.view, ())) is None
