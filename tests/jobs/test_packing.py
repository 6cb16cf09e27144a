"""How runs are packed into jobs."""

import random

import pytest

from augworth.jobs.packing import job_length


@pytest.mark.parametrize("case", range(40))
def test_packs_keep_every_item_in_order_and_are_about_equal(case):
    pick = random.Random(case)
    costs = [pick.uniform(0.1, 3) for _ in range(pick.randrange(1, 3000))]
    length = job_length(sum(costs), slow_start=case % 5 == 0, at_once=pick.choice([0, 1, 2, 3, 8, 64]))
    packs = list(length.packs(costs, float))
    assert [cost for pack in packs for cost in pack] == costs
    seconds = list(map(sum, packs))
    assert max(seconds) - min(seconds) <= 2 * max(costs)
    assert max(seconds) <= 1.5 * length.seconds + max(costs)


@pytest.mark.parametrize("cores", [2, 3, 8])
@pytest.mark.parametrize("runs", [50, 170, 1000, 9000])
def test_local_jobs_come_in_whole_waves(cores, runs):
    packs = list(job_length(2 * runs, slow_start=False, at_once=cores).packs([1.0] * runs, float))
    assert len(packs) % cores == 0


def test_little_work_does_not_start_a_job_on_every_core():
    assert len(list(job_length(12, slow_start=False, at_once=64).packs([0.1] * 120, float))) == 3
