"""Running a request under a name of its own, and keeping the config that it ran."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from filelock import FileLock

from augworth.api.request import Request, free_name
from augworth.config.references import RESERVED
from augworth.errors import AugworthError
from augworth.jobs import local
from augworth.jobs.choosing import choose
from augworth.plan.description import study_folder
from augworth.plan.plan import Plan
from augworth.render.callables import end_workers
from augworth.store.files import write_text
from augworth.store.identity import digest

_HEADER = """\
# Call {call}
# `augworth train --configfile <this file>` repeats it, as does `snakemake --configfile` in a project.
"""


def run(
    request: Request,
    name: str | None,
    *,
    cores: int | None,
    progress: bool,
    minutes: float | None = None,
    started: float | None = None,
) -> Path:
    """Gives the study's folder. `minutes` count from `started`, a `time.monotonic()`."""
    results, call = Path(request.sections["results"]), digest([request.written(""), minutes])
    if name in request.taken:
        raise AugworthError(f"The config has a study {name} already. Give another `name`.")
    # A mistake shows before the call takes a name.
    request.config(name or "study")
    with FileLock(results / "jobs" / ".names.lock"):
        others = _OtherCalls(results, call, request)
        if name and name in others:
            print(f"augworth: this replaces the tables of the earlier study {name}.", file=sys.stderr)
        name = name or free_name(request.data_name, others)
        _write_config(request, name, call)
    if progress:
        print(f"{request.opening}\nConfig: {config_file(results, name)}", file=sys.stderr, flush=True)
    config = request.config(name)
    # A budget of minutes first times a few steps here.
    with _process_on_loan() if cores == 1 or minutes else nullcontext():
        if config.studies[name].choose is None:
            local.run(Plan(config, [name]), cores=cores, progress=progress)
        else:
            config = choose(config, name, minutes=minutes, cores=cores, progress=progress, started=started)
            chosen = config.studies[name].choose
            assert chosen
            _write_config(replace(request, study=request.study | {"choose": chosen.spec()}), name, call)
    return study_folder(results, name)


def config_file(results: Path, name: str) -> Path:
    return results / "configs" / f"{name}.yaml"


class _OtherCalls:
    """The names that belong to a study of the config, or to another call than this."""

    def __init__(self, results: Path, call: str, request: Request) -> None:
        self._results, self._header, self._taken = results, _HEADER.format(call=call), request.taken

    def __contains__(self, name: object) -> bool:
        if name in RESERVED or name in self._taken:
            return True
        file = config_file(self._results, str(name))
        if file.exists():
            return not file.read_text("utf-8").startswith(self._header)
        return study_folder(self._results, str(name)).exists()


def _write_config(request: Request, name: str, call: str) -> None:
    text = yaml.safe_dump(request.written(name), sort_keys=False, allow_unicode=True, default_flow_style=None)
    write_text(config_file(Path(request.sections["results"]), name), _HEADER.format(call=call) + text)


@contextmanager
def _process_on_loan() -> Iterator[None]:
    """Training in the caller's process needs torch's defaults, seeds every generator, and starts workers."""
    import torch

    with ExitStack() as restore, torch.random.fork_rng(devices=[]), torch.enable_grad():
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        restore.callback(torch.set_default_dtype, torch.get_default_dtype())
        restore.callback(end_workers)
        torch.set_default_dtype(torch.float32)
        yield
