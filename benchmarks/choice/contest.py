"""One draw of one task: what each contender picks, how long that takes, and its accuracy on fresh samples."""

import statistics
import time
from pathlib import Path
from typing import Any

import optuna

from augworth.config.schema import FEWEST_RUNS
from augworth.search.space import Entry, Space
from benchmarks.choice.plain import trial_seconds
from benchmarks.choice.tasks import Labelled, Sources, Task
from benchmarks.choice.trainer import Setup, Trainer, write_dataset

RUNS, SCORING_SEEDS, TIMED_TRIALS, VALIDATION_SHARE = 48, 5, 3, 0.25
IMAGE_PEERS: dict[str, list[Entry]] = {
    "flip, crop": [{"flip": {}}, {"translate": {}}],
    "TrivialAugment": [{"trivial_augment": {}}],
}
AUDIO_PEERS: dict[str, list[Entry]] = {
    "SpecAugment": [{"spec_augment": {"warp": 2, "frequency_mask": 5, "time_mask": 5}}]
}
CHEAP_SETUP, CHEAP_SIZE, CHEAP_RUNS, CHEAP_SEEDS = Setup(width=8, epochs=20), 150, 22, 6


def contest(task: Task, sources: Sources, draw: int, scratch: Path) -> list[dict[str, Any]]:
    own, fresh = task.draw(sources, draw)
    dataset, setup = write_dataset(scratch / "own", own), Setup()
    judge = Trainer(write_dataset(scratch / "fresh", own, fresh), scratch / "judge", setup)
    fixed = {"none": []} | (AUDIO_PEERS if task.is_audio else IMAGE_PEERS)
    rows: list[dict[str, Any]] = [{"contender": name, "ops": ops} for name, ops in fixed.items()]
    # Before any clock starts, so that no contender pays for importing torch.
    for ops in fixed.values():
        judge.accuracies(ops, 1)
    for runs in (FEWEST_RUNS, RUNS):
        started = time.process_time()
        choice = Trainer(dataset, scratch / f"choose{runs}", setup).choose(runs)
        rows.append(
            choice.model_dump() | {"contender": f"choose {runs}", "seconds": time.process_time() - started}
        )
    tuner = Trainer(dataset | {"test_fraction": VALIDATION_SHARE}, scratch / "tpe", setup)
    rows.append({"contender": f"TPE {RUNS}"} | _tpe(tuner, own, draw))
    return [row | {"fresh": judge.accuracies(row["ops"], SCORING_SEEDS)} for row in rows]


def _tpe(tuner: Trainer, own: Labelled, seed: int) -> dict[str, Any]:
    """Over the ops and strengths that `choose` has, starting from the same default and from no augmentation."""
    space = Space(tuner.form(), {})
    names = [knob.name for knob in space.knobs]

    def accuracy(trial: optuna.Trial) -> float:
        policy = tuple(trial.suggest_int(knob.name, 0, len(knob.levels)) for knob in space.knobs)
        trial.set_user_attr("ops", space.ops(policy))
        return tuner.accuracies(space.ops(policy), 1)[0]

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    for policy in (space.default, space.none):
        study.enqueue_trial(dict(zip(names, policy, strict=True)))
    study.optimize(accuracy, RUNS)
    step = RUNS // TIMED_TRIALS
    timed = [trial.user_attrs["ops"] for trial in study.trials[step // 2 :: step]]
    seconds = statistics.mean(
        trial_seconds(ops, own, VALIDATION_SHARE, tuner.form(), tuner.setup) for ops in timed
    )
    return {"ops": study.best_trial.user_attrs["ops"], "claimed": study.best_value, "seconds": RUNS * seconds}


def claim(task: Task, sources: Sources, draw: int, scratch: Path) -> list[dict[str, Any]]:
    """What `choose` claims on a cheap draw, and the gain of its pick when all the user's samples are trained on."""
    own, fresh = task.draw(sources, draw, CHEAP_SIZE)
    choice = Trainer(write_dataset(scratch / "own", own), scratch / "choose", CHEAP_SETUP).choose(CHEAP_RUNS)
    if not choice.ops:
        return [choice.model_dump()]
    judge = Trainer(write_dataset(scratch / "fresh", own, fresh), scratch / "judge", CHEAP_SETUP)
    picked, plain = (statistics.mean(judge.accuracies(ops, CHEAP_SEEDS)) for ops in (choice.ops, []))
    return [choice.model_dump() | {"fresh_gain": picked - plain}]
