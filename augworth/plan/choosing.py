"""A study that chooses: the search's trials as arms, and then the pick against the baseline."""

from dataclasses import dataclass, replace
from typing import Any

from augworth.config.schema import Config
from augworth.draw.ops import parse_op
from augworth.errors import AugworthError
from augworth.export import script
from augworth.export.obstacles import obstacle
from augworth.plan.arms import Arm, SurveyedDataset
from augworth.plan.engines import Engine
from augworth.plan.expansion import expand
from augworth.plan.results import Results
from augworth.search.effects import Reaction, TrialScore
from augworth.search.space import Entry, Space
from augworth.search.trials import Search, Trial, split_budget
from augworth.store.base import complete_marker
from augworth.store.choice import SearchResult
from augworth.store.records import ProbeRecord, RunRecord, read_record

PICK, RUNNER_UP = "choice", "runner_up"
"""The names of the augmentation that is confirmed: the pick or, where no augmentation won, the best that lost."""

# Copies may make a fold's training side smaller than planned.
_SURE_SHARE = 0.9


@dataclass(frozen=True)
class ChoosingState:
    """How far a study that chooses has come."""

    config: Config
    """In it the study is an ordinary one: the confirmation."""
    searched: list[Arm]
    confirming: list[Arm]
    result: SearchResult | None
    """None while the search goes on. The confirmation is then only a placeholder."""

    @property
    def arms(self) -> list[Arm]:
        return self.searched + self.confirming if self.result else self.searched


class Choosing:
    """Replays a study's search from its records, as far as there are any.

    `outer` is the store whose test split confirms the pick, and `folds` are made of its training split alone.
    """

    def __init__(
        self,
        config: Config,
        name: str,
        outer: SurveyedDataset,
        folds: list[SurveyedDataset],
        results: Results,
    ) -> None:
        self._config, self._name, self._results = config, name, results
        self._study = study = config.studies[name]
        if outer.info.form.kind not in ("image", "spectrogram"):
            raise AugworthError(
                f"The study {name} cannot choose, as {outer.name} is neither images nor audio. "
                "List its `augmentations` instead; `sweep` tries an op's strengths."
            )
        self.outer = replace(outer, info=replace(outer.info, fold=None), folds=1)
        self._folds = list(map(_within_its_size, folds))
        defined = config.ops(outer.name)
        for key in study.augmentations:
            if why := obstacle(defined[key], outer.info.form):
                raise AugworthError(f"The study {name} cannot try {key}, as {why}")
        self._space = Space(outer.info.form, {key: defined[key] for key in study.augmentations})
        assert study.choose and study.seeds != "auto"
        self._search_runs, self._seeds = split_budget(study.choose.runs, study.seeds)

    def first_arms(self, engine: Engine) -> list[Arm]:
        return [self._arm(trial, engine) for trial in Search(self._space).next_trials()]

    def state(self, engine: Engine) -> ChoosingState:
        search, arms = Search(self._space), list[Arm]()
        while left := self._search_runs - len(arms):
            trials = search.next_trials()[:left]
            new = [self._arm(trial, engine) for trial in trials]
            arms += new
            if not all(record in self._results.finished for arm in new for record in _records(arm)):
                return self._confirmation(arms, engine, None)
            search.learn(list(map(self._outcome, trials, new)))
        if not complete_marker(self.outer.path).exists():
            return self._confirmation(arms, engine, None)
        return self._confirmation(arms, engine, search)

    def _confirmation(self, searched: list[Arm], engine: Engine, search: Search | None) -> ChoosingState:
        best, has_won = search.pick() if search else (self._space.default, True)
        name, ops = PICK if has_won else RUNNER_UP, self._space.ops(best)
        config = self._config_with({name: ops}, seeds=self._seeds)
        confirming = expand(config, config.studies[self._name], [self.outer], engine)
        result = None
        if search:
            measured = confirming[-1].spec.augmentation
            assert measured
            result = SearchResult(
                ops=ops if has_won else [],
                confirmed=name,
                runs=len(searched),
                findings=search.findings(),
                script=script(measured.ops if has_won else [], self.outer.path),
            )
        return ChoosingState(config, searched, confirming, result)

    def _arm(self, trial: Trial, engine: Engine) -> Arm:
        """A baseline is measured under every knob, and no other run under any."""
        space = self._space
        is_baseline = trial.policy == space.none
        probed = {knob.name: space.alone(knob) for knob in space.knobs}
        augmentations = probed if is_baseline else {"trial": space.ops(trial.policy)}
        config = self._config_with(
            augmentations, train=self._study.train.model_copy(update={"curves": False})
        )
        study = config.studies[self._name]
        arms = expand(config, study, [self._folds[trial.fold]], engine, [trial.seed])
        return arms[0 if is_baseline else 1]

    def _config_with(self, augmentations: dict[str, list[Entry]], **keys: Any) -> Config:
        """The config in which the study compares just these."""
        config, dataset = self._config, self.outer.name
        parsed = {name: list(map(parse_op, ops)) for name, ops in augmentations.items()}
        entry = config.datasets[dataset].model_copy(update={"augmentations": parsed})
        study = self._study.model_copy(update={"augmentations": list(parsed), **keys})
        return config.model_copy(
            update={
                "datasets": config.datasets | {dataset: entry},
                "studies": config.studies | {self._name: study},
            }
        )

    def _outcome(self, trial: Trial, arm: Arm) -> TrialScore:
        results = self._results
        record = read_record(results.run(arm, trial.seed), RunRecord)
        held_out = record.data.sizes["test"]
        if record.diverged:
            return TrialScore(
                trial.policy, trial.fold, trial.seed, 1 / len(record.data.classes), held_out, []
            )
        scores, reactions = record.scores["test"], []
        for name in arm.probed:
            under = read_record(results.probe(arm, name, trial.seed), ProbeRecord).invariance.get("test")
            # Where AIR takes only some samples, their own clean accuracy is the one to compare with.
            loss = ((under.clean_accuracy or scores.accuracy) - under.accuracy) / 100 if under else 0
            reactions.append(Reaction(under.air if under else 0, loss))
        # On balanced classes the balanced accuracy is the accuracy, so it serves `auto` either way.
        metric = self._study.metric
        score = getattr(scores, "balanced_accuracy" if metric == "auto" else metric)
        return TrialScore(
            trial.policy, trial.fold, trial.seed, (score or scores.accuracy) / 100, held_out, reactions
        )


def _records(arm: Arm) -> list[str]:
    return [*arm.run_ids.values(), *arm.probe_ids.values()]


def _within_its_size(fold: SurveyedDataset) -> SurveyedDataset:
    """A `train_size` that the fold may not have gives way to all that it has."""
    if fold.train_samples <= _SURE_SHARE * fold.info.sizes["train"]:
        return fold
    return replace(fold, source=fold.source.model_copy(update={"train_size": None}))
