import re

import pytest
import yaml

from augworth.config.load import load_config
from augworth.errors import AugworthError
from augworth.plan.plan import Plan

TURN = "[rotate: {degrees: {sweep: [5, 15]}}]"


def configured(definition, study="", rest=""):
    keys = yaml.safe_load(f"{{{study}}}")
    study = {"datasets": "digits", "models": "small_cnn", "augmentations": "turn"} | keys
    config = yaml.safe_load(
        f"augmentations: {{turn: {definition}, plain: [rotate: {{degrees: 15}}]}}\n{rest}"
    )
    return load_config((), config | {"studies": {"mine": study}}, local=None)


def test_each_value_is_an_arm_that_shares_its_runs_with_the_op_written_out(tmp_path):
    config = configured(TURN, "augmentations: [turn, plain], seeds: 2", f"results: {tmp_path}")
    outline = Plan(config, ["mine"]).study("mine").outline
    assert outline.augmentations == ["turn (degrees=5)", "turn (degrees=15)", "plain"]
    five, fifteen, plain = (
        {run.path for run in outline.runs if run.augmentation == name} for name in outline.augmentations
    )
    assert fifteen == plain
    assert len(five - plain) == 4
    assert [each.numbers(0) for each in outline.sweeps] == [{"turn (degrees=5)": 5, "turn (degrees=15)": 15}]


@pytest.mark.parametrize(
    ("definition", "name"),
    [
        ("{flip: {p: <>}}", "p=0.5"),
        ("[flip, one_of: [cutout: {size: 2}, rotate: {degrees: <>}]]", "degrees=0.5"),
        ("[one_of: {ops: [flip, rotate: {degrees: <>}]}]", "degrees=0.5"),
        ("[one_of: {ops: [flip, rotate: {degrees: 3}], p: <>}]", "p=0.5"),
        ("[call: {path: mine.blur, args: {sigma: <>, sweep: [1, 2]}}]", "sigma=0.5"),
        ("[call: {path: mine.blur, args: {limits: {sigma: [0, <>]}}}]", "sigma[1]=0.5"),
    ],
)
def test_a_sweep_may_stand_in_any_parameter(definition, name):
    swept = configured(definition.replace("<>", "{sweep: [0.25, 0.5]}"))
    assert swept.studies["mine"].augmentations[1] == f"turn ({name})"
    assert (
        swept.augmentations[f"turn ({name})"]
        == configured(definition.replace("<>", "0.5")).augmentations["turn"]
    )


def test_a_functions_own_argument_may_be_called_sweep():
    (op,) = configured("[call: {path: mine.chirp, args: {sweep: [100, 800]}}]").augmentations["turn"]
    assert op.args == {"sweep": [100, 800]}


def test_several_sweeps_give_every_combination_also_through_an_alias():
    config = configured("[flip: {p: &p {sweep: [0.5, 1]}}, rotate: {degrees: {sweep: [5, 15, 30]}, p: *p}]")
    assert len(config.studies["mine"].augmentations) == 12
    flip, rotate = config.augmentations["turn (flip.p=0.5, degrees=30, rotate.p=1)"]
    assert (flip.p, rotate.degrees, rotate.p) == (0.5, 30, 1)


def test_a_datasets_own_definition_wins():
    own = "datasets: {digits: {augmentations: {turn: %s}}}"
    config = configured(TURN, rest=own % "[rotate: {degrees: {sweep: [5, 9]}, p: 0.5}]")
    assert config.studies["mine"].augmentations == ["turn (degrees=5)", "turn (degrees=9)"]
    assert config.ops("digits")["turn (degrees=5)"][0].p == 0.5
    config = configured(TURN, rest=own % "[flip]")
    assert (config.studies["mine"].augmentations, config.sweeps("mine")) == (["turn"], [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["[rotate: {degrees: {sweep: 5}}]"], "augmentations.turn[0].rotate.degrees.sweep: list two values"),
        (["[rotate: {degrees: {sweep: []}}]"], "rotate.degrees.sweep: list two values"),
        (["[rotate: {sweep: [5, 15]}]"], "augmentations.turn[0].rotate: `sweep` stands for the value"),
        (["[sweep: [flip, rotate]]"], "augmentations.turn[0].sweep: `sweep` stands for the value"),
        (
            ["[flip, flip: {p: {sweep: [0.5, 2]}}]"],
            "augmentations.turn[1]: flip.p: should be less than or equal to 1",
        ),
        (["[rotate: {degres: {sweep: [5, 15]}}]"], "augmentations.turn[0]: rotate: unknown key `degres`"),
        (["[rotate: {degrees: {sweep: [5, 5.0]}}]"], "augmentations.turn: its sweep repeats degrees=5.0"),
        (["[rotate: {degrees: {sweep: [5, {sweep: [1, 2]}]}}]"], "cannot hold another sweep"),
        (
            ["[&f {flip: {p: {sweep: [0.1, 0.2, 0.3]}}}, *f, *f, *f]"],
            "make 81 combinations, and the most is 64",
        ),
        ([TURN + ", turn (degrees=5): [flip]"], "share the name `turn (degrees=5)`"),
        ([TURN, "base_augmentation: turn"], "studies.mine.base_augmentation: it cannot hold a sweep"),
        (
            [TURN, "datasets: [digits, moons]", "datasets: {digits: {augmentations: {turn: [flip]}}}"],
            "studies.mine.augmentations: the datasets do not sweep `turn` alike",
        ),
        (
            [TURN, "", "datasets: {digits: {augmentations: {x: [flip: {p: {sweep: [1]}}]}}}"],
            "datasets.digits.augmentations.x[0].flip.p.sweep",
        ),
    ],
)
def test_a_bad_sweep_is_named_once_by_its_key(arguments, message):
    with pytest.raises(AugworthError, match=re.escape(message)) as error:
        configured(*arguments)
    assert len(str(error.value).splitlines()) == 2
