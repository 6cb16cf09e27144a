"""On which device a study trains, and with which renderer."""

import importlib.util
import itertools
from typing import NamedTuple, get_args

from augworth.config.schema import Config
from augworth.errors import AugworthError
from augworth.plan.gpus import try_gpus
from augworth.render.spec import Device, RendererName
from augworth.text import counted


class Engine(NamedTuple):
    """A device to train on, and a renderer for the variants."""

    device: Device
    renderer: RendererName


def has_dali() -> bool:
    return bool(importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali"))


def allowed_engines(config: Config) -> list[Engine]:
    every = itertools.starmap(Engine, itertools.product(get_args(Device), get_args(RendererName)))
    return [
        e for e in every if config.device in ("auto", e.device) and config.renderer in ("auto", e.renderer)
    ]


def best_engine(choices: list[Engine], *, on_cluster: bool) -> tuple[Engine, str | None]:
    """The fastest that works here, and why that is not a faster one. A cluster's GPUs cannot be tried."""
    problem = None
    if len({engine.device for engine in choices}) > 1:
        device = "cuda" if on_cluster or try_gpus().usable else "cpu"
        problem = try_gpus().problem if device == "cpu" else None
        choices = [engine for engine in choices if engine.device == device]
    if len(choices) == 1:
        return choices[0], problem
    if choices[0].device == "cpu" or not has_dali():
        return Engine(choices[0].device, "cpu"), problem
    problem = None if on_cluster else try_gpus().dali_problem
    return Engine("cuda", "cpu" if problem else "dali"), problem


def check_engine(study: str, engine: Engine, gpus: int, *, on_cluster: bool) -> None:
    """Fails before any work where the config, or a study's finished runs, ask for what is not here."""
    if engine.renderer == "dali" and not has_dali():
        raise AugworthError(f"The study {study} needs DALI, which is not installed. Set `renderer: cpu`.")
    if engine.device == "cpu" or on_cluster:
        return
    trial = try_gpus()
    if len(trial.usable) < gpus:
        raise AugworthError(
            f"The study {study} needs {counted(gpus, 'GPU')}, as its config or its finished runs say, but "
            f"{len(trial.usable)} can be used. Run it where there are enough, or set `device: cpu` to train it "
            f"all on the CPU. {trial.problem or ''}".strip()
        )
    if engine.renderer == "dali" and trial.dali_problem:
        raise AugworthError(f"The study {study} needs DALI, but {trial.dali_problem}. Set `renderer: cpu`.")
