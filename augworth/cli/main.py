"""The commands and their arguments. Each imports what it needs when it runs, so that help is instant."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from augworth.cli.failure import explain

app = typer.Typer(
    help="What is a data augmentation worth? Run studies with `snakemake --cores all`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Studies = Annotated[list[str] | None, typer.Argument(help="Studies, or `paper`. By default, those of `run`.")]
Files = Annotated[
    list[Path] | None, typer.Option("--configfile", help="Merged over config.yaml; may be repeated.")
]
PoolPath = Annotated[
    Path, typer.Argument(help="A pool: results/pools/<dataset>/<augmentation>-<hash>/seed-<n>.zarr")
]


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
    def command(studies: Studies = None, configfile: Files = None) -> None:
        from augworth.cli.stages import load_plan, run_stage

        run_stage(name, load_plan(studies, configfile))


_stage("prepare", "Build the base stores, or check and repair those that exist, without Snakemake.")
_stage("pool", "Build the pools, also those of finished runs, without Snakemake.")
_stage("train", "Do all that is left, one job after another, without Snakemake.")
_stage("report", "Build tables, figures and the report from the runs that are finished so far.")


@app.command(hidden=True)
def job(marker: Path, threads: int = 1, minutes: float | None = None) -> None:
    """Do the job whose file lies beside MARKER, then create MARKER."""
    from augworth.cli.stages import run_job

    run_job(marker, threads, minutes)


def main() -> None:
    try:
        app(prog_name="augworth")
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        sys.exit(f"augworth: {message}")
