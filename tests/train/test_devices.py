"""What must hold on a GPU. Each test has a twin on the CPU, unless it is about CUDA itself."""

import shutil
import threading
from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from augworth.evaluate.recording import _provenance
from augworth.jobs.training import train
from augworth.train import loader
from augworth.train.data import RunData
from augworth.train.device import use_device
from augworth.train.network import Network
from augworth.train.spec import Limits
from augworth.train.stopping import StopPolicy
from tests.jobs.project import Project, tiny
from tests.stores import CLASSIC, DEVICES
from tests.train.runs import CNN, DROPOUT, arm, result, trained
from tests.train.test_resume import interrupt

OPS = [*CLASSIC, "gaussian_noise", "mixup"]
SGD = {"optimizer": "sgd", "lr": 0.01}


@pytest.mark.gpu
def test_the_first_epoch_on_a_gpu_is_that_on_the_cpu(tmp_path, bases, dali):
    cpu, gpu = (
        trained(arm(tmp_path, bases(), OPS, renderer="dali", device=device, **SGD)).record
        for device in ("cpu", "cuda")
    )
    assert gpu.loss_train[0] == pytest.approx(cpu.loss_train[0], rel=0.01)


@pytest.mark.parametrize("device", DEVICES)
def test_a_streamed_run_in_mixed_precision_resumes_exactly(tmp_path, bases, dali, device):
    options = {"renderer": "dali", "device": device, "deterministic": True, "precision": "bfloat16"}
    model = {"type": "resnet9", "width": 2}
    undisturbed, task = (arm(tmp_path, bases(block=4), OPS, 2, model=model, **options) for _ in range(2))
    interrupt(task, 0.35)
    assert trained(task, memory_bytes=0, gpu_share=0).numbers == trained(undisturbed).numbers


@pytest.mark.gpu
def test_no_step_within_an_epoch_waits_for_the_gpu(tmp_path, bases, dali):
    """The run is one piece, which the first step loads. Steps 7 to 9 of 20 close no epoch."""

    def advance(done):
        torch.cuda.set_sync_debug_mode("error" if 6 <= round(20 * done) < 9 else "default")

    task = arm(tmp_path, bases(), OPS, renderer="dali", device="cuda", precision="bfloat16", model=DROPOUT)
    try:
        assert not trained(task, StopPolicy(advance=advance)).record.diverged
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_no_step_moves_a_value_between_host_and_device(tmp_path, bases, optimizer):
    """The twin of the test above: on a GPU, each of these operators would wait for it."""
    waiting = {
        "_local_scalar_dense",
        "lift_fresh",
        "index",
        "index_put_",
        "nonzero",
        "masked_select",
        "equal",
    }
    steps = [set()]

    class Spy(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            steps[-1].add(operator.overloadpacket.__name__)
            return operator(*args, **kwargs or {})

    task = arm(tmp_path, bases(block=4), OPS, optimizer=optimizer, label_smoothing=0.1)
    with Spy():
        trained(task, StopPolicy(advance=lambda done: steps.append(set())))
    assert all("convolution_backward" in step for step in steps[:20])
    # Every fifth step ends an epoch, and then asks whether the run has diverged.
    assert [number for number in range(1, 20) if steps[number] & waiting] == [4, 9, 14, 19]


@pytest.mark.parametrize("device", DEVICES)
def test_the_training_thread_loads_nothing_once_it_has_begun(tmp_path, bases, dali, monkeypatch, device):
    """On the CPU only streamed data is loaded in the background."""
    load, places = RunData.load, []

    def noting(*arguments, **options):
        on_main_stream = device == "cuda" and torch.cuda.current_stream() == torch.cuda.default_stream()
        places.append(on_main_stream or threading.current_thread() is threading.main_thread())
        return load(*arguments, **options)

    monkeypatch.setattr(RunData, "load", noting)
    trained(arm(tmp_path, bases(block=4), OPS, renderer="dali", device=device))
    # The curves' originals come first. Each epoch then has two windows and the curves' variants.
    assert places == [True] + [False] * 3 * 4


@pytest.mark.gpu
@pytest.mark.parametrize("renderer", ["dali", "cpu"])
def test_loading_on_its_own_stream_overwrites_no_batch_that_is_still_queued(tmp_path, bases, dali, renderer):
    """With each step held up, the loader runs as far ahead of the GPU as it can."""
    options = {"renderer": renderer, "device": "cuda", "deterministic": True}
    prompt, delayed = (arm(tmp_path, bases(block=1), OPS, **options) for _ in range(2))
    held_up = StopPolicy(advance=lambda done: torch.cuda._sleep(10**8))
    assert trained(delayed, held_up, gpu_share=0).numbers == trained(prompt).numbers


def test_a_piece_is_finished_on_the_loading_stream_before_training_gets_it(monkeypatch):
    """The twin of the test above, with stand-ins that note what is asked of torch."""
    events, this_thread = [], threading.local()
    stream = SimpleNamespace(synchronize=lambda: events.append("waited"))
    monkeypatch.setattr(loader, "_loading_stream", lambda device: stream)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setattr(torch.cuda, "set_stream", lambda stream: setattr(this_thread, "stream", stream))
    monkeypatch.setattr(
        torch.cuda, "current_stream", lambda device: getattr(this_thread, "stream", "training")
    )

    def pieces():
        events.append(torch.cuda.current_stream(0))
        yield loader.Batch(*[SimpleNamespace(record_stream=events.append)] * 3)

    for _ in loader._loaded_on_own_stream(pieces(), torch.device("cuda", 0)):
        events.append("used")
    assert events == [stream, "waited", "training", "training", "training", "used"]


@pytest.mark.parametrize(("capability", "expected"), [(7, torch.float32), (8, torch.bfloat16)])
def test_bfloat16_runs_only_where_the_card_has_it(tmp_path, bases, monkeypatch, capability, expected):
    """A stand-in card answers torch's questions, and the CPU does the work."""
    card = SimpleNamespace(major=capability, total_memory=2**33)
    for name, answer in {
        "is_available": True,
        "current_device": 0,
        "get_device_properties": card,
        "get_device_name": "stand-in",
    }.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    spec, types = arm(tmp_path, bases(), device="cuda", precision="bfloat16").spec, []
    network = Network(spec, bases().attributes, 0)
    network.body.register_forward_hook(lambda module, inputs, logits: types.append(logits.dtype))
    network(torch.zeros(1, 2, 16, 20, 3))
    assert types == [expected]
    assert f"torch.{_provenance(spec, 0).precision}" == str(expected)


def test_float32_on_a_gpu_is_not_tf32(tmp_path, bases, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    use_device(arm(tmp_path, bases(), device="cuda").spec)
    assert "tf32" not in (torch.backends.cudnn.conv.fp32_precision, torch.backends.cuda.matmul.fp32_precision)


@pytest.mark.gpu
def test_a_float32_convolution_on_a_gpu_keeps_more_digits_than_tf32(tmp_path, bases):
    device = use_device(arm(tmp_path, bases(), device="cuda").spec)
    x, weight = torch.randn(32, 64, 32, 32), torch.randn(64, 64, 3, 3)
    exact = torch.conv2d(x.double(), weight.double())
    error = torch.conv2d(x.to(device), weight.to(device)).cpu() - exact
    # TF32 has ten bits of mantissa, which gives about 3e-4.
    assert error.norm() / exact.norm() < 5e-5


@pytest.mark.parametrize("model", [{"type": "mlp"}, CNN], ids=["mlp", "batch norm"])
@pytest.mark.parametrize(
    ("device", "mode"),
    [
        ("cpu", "cuda_graphs"),
        *(pytest.param("cuda", m, marks=pytest.mark.gpu) for m in (True, "cuda_graphs")),
    ],
)
def test_a_job_compiles_once_and_trains_as_without(tmp_path, bases, require, device, mode, model):
    from torch._dynamo.utils import counters

    require(shutil.which("g++"), "torch.compile needs g++")
    options = {"model": model, "seeds": (0, 1, 2), "device": device, "batch_size": 12, **SGD}
    plain, compiled = (arm(tmp_path, bases(), ["mixup"], compile=each, **options) for each in (False, mode))
    torch.compiler.reset()
    counters.clear()
    train([plain, compiled], Limits(), StopPolicy())
    assert counters["stats"]["unique_graphs"] == 1
    for one, other in zip(plain.runs, compiled.runs, strict=True):
        assert result(other).record.loss_train == pytest.approx(result(one).record.loss_train, rel=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_a_study_through_snakemake_with_dali(tmp_path, dali, device):
    study = {"k": [4], "train": {"epochs": 4, "batch_size": 10, "deterministic": True}}
    project = Project(tmp_path, tiny(**study) | {"device": device, "renderer": "dali"})
    project.snakemake()
    runs = project.table("tiny")
    lrr, mrr = (runs[runs.regime == regime] for regime in ("lrr", "mrr"))
    assert lrr.final_loss.tolist() == mrr.final_loss.tolist()
    assert set(mrr.renderer) == {"dali"}
    assert set(runs.device.str.startswith("CPU")) == {device == "cpu"}
