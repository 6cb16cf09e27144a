"""The commands and their arguments. Each imports what it needs when it runs, so that help is instant."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from augworth.jobs.failure import explain, noting_failure

app = typer.Typer(
    help="What is a data augmentation worth? `augworth choose DATA` finds one for your data, "
    "and `snakemake --cores all` runs studies.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Studies = Annotated[list[str] | None, typer.Argument(help="Studies, or `paper`. By default, those of `run`.")]
Files = Annotated[
    list[Path] | None, typer.Option("--configfile", help="Merged over config.yaml; may be repeated.")
]
Cores = Annotated[int | None, typer.Option(min=1, help="How many cores to use; by default all.")]
Log = Annotated[Path, typer.Option(help="For warnings, and the cause of a failure.")]
PoolPath = Annotated[
    Path, typer.Argument(help="A pool: results/pools/<dataset>/<augmentation>-<hash>/seed-<n>.zarr")
]


@app.command()
def choose(
    data: Annotated[
        str,
        typer.Argument(help="A folder of images or sound with a folder a class, a label list, or an .npz."),
    ],
    test: Annotated[str | None, typer.Option(help="Held-out data, if DATA has none.")] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="A name of the config, torchvision or timm, or an import path. By default small_cnn."
        ),
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="The time to take; by default 10.")] = None,
    runs: Annotated[
        int | None, typer.Option(help="Or the runs to train, the confirmation's included.")
    ] = None,
    size: Annotated[int | None, typer.Option(help="The side that images are resized to.")] = None,
    epochs: Annotated[int | None, typer.Option(help="By default they follow the size of the data.")] = None,
    pretrained: Annotated[
        bool | None, typer.Option(help="By default, if a timm name ends in its weights, as .a1_in1k.")
    ] = None,
    frozen: Annotated[bool, typer.Option("--frozen", help="Train only a pretrained model's head.")] = False,
    labels: Annotated[str | None, typer.Option(help="A label list for the files of DATA.")] = None,
    results: Annotated[
        Path | None, typer.Option(help="The folder for all output; by default results.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The study's name; by default that of DATA.")] = None,
    cores: Cores = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", help="Any key of the config, such as fit=pad or train.lr=0.01; may be repeated."
        ),
    ] = None,
) -> None:
    """Find the best augmentation for DATA, say what it gains, and write it as choice.py. It needs no config."""
    how = {"name": name, "cores": cores, "runs": runs, "minutes": minutes, "started": time.monotonic()}
    from augworth.cli.choose import run_choose

    options = {
        "size": size,
        "pretrained": pretrained,
        "frozen": frozen or None,
        "labels": labels,
        "results": results,
    }
    assignments = [*(settings or ()), *([] if epochs is None else [f"train.epochs={epochs}"])]
    run_choose(data, test, model, options, assignments, **how)


@app.command()
def init(folder: Path) -> None:
    """Make FOLDER a project in which `snakemake --cores all` runs."""
    from augworth.cli.init import create_project

    create_project(folder)


@app.command()
def plan(
    studies: Studies = None,
    configfile: Files = None,
    probe: Annotated[
        bool, typer.Option(help="Time a few steps of each model, to estimate the duration.")
    ] = True,
) -> None:
    """Show the runs, steps, disk, files and time that are left, before any compute."""
    from augworth.cli.forecast import show_forecast
    from augworth.cli.stages import load_plan

    show_forecast(load_plan(studies, configfile), timed=probe)


@app.command()
def inspect(
    pool: PoolPath,
    sheet: Annotated[
        Path | None, typer.Option(help="Where to save the contact sheet; by default beside the pool.")
    ] = None,
) -> None:
    """Describe a pool, and draw originals beside their variants."""
    from augworth.cli.pools import inspect_pool

    inspect_pool(pool, sheet)


@app.command()
def verify(
    pool: PoolPath,
    repair: Annotated[bool, typer.Option("--repair", help="Render damaged chunks again.")] = False,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Let a repair run the pool's `call` op.")
    ] = False,
) -> None:
    """Check every chunk of a pool against its manifest."""
    from augworth.cli.pools import verify_pool

    verify_pool(pool, repair=repair, trust_code=trust_code)


def _stage(name: str, description: str) -> None:
    @app.command(name, help=description)
    def command(studies: Studies = None, configfile: Files = None, cores: Cores = None) -> None:
        from augworth.cli.stages import load_plan, run_stage

        run_stage(name, load_plan(studies, configfile), cores)


_stage("prepare", "Build the base stores, or check and repair those that exist, without Snakemake.")
_stage("pool", "Build the pools, also those of finished runs, without Snakemake.")
_stage("train", "Do all that is left on this machine, without Snakemake.")


@app.command()
def report(
    studies: Studies = None,
    configfile: Files = None,
    results: Annotated[
        Path | None,
        typer.Option(help="Use this results folder or unpacked bundle alone, with no config or data."),
    ] = None,
) -> None:
    """Build tables, figures and the report from the runs that are finished so far."""
    if results is None:
        from augworth.cli.stages import load_plan, run_stage

        run_stage("report", load_plan(studies, configfile))
        return
    from augworth.jobs.tables import rebuild

    rebuild(results, studies or [])
    print(f"The report is {results / 'report.html'}.")


@app.command()
def bundle(
    out: Annotated[Path, typer.Argument(help="The archive to write, such as supplement.zip.")],
    studies: Annotated[list[str] | None, typer.Argument(help="By default, those of the report.")] = None,
    configfile: Files = None,
    results: Annotated[Path | None, typer.Option(help="The results folder; by default the config's.")] = None,
) -> None:
    """Pack what `report --results` needs, with no pixels, weights or file names of your data."""
    from augworth.cli.bundle import write_bundle
    from augworth.config.load import load_config

    write_bundle(out, results or load_config(configfile or ()).results, studies or [])


@app.command()
def clean(
    configfile: Files = None,
    yes: Annotated[bool, typer.Option("--yes", help="Delete them.")] = False,
) -> None:
    """List the pools, base stores, checkpoints and weights that no study needs."""
    from augworth.cli.clean import clean
    from augworth.config.load import load_config

    clean(load_config(configfile or ()), delete=yes)


@app.command(hidden=True)
def job(marker: Path, log: Log, threads: int = 1, minutes: float | None = None) -> None:
    """Do the job whose file lies beside MARKER, then create MARKER."""
    from augworth.cli.running import logged, run_job

    with logged(log):
        run_job(marker, threads, minutes)


@app.command(hidden=True)
def tables(description: Path, log: Log) -> None:
    """Make the tables and figures of the study whose study.json is DESCRIPTION."""
    from augworth.cli.running import logged
    from augworth.jobs.tables import make_tables

    results, study = description.parents[2], description.parent.name
    with logged(log), noting_failure(results, study):
        make_tables(results, study)


@app.command(hidden=True)
def table(path: Path, log: Log) -> None:
    """Make the one table of a study that PATH names."""
    from augworth.cli.running import logged
    from augworth.jobs.tables import make_table

    with logged(log):
        make_table(path.parents[2], path.parent.name, path.stem)


@app.command(hidden=True)
def page(path: Path, log: Log) -> None:
    """Write a results folder's report, at PATH."""
    from augworth.cli.running import logged
    from augworth.jobs.tables import make_report

    with logged(log):
        make_report(path.parent)


def main() -> None:
    try:
        app(prog_name="augworth")
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        sys.exit(f"augworth: {message}")
