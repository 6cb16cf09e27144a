"""Doing one job. Each stage is imported only by the job that needs it."""

import functools
import math
import os
import subprocess
import time

from augworth.errors import AugworthError
from augworth.jobs.job import (
    DownloadWork,
    HeldOutWork,
    Job,
    PoolWork,
    PrepareWork,
    TrainWork,
    TrialWork,
)
from augworth.plan.gpus import SLOTS_PER_GPU
from augworth.progress import Progress, share
from augworth.store.files import write_text

_POOL_CACHE_BYTES = 2**26
_TRIAL_SAMPLES = 16
# A job stops this long before its time limit, to save its state; a short one keeps this share for training.
_SAVING_SECONDS, _LEAST_TRAINING_SHARE = 300, 0.6


def execute(job: Job, threads: int, minutes: float | None = None) -> None:
    """`minutes` is the job's time limit on a cluster."""
    started, progress = time.time(), Progress(job.summary)
    match job.work:
        case DownloadWork(item=item):
            from augworth.prepare.download import download

            download(item)
        case TrialWork() as work:
            from augworth.jobs.trial import try_one_batch
            from augworth.prepare.sound.clips import few_clips

            samples = work.dataset.few_samples(_TRIAL_SAMPLES, work.cache)
            clips = functools.partial(few_clips, work.dataset, _TRIAL_SAMPLES, work.cache)
            try_one_batch(samples, work.form, work.classes, work.arms, work.augmentations, clips)
            write_text(work.passed, "")
        case PrepareWork() as work:
            _prepare(work, threads, progress)
        case HeldOutWork(stores=stores, cache=cache):
            from augworth.prepare.held_out import describe_held_out

            for store in stores:
                describe_held_out(
                    store.dataset, store.spec, store.base, store.held_out, cache=cache, workers=threads
                )
        case PoolWork() as work:
            _pool(work, threads, progress)
        case TrainWork() as work:
            limit = 60 * minutes if minutes and job.cluster and "SLURM_JOB_ID" in os.environ else math.inf
            deadline = started + max(limit - _SAVING_SECONDS, limit * _LEAST_TRAINING_SHARE)
            _train(job, work, threads, progress, deadline)


def _prepare(work: PrepareWork, threads: int, progress: Progress) -> None:
    from augworth.prepare.build import prepare_part, prepare_stores

    def advance(done: int, total: int) -> None:
        progress.advance(done / total)

    if ops := work.waveform_ops:
        from augworth.draw.sound.planning import prepare_for

        prepare_for(ops, work.dataset, work.stores, cache=work.cache, workers=threads, progress=advance)
        return
    if work.part is None:
        prepare_stores(work.dataset, work.stores, cache=work.cache, workers=threads, progress=advance)
        return
    part, parts = work.part
    for path, spec in work.stores.items():
        prepare_part(
            work.dataset,
            spec,
            path,
            cache=work.cache,
            workers=threads,
            part=part,
            parts=parts,
            progress=advance,
        )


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
