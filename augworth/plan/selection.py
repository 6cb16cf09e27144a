"""Which studies a call is about, and on which device and renderer each runs."""

import importlib.util
from collections.abc import Iterable

from augworth.config.load import shipped_studies
from augworth.config.schema import Config
from augworth.errors import AugworthError
from augworth.plan.arms import Engine
from augworth.plan.hardware import visible_gpus
from augworth.render.spec import Device, RendererName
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


def has_dali() -> bool:
    return bool(importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali"))


def engines(config: Config, *, on_cluster: bool) -> list[Engine]:
    """All that the config allows, the default first."""
    devices: list[Device] = ["cuda", "cpu"] if on_cluster or visible_gpus() else ["cpu", "cuda"]
    found = []
    for device in devices:
        renderers: list[RendererName] = (
            ["dali", "cpu"] if device == "cuda" and has_dali() else ["cpu", "dali"]
        )
        found += [Engine(device, renderer) for renderer in renderers]
    return [
        e for e in found if config.device in ("auto", e.device) and config.renderer in ("auto", e.renderer)
    ]


def check_engine(study: str, engine: Engine, gpus: int, *, on_cluster: bool) -> None:
    if engine.device == "cuda" and not on_cluster and len(visible_gpus()) < gpus:
        raise AugworthError(
            f"The study {study} needs {gpus} GPU, as its config or its finished runs say, but {len(visible_gpus())} "
            "are visible. Run it where there are enough, or set `device: cpu` to train it all on the CPU."
        )
    if engine.renderer == "dali" and not has_dali():
        raise AugworthError(f"The study {study} needs DALI, which is not installed. Set `renderer: cpu`.")
