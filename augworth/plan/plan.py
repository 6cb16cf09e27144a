"""What a call has left to do: each selected study's arms, set against what is on disk."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial

from augworth.analyse.study import StudyOutline
from augworth.config.schema import Config
from augworth.draw.sound.planning import recording_folders
from augworth.errors import AugworthError
from augworth.plan.arms import Arm, SurveyedDataset
from augworth.plan.choosing import Choosing
from augworth.plan.description import (
    ReportContents,
    StudyDescription,
    analysis_code,
    read_contents,
    read_description,
)
from augworth.plan.engines import Engine, allowed_engines, best_engine, check_engine
from augworth.plan.expansion import check_fit, expand
from augworth.plan.outline import outline
from augworth.plan.planned import PendingRun, PlannedStudy, distinct
from augworth.plan.results import Results
from augworth.plan.selection import select, skipped_studies
from augworth.prepare.memo import memo
from augworth.search.trials import SEARCH_FOLDS
from augworth.store.identity import digest
from augworth.train.spec import ProbeTask


class Plan:
    """The studies of one call, set against what the results folder already holds."""

    def __init__(
        self, config: Config, targets: Iterable[str] = ("all",), *, on_cluster: bool = False
    ) -> None:
        self.config, self.on_cluster, self.results = config, on_cluster, Results(config.results)
        self._surveyed: dict[tuple[str, int | None], list[SurveyedDataset]] = {}
        self._planned: dict[str, PlannedStudy] = {}
        self._asked: list[str] = []
        self._slower_because: str | None = None
        self.add(select(config, targets))

    @property
    def studies(self) -> list[PlannedStudy]:
        """Those that the call asked for."""
        return [self._planned[name] for name in self._asked]

    def add(self, names: Iterable[str]) -> list[PlannedStudy]:
        """Ask for these studies too, and give those that are new."""
        new = [self.study(name) for name in names if name not in self._asked]
        self._asked += [study.name for study in new]
        return new

    def study(self, name: str) -> PlannedStudy:
        if name not in self._planned:
            self._planned[name] = self._plan(name)
        return self._planned[name]

    def reconfigure(self, config: Config) -> None:
        """Plan the same studies anew. `config` has the same datasets and results folder."""
        self.config = config
        self._planned = {name: self._plan(name, study.engine) for name, study in self._planned.items()}

    def next_round(self, name: str) -> PlannedStudy | None:
        """Once a study's pending runs are done: the same with more, if `seeds: auto` or a search wants them."""
        before = self._planned[name]
        if before.runs == before.most_runs:
            return None
        self.results.look_again()
        after = self._plan(name, before.engine)
        if after.runs == before.runs:
            return None
        self._planned[name] = after
        return after

    def surveyed(self) -> list[SurveyedDataset]:
        """Each fold of each dataset that the call's studies use."""
        return list({data.path: data for study in self.studies for data in study.datasets}.values())

    def check_hardware(self) -> None:
        for study in self.studies:
            if study.pending:
                gpus = max(run.arm.spec.recipe.gpus for run in study.pending)
                check_engine(study.name, study.engine, gpus, on_cluster=self.on_cluster)

    def report_contents(self) -> ReportContents:
        """The call's studies, and those of earlier calls that the config still selects."""
        config, earlier = self.config, read_contents(self.results.folder)
        selected = set(config.studies if "auto" in config.run else config.run)
        if earlier and earlier.run == config.run:
            selected |= {*earlier.studies, *earlier.outdated}
        studies, outdated = list[str](), list[str]()
        for name in dict.fromkeys([*(name for name in config.run if name != "auto"), *config.studies]):
            if name in self._asked:
                studies.append(name)
            elif name in selected and self.results.study(name).exists():
                (studies if self._is_described(name) else outdated).append(name)
        skipped = {name: why for name, why in self.skipped.items() if name not in studies + outdated}
        return ReportContents(run=config.run, studies=studies, outdated=outdated, skipped=skipped)

    @cached_property
    def skipped(self) -> dict[str, str]:
        return skipped_studies(self.config)

    def opening(self, studies: list[PlannedStudy] | None = None) -> str:
        """What a call says before it starts on these studies."""
        lines = list(map(_state, studies or self.studies))
        if self._slower_because:
            lines.append(self._slower_because)
        skipped = {name: why for name, why in self.skipped.items() if name not in self._asked}
        for why in dict.fromkeys(skipped.values()):
            names = " and ".join(name for name, reason in skipped.items() if reason == why)
            lines.append(f"{names}: skipped. {why}".replace("\n", "\n  "))
        return "\n  ".join(["augworth", *lines, f"The report goes to {self.results.report}."])

    def _is_described(self, name: str) -> bool:
        """Whether the study's folder is about the study as the config and the data now make it."""
        try:
            found = read_description(self.results.study(name))
            return found is not None and found.outline == self.study(name).description.outline
        except AugworthError:
            return False

    def _survey(self, name: str, inner_folds: int | None = None) -> list[SurveyedDataset]:
        if (name, inner_folds) not in self._surveyed:
            source, results = self.config.datasets[name].source, self.results
            if inner_folds:
                source = source.model_copy(update={"inner_folds": inner_folds})
            folds = source.describe(results.cache)
            label = f"{name}-search" if inner_folds else name
            self._surveyed[name, inner_folds] = [
                SurveyedDataset(
                    name,
                    source,
                    info,
                    len(folds),
                    results.base(label, digest(info.spec)),
                    results.held_out(name, info.held_out_id),
                )
                for info in folds
            ]
        return self._surveyed[name, inner_folds]

    def _plan(self, name: str, engine: Engine | None = None) -> PlannedStudy:
        study = self.config.studies[name]
        datasets = [fold for dataset in study.datasets for fold in self._survey(dataset)]
        check_fit(self.config, name, datasets)
        allowed = [engine] if engine else allowed_engines(self.config)
        if study.choose:
            return self._plan_choice(name, study.choose.runs, datasets[0], allowed)
        arms_on = partial(expand, self.config, study, datasets, finished=self.results.finished)
        engine, arms = self._choose_engine(arms_on, allowed)
        most_runs = sum(len(arm.run_ids) for arm in arms)
        if study.seeds == "auto":
            arms = self._up_to_the_next_look(name, arms)
        expected = outline(self.config, name, arms, self.results)
        return self._planned_study(engine, arms, expected, most_runs, [arm.data for arm in arms])

    def _plan_choice(
        self, name: str, runs: int, outer: SurveyedDataset, allowed: list[Engine]
    ) -> PlannedStudy:
        choosing = Choosing(self.config, name, outer, self._survey(outer.name, SEARCH_FOLDS), self.results)
        engine, _ = self._choose_engine(choosing.first_arms, allowed)
        state = choosing.state(engine)
        expected = outline(state.config, name, state.confirming, self.results)
        expected = expected.model_copy(update={"search": state.result})
        return self._planned_study(engine, state.arms, expected, runs, [choosing.outer])

    def _planned_study(
        self,
        engine: Engine,
        arms: list[Arm],
        expected: StudyOutline,
        most_runs: int,
        scored: list[SurveyedDataset],
    ) -> PlannedStudy:
        results, scored = self.results, distinct(scored)
        pending = [run for arm in arms for run in self._pending(arm)]
        pools = (results.pool(arm, seed) for arm in arms if arm.spec.regime == "lrr" for seed in arm.run_ids)
        stores = [data.path for data in (*scored, *(arm.data for arm in arms))]
        stores += [*results.embeddings(arms), *(path for arm in arms for path in arm.kept)]
        stores += [folder for arm in arms for folder in recording_folders(arm.ops, arm.data.path)]
        description = StudyDescription.of(expected, [*stores, *pools], results.folder)
        return PlannedStudy(expected.name, engine, arms, pending, expected, description, most_runs, scored)

    def _choose_engine(
        self, arms_on: Callable[[Engine], list[Arm]], allowed: list[Engine]
    ) -> tuple[Engine, list[Arm]]:
        """Under `auto`, a study stays with the device and renderer of most of its finished runs."""
        finished, done = self.results.finished, dict.fromkeys(allowed, 0)
        for engine in allowed if finished else ():
            arms = arms_on(engine)
            recorded = [run_id in finished for arm in arms for run_id in arm.run_ids.values()]
            if all(recorded):
                return engine, arms
            done[engine] = sum(recorded)
        most = [engine for engine, count in done.items() if count == max(done.values())]
        engine, problem = best_engine(most, on_cluster=self.on_cluster)
        self._slower_because = problem or self._slower_because
        return engine, arms_on(engine)

    def _up_to_the_next_look(self, name: str, arms: list[Arm]) -> list[Arm]:
        """`seeds: auto`: the arms with just the seeds that the records so far call for."""
        everything = outline(self.config, name, arms, self.results)

        def look() -> list[tuple[str, str, str, int]]:
            from augworth.analyse.sequential import seeds_wanted

            return [(*key, seeds) for key, seeds in seeds_wanted(everything).items()]

        # Remembered, as a call with nothing to do would otherwise read every prediction.
        files = {path for run in everything.runs for path in (run.path, run.held_out) if path}
        present = sorted((path.name, path.stat().st_mtime_ns) for path in files if path.exists())
        key = digest([everything.model_dump(mode="json"), present, analysis_code()])
        rows = memo(self.results.cache / f"looks-{key}.memo", look)
        wanted = {(dataset, model, augmentation): seeds for dataset, model, augmentation, seeds in rows}
        arms = [arm.up_to(wanted) for arm in arms]
        return [arm for arm in arms if arm.run_ids]

    def _pending(self, arm: Arm) -> Iterator[PendingRun]:
        finished = self.results.finished
        for seed, run_id in arm.run_ids.items():
            probes = [
                ProbeTask(id=probe_id, path=self.results.probe(arm, name, seed), name=name, augmentation=spec)
                for name, spec in arm.probed.items()
                if (probe_id := arm.probe_ids.get((name, seed))) and probe_id not in finished
            ]
            if probes or run_id not in finished:
                yield PendingRun(arm, seed, run_id not in finished, probes)


def _state(study: PlannedStudy) -> str:
    device = "the GPU" if study.engine.device == "cuda" else "the CPU"
    runs = (
        f"{study.to_train:,} of {study.runs:,} runs to train"
        if study.pending
        else f"all {study.runs:,} runs done"
    )
    more = study.pending and study.most_runs > study.runs
    rounds = f" Later rounds may bring that to {study.most_runs:,}." if more else ""
    return f"{study.name}: {runs}, on {device} with the {study.engine.renderer} renderer.{rounds}"
