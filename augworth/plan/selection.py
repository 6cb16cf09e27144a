"""Which studies a call is about."""

from collections.abc import Iterable

from augworth.config.load import shipped_studies
from augworth.config.schema import Config
from augworth.errors import AugworthError
from augworth.settings import unknown


def select(config: Config, targets: Iterable[str]) -> list[str]:
    """A target is `all`, `paper` or a study. The first two pass over shipped studies that have no data."""
    chosen = []
    for target in (name for each in targets for name in (config.run if each == "all" else [each])):
        several = target in ("auto", "paper")
        if not several and target not in config.studies:
            raise AugworthError(unknown("study", target, config.studies))
        for name in config.studies if several else [target]:
            problem = lacking_data(config, name, may_download=target != "auto")
            if problem is None:
                chosen.append(name)
            elif not (several and name in shipped_studies()):
                raise AugworthError(f"The study {name} has no data. {problem}")
    return list(dict.fromkeys(chosen))


def skipped_studies(config: Config) -> dict[str, str]:
    """Those that `run: auto` passes over, with the reason."""
    names = shipped_studies() if "auto" in config.run else []
    return {name: problem for name in names if (problem := lacking_data(config, name, may_download=False))}


def lacking_data(config: Config, study: str, *, may_download: bool) -> str | None:
    for name in config.studies[study].datasets:
        source = config.datasets[name].source
        if (problem := source.missing()) and not (may_download and source.downloads()):
            return problem
    return None
