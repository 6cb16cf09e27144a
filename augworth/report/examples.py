"""The held-out samples that an augmentation fixes or breaks, and the file that keeps their pictures."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from augworth.analyse.load import BASELINE, ArmKey, Experiment
from augworth.store.files import atomic_write
from augworth.store.records import Frozen

PICTURES_FILE = "pictures.json"
# Of the samples that an augmentation fixes so many are shown, and as many of those that it breaks.
MOST_EXAMPLES = 4


class Example(NamedTuple):
    """A held-out sample that more runs get right under an arm than without it, or fewer."""

    dataset: str
    arm: ArmKey
    record: Path
    """Of one of the arm's runs that hold it out."""
    split: str
    row: int
    """In that split of the run's base store."""
    label: int
    mistaken_for: int
    runs: int
    right_without: int
    right_with: int

    @property
    def key(self) -> str:
        """A record's name holds the hash of its data and its augmentation, so no picture can go stale."""
        return f"{self.record.stem}/{self.split}/{self.row}"


class Changes(NamedTuple):
    """How many samples an arm fixes, or breaks, with the clearest of them."""

    total: int
    examples: list[Example]


class SamplePictures(Frozen):
    """What a sample and a few of its variants look like."""

    source: str
    images: list[str]
    """Data URLs: the sample first."""

    @property
    def is_alone(self) -> bool:
        return len(self.images) == 1


Photographer = Callable[[list[Example]], dict[str, SamplePictures]]
"""Gives the pictures, by `Example.key`, of those examples whose base store is at hand."""


class _Tally(NamedTuple):
    """One fold's predictions (seed, sample), over the seeds that an arm and the baseline share."""

    seeds: list[int]
    labels: np.ndarray
    without: np.ndarray
    under_arm: np.ndarray


def _tallies(experiment: Experiment, arm: ArmKey) -> Iterator[_Tally]:
    split, held_out, runs = experiment.split, experiment.held_out, experiment.runs
    # A diverged run would seem to break nearly every sample.
    paired = [
        seed
        for seed, run in runs[arm].items()
        if seed in runs[BASELINE] and not (run.diverged or runs[BASELINE][seed].diverged)
    ]
    for fold, samples in held_out.splits.get(split, {}).items():
        if seeds := [seed for seed in paired if held_out.fold_of[seed] == fold]:
            predicted = (
                np.array([runs[each][seed].predicted[split] for seed in seeds]) for each in (BASELINE, arm)
            )
            yield _Tally(seeds, samples.label, *predicted)


def changes(experiment: Experiment, arm: ArmKey, *, fixed: bool) -> Changes:
    total, found = 0, []
    for seeds, labels, without, under_arm in _tallies(experiment, arm):
        better, worse = (under_arm, without) if fixed else (without, under_arm)
        more, fewer = (better == labels).sum(axis=0), (worse == labels).sum(axis=0)
        changed = np.flatnonzero(more > fewer)
        total += len(changed)
        rows = np.flatnonzero(
            experiment.held_out.scored(experiment.held_out.fold_of[seeds[0]], experiment.split)
        )
        for sample in changed[np.argsort((fewer - more)[changed], kind="stable")[:MOST_EXAMPLES]]:
            mistakes = worse[:, sample][worse[:, sample] != labels[sample]]
            found.append(
                Example(
                    dataset=experiment.dataset,
                    arm=arm,
                    record=experiment.runs[arm][seeds[0]].path,
                    split=experiment.split,
                    row=int(rows[sample]),
                    label=int(labels[sample]),
                    mistaken_for=int(np.bincount(mistakes).argmax()),
                    runs=len(seeds),
                    right_without=int((fewer if fixed else more)[sample]),
                    right_with=int((more if fixed else fewer)[sample]),
                )
            )
    found.sort(key=lambda each: -abs(each.right_with - each.right_without))
    return Changes(total, found[:MOST_EXAMPLES])


def pictures_of(
    examples: list[Example], folder: Path, photographer: Photographer | None
) -> dict[str, SamplePictures]:
    """The pictures that the study's folder keeps, once the photographer has added those that it lacks."""
    path, layout = folder / PICTURES_FILE, TypeAdapter(dict[str, SamplePictures])
    try:
        stored = layout.validate_json(path.read_bytes())
    except (FileNotFoundError, ValueError):
        stored = {}
    kept = {each.key: stored[each.key] for each in examples if each.key in stored}
    if photographer:
        kept |= photographer([each for each in examples if each.key not in kept or kept[each.key].is_alone])
        if kept != stored:
            with atomic_write(path) as file:
                file.write(layout.dump_json(kept))
    return kept
