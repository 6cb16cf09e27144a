"""How much a prediction batch holds, and what running out of memory says."""

import numpy as np
import pytest
import torch

from augworth.errors import AugworthError
from augworth.evaluate.evaluator import prediction_batch_size
from augworth.jobs.failure import explain
from tests.train.runs import arm, trained

GB = 2**30


@pytest.mark.parametrize(
    ("side", "recipe", "share", "expected"),
    [
        (32, {"batch_size": 512}, 80 * GB, 2048),
        (32, {"batch_size": 512}, 6 * GB, 768),
        (32, {"batch_size": 512}, 2 * GB, 512),
        (32, {"batch_size": 512, "deterministic": True}, 80 * GB, 512),
        (32, {"batch_size": 4}, 2 * GB, 64),
        (224, {"batch_size": 256, "gpus": 8}, 4 * GB, 32),
        (2048, {"batch_size": 2}, 24 * GB, 2),
    ],
)
def test_a_gpu_predicts_one_to_four_training_batches_at_once(tmp_path, bases, side, recipe, share, expected):
    spec = arm(tmp_path, bases(), device="cuda", **recipe).spec
    assert prediction_batch_size(spec, (side, side, 3), share) == expected


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity"),
        RuntimeError("CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError(
            "Critical error in pipeline: CUDA allocation failed\nCurrent pipeline object is no longer valid."
        ),
        MemoryError("Can't allocate 201326592 bytes on device 0."),
    ],
)
def test_a_full_gpu_is_one_line_that_says_what_to_lower(error):
    message = explain(error)
    assert message.startswith("The GPU ran out of memory. Lower train.batch_size")
    assert "\n" not in message


def test_a_full_host_is_not_blamed_on_the_gpu(dali):
    from nvidia.dali import Pipeline, fn

    with Pipeline(1, 1, None) as pipeline:
        pipeline.set_outputs(fn.zeros(shape=[2**25, 2**25]))
    for allocate in (pipeline.run, lambda: torch.empty(2**50), lambda: np.empty(2**50)):
        with pytest.raises((MemoryError, RuntimeError)) as failure:
            allocate()
        assert explain(failure.value).startswith("Out of memory. Lower memory_gb")


def test_another_failure_keeps_its_traceback():
    assert explain(RuntimeError("CUDA error: an illegal memory access was encountered")) is None


def test_a_rank_that_runs_out_of_memory_ends_the_job_with_the_same_line(tmp_path, bases):
    with pytest.raises(AugworthError) as failure:
        trained(arm(tmp_path, bases(), model={"path": "tests.train.networks.FullOnSecondRank"}, gpus=2))
    assert explain(failure.value).startswith("The GPU ran out of memory.")
