"""Doing one job. Each stage is imported only by the job that needs it."""

import math
import os
import subprocess
import time

from augworth.errors import AugworthError
from augworth.jobs.job import AggregateWork, DownloadWork, Job, PoolWork, PrepareWork, ReportWork, TrainWork
from augworth.plan.gpus import SLOTS_PER_GPU
from augworth.plan.outline import stamp_file, write_stamp
from augworth.progress import Progress, share

_POOL_CACHE_BYTES = 2**26


def execute(job: Job, threads: int, minutes: float | None = None) -> None:
    """`minutes` is the job's time limit on a cluster."""
    started, progress = time.time(), Progress(job.summary)
    match job.work:
        case DownloadWork(item=item):
            from augworth.prepare.download import download

            download(item)
        case PrepareWork() as work:
            _prepare(work, threads, progress)
        case PoolWork() as work:
            _pool(work, threads, progress)
        case TrainWork() as work:
            limited = job.cluster and minutes and "SLURM_JOB_ID" in os.environ
            seconds = 60 * minutes if limited and minutes else math.inf
            _train(job, work, threads, progress, started + max(seconds - 300, seconds * 0.6))
        case AggregateWork() as work:
            _aggregate(work)
        case ReportWork() as work:
            from augworth.report.page import write_report

            write_report(work.path, work.folders, work.skipped)
            write_stamp(work.path.parent, work.stamp, [work.path])


def _prepare(work: PrepareWork, threads: int, progress: Progress) -> None:
    from augworth.prepare.build import prepare, prepare_part

    def advance(done: int, total: int) -> None:
        progress.advance(done / total)

    if work.part:
        part, parts = work.part
        prepare_part(
            work.dataset, work.spec, work.path, workers=threads, part=part, parts=parts, progress=advance
        )
        return
    # The store's name is the hash of the data as it was planned, which may be days ago in a queue.
    if work.dataset.survey(work.cache).spec != work.spec:
        raise AugworthError(
            f"The raw data of {work.path.name} has changed since this call began. Run it again."
        )
    prepare(work.dataset, work.spec, work.path, workers=threads, progress=advance)


def _pool(work: PoolWork, threads: int, progress: Progress) -> None:
    from augworth.pool.builder import PoolBuilder
    from augworth.render.renderer import Renderer

    spec = work.pools[0].spec.augmentation
    with Renderer(
        spec.renderer, gpu=spec.rendered_on == "cuda", budget=_POOL_CACHE_BYTES, workers=threads
    ) as renderer:
        for done, task in enumerate(work.pools):
            task.spec.augmentation.check_code()
            PoolBuilder(task, renderer).fill(*work.part, share(progress.advance, done, len(work.pools)))


def _train(job: Job, work: TrainWork, threads: int, progress: Progress, deadline: float) -> None:
    from augworth.jobs.training import train
    from augworth.train.spec import Limits
    from augworth.train.stopping import Interrupted, StopPolicy

    gpu_share = 1 if job.cluster or not job.gpu_slots else min(job.gpu_slots / SLOTS_PER_GPU, 1)
    limits = Limits(
        memory_bytes=work.memory_bytes, workers=max(threads // max(job.gpus, 1), 1), gpu_share=gpu_share
    )
    try:
        train(work.arms, limits, StopPolicy(work.checkpoint_seconds, deadline, progress.advance))
    except Interrupted as interruption:
        if interruption.out_of_time:
            # A requeued job is still running to Snakemake, so a run may take any number of time limits.
            subprocess.run(["scontrol", "requeue", os.environ["SLURM_JOB_ID"]], check=False)
        raise AugworthError(str(interruption)) from None


def _aggregate(work: AggregateWork) -> None:
    from augworth.report.build import aggregate_study

    outline, folder = work.outline, work.outline.folder
    stamp_file(folder).unlink(missing_ok=True)
    finished = all(record.path.exists() for record in (*outline.runs, *outline.probes))
    aggregate_study(outline)
    if finished:
        write_stamp(folder, work.stamp, (path for path in folder.rglob("[!.]*") if path.is_file()))
