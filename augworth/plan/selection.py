"""Which studies a call is about."""

from collections.abc import Iterable

from augworth.config.load import shipped_studies
from augworth.config.schema import Config
from augworth.errors import AugworthError
from augworth.settings import unknown


def select(config: Config, targets: Iterable[str]) -> tuple[list[str], dict[str, str]]:
    """The studies to run, and those skipped with the reason. A target is `all`, `paper` or a study."""
    chosen: list[str] = []
    skipped: dict[str, str] = {}
    shipped = shipped_studies()
    for target in (name for each in targets for name in (config.run if each == "all" else [each])):
        if target not in ("auto", "paper", *config.studies):
            raise AugworthError(unknown("study", target, config.studies))
        for name in config.studies if target in ("auto", "paper") else [target]:
            problem = _lacking(config, name, may_download=target != "auto")
            if problem is None:
                chosen.append(name)
            elif target in ("auto", "paper") and name in shipped:
                skipped[name] = problem
            else:
                raise AugworthError(f"The study {name} has no data. {problem}")
    return list(dict.fromkeys(chosen)), {name: why for name, why in skipped.items() if name not in chosen}


def _lacking(config: Config, study: str, *, may_download: bool) -> str | None:
    for name in config.studies[study].datasets:
        source = config.datasets[name].source
        if (problem := source.missing()) and not (may_download and source.downloads()):
            return problem
    return None
