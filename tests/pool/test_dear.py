"""A slow transform is paid for once."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import augworth
from augworth.config.load import load_config
from augworth.errors import AugworthError
from augworth.jobs.execute import execute
from augworth.jobs.schedule import Schedule
from augworth.plan.plan import Plan
from augworth.pool.builder import PoolBuilder
from augworth.render.renderer import Renderer
from augworth.store.kept import KeptSamples
from augworth.store.records import ProbeRecord, read_record
from tests.pool.studies import birds, plan, records, run, settings

SLEEPY = {"slow": [{"call": {"path": "tests.pool.dear.sleepy"}}]}
ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def calls():
    return Path("calls.txt").read_text().split() if Path("calls.txt").exists() else []


def test_a_sleeping_transform_is_called_only_for_pools_and_air_across_a_kill_and_a_larger_k():
    birds(6, ("train", "test"))
    seeds, samples, air = 2, 12, 3

    def config(k, air_samples=air):
        return settings(SLEEPY, k=k, mrr=False, seeds=seeds, air_samples=air_samples)

    Path("slow").touch()
    code = "import json, sys; from tests.pool.studies import run; run(json.loads(sys.argv[1]))"
    process = subprocess.Popen(
        [sys.executable, "-c", code, json.dumps(config([1, 2]))], start_new_session=True
    )
    try:
        deadline = time.monotonic() + 300
        while len(calls()) < 4 and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    Path("slow").unlink()
    assert 4 <= len(calls()) < samples, "the kill falls within the first chunk"
    # The call that the kill cut short never gave a variant.
    Path("calls.txt").write_text("\n".join([*calls()[:-1], ""]))

    first = run(config([1, 2]))
    assert len(calls()) == len(set(calls())) == seeds * (2 * samples + 2 * air)
    assert {each.samples for r in records(first).values() for each in r.invariance.values()} == {air}
    assert run(config([1, 2, 4])).to_train == seeds
    assert len(calls()) == len(set(calls())) == seeds * (4 * samples + 2 * air)
    run(config([1], air_samples=air + 1))
    assert len(calls()) == len(set(calls())) == seeds * (4 * samples + 2 * (air + 1))


def test_jobs_that_share_a_pool_make_each_variant_once_in_any_order():
    birds(6, ("train", "test"))
    schedule = Schedule(Plan(load_config((), settings(SLEEPY, k=[1], mrr=False))))
    schedule.add_pools(schedule.plan.studies)
    *earlier, filling = schedule.jobs.values()
    for job in earlier:
        execute(job, threads=1)
    (task,) = filling.work.pools
    for part in (3, 2, 1, 0, 0):
        PoolBuilder(task, Renderer("cpu")).fill(part, 4)
    assert len(calls()) == len(augworth.open_pool(task.path)[0]) == 12


def test_kept_variants_give_the_numbers_of_those_rendered_afresh():
    birds(6, ("train", "test"))
    ops = {"shift": [{"call": {"path": "tests.pool.dear.shifted"}}, "mixup"]}
    results = []
    for mrr in (False, True):
        study = run(settings(ops, k=[2], mrr=mrr, air_samples=7) | {"results": f"results-{mrr}"})
        record, probe = records(study)["shift", 2, 0], read_record(study.outline.probes[0].path, ProbeRecord)
        results.append((record.id, record.loss_train, record.invariance, probe.id, probe.invariance))
    assert results[0] == results[1]
    assert list(Path("results-False/kept").glob("*/*.bin"))


def test_air_is_bounded_by_default_where_variants_are_dear_and_finished_runs_keep_their_names():
    def arm(**keys):
        config = settings(SLEEPY, k=[1], **keys) | {"datasets": {"birds": {"type": "digits"}}}
        study = plan(config)
        return study.arms[1].spec.augmentation.air_samples, study.outline.runs[1].path

    on_all, bounded = arm(mrr=True), arm(mrr=False)
    assert (on_all[0], bounded[0]) == (None, 256)
    assert arm(mrr=False, air_samples=901) == on_all != bounded
    on_all[1].parent.mkdir(parents=True)
    on_all[1].touch()
    assert arm(mrr=False) == on_all
    assert arm(mrr=False, air_samples=256) == bounded


def test_dear_variants_keep_their_pixels_before_all_others_or_are_refused():
    birds(6, ("train", "test"))
    variant_gb = 12 * 16 * 16 * 3 / 1e9

    def stored(variants):
        config = settings({"quick": ["mixup"]} | SLEEPY, k=[4], mrr=False)
        planned = Plan(load_config((), config | {"disk_budget_gb": (variants + 0.5) * variant_gb}))
        pools = Schedule(planned).add_rounds().pools
        return {arm.augmentation: pools.task(arm, 0).stored for arm in planned.studies[0].arms[1:]}

    assert stored(5) == {"quick": 1, "slow": 4}
    with pytest.raises(AugworthError, match=r"every variant of slow .*`disk_budget_gb`"):
        stored(3)


@given(st.lists(st.integers(0, 9), max_size=12), st.integers(0, 400), st.booleans())
def test_a_cut_or_altered_file_of_kept_samples_costs_only_what_it_lost(tmp_path_factory, numbers, at, cut):
    file, made = tmp_path_factory.mktemp("kept") / "samples.bin", []

    def get(numbers):
        def make(positions):
            made.extend(np.take(numbers, positions))
            return np.take(numbers, positions)[:, None] * [1, 2]

        samples = KeptSamples(file, (2,), "int64").get(list(map(str, numbers)), make, multiple=1)
        assert samples.tolist() == [[n, 2 * n] for n in numbers]

    get(list(range(10)))
    content = bytearray(file.read_bytes())
    entry = len(content) // 10
    if at < len(content):
        content[at:] = b"" if cut else bytes([content[at] ^ 1]) + content[at + 1 :]
    file.write_bytes(content)
    made.clear()
    get(numbers)
    get(numbers)
    lost = range(at // entry, 10 if cut else at // entry + 1)
    assert made == [n for n in numbers if n in lost]
