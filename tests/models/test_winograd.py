"""The small CNN on Winograd convolutions, against torch's own layers in double precision."""

import copy
import random

import pytest
import torch

from augworth.models.architectures.small import SmallCnn
from augworth.models.winograd.cnn import WinogradCnn
from augworth.store.base import SampleFormat
from augworth.train import network
from augworth.train.stopping import Interrupted, StopPolicy
from tests.train.runs import EPOCHS, arm, trained

WIDE = {"type": "small_cnn", "width": 16}


def pair(shape, batch_norm=True):
    form = SampleFormat(kind="image", shape=shape, view=shape)
    plain = SmallCnn(width=16, batch_norm=batch_norm).build(form, 5).module
    for name, parameter in plain.named_parameters():
        if parameter.ndim == 1 and name.endswith("weight"):
            torch.nn.init.normal_(parameter)
    return WinogradCnn(copy.deepcopy(plain)), plain.double()


def assert_close(ours, exact):
    assert (ours - exact).abs().max() <= 1e-4 * exact.abs().max()


@pytest.mark.parametrize("case", range(16))
def test_outputs_gradients_and_running_statistics_are_torchs(case):
    torch.manual_seed(case)
    pick = random.Random(case).choice
    height, width, channels = pick(range(8, 24)), pick(range(8, 36)), (1, 3)[case % 2]
    ours, exact = pair((height, width, channels), batch_norm=case % 3 > 0)
    for samples, training in ((pick([3, 4, 5, 18]), True), (7, True), (pick([1, 2, 9]), False)):
        x, towards = torch.randn(samples, channels, height, width), torch.randn(samples, 5)
        outputs = [ours.train(training)(x), exact.train(training)(x.double())]
        assert_close(*outputs)
        gradients = [
            torch.autograd.grad((logits * towards).sum(), list(model.parameters()))
            for logits, model in zip(outputs, (ours, exact), strict=True)
        ]
        for own, other in zip(*gradients, strict=True):
            assert_close(own, other)
    assert list(ours.state_dict()) == list(exact.state_dict())
    for name, tensor in exact.state_dict().items():
        assert_close(ours.state_dict()[name], tensor)


def test_batches_of_one_shape_leave_each_other_alone():
    torch.manual_seed(0)
    ours, exact = pair((10, 14, 1))
    for _ in range(2):
        first, between, second = torch.randn(3, 6, 1, 10, 14)
        for model, kind in ((ours, torch.float32), (exact, torch.float64)):
            waiting = model(first.to(kind))
            with torch.no_grad():
                model(between.to(kind))
            model(second.to(kind)).square().sum().backward()
            waiting.square().sum().backward()
        for own, other in zip(ours.parameters(), exact.parameters(), strict=True):
            assert_close(own.grad, other.grad)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_value_that_is_not_finite_reaches_its_own_samples_logits_alone(value, channels):
    x = torch.randn(6, channels, 12, 12)
    x[2, 0, 5, 6] = value
    finite = pair((12, 12, channels))[0].eval()(x).isfinite().all(1)
    assert finite.tolist() == [True, True, False, True, True, True]


def test_no_samples_give_no_logits():
    assert pair((8, 8, 1))[0].eval()(torch.zeros(0, 1, 8, 8)).shape == (0, 5)


def test_a_run_repeats_exactly_and_lrr_with_a_variant_an_epoch_is_mrr(tmp_path, bases):
    base = bases()
    tasks = [arm(tmp_path, base, ["rotate", "mixup"], k, model=WIDE) for k in (None, EPOCHS)]
    assert isinstance(network.Network(tasks[0].spec, base.attributes, 0).body, WinogradCnn)
    mrr, lrr = map(trained, tasks)
    assert mrr.numbers == lrr.numbers


@pytest.mark.parametrize("began_plain", [False, True])
def test_a_run_goes_on_from_its_checkpoint_and_from_one_of_torchs_layers(
    tmp_path, bases, monkeypatch, began_plain
):
    base = bases()
    whole, stopped = (arm(tmp_path, base, model=WIDE) for _ in range(2))
    policy = StopPolicy(advance=lambda done: setattr(policy, "terminated", done > 0.4))
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(network, "uses_winograd", lambda *_: not began_plain)
        trained(stopped, policy)
    resumed, expected = trained(stopped), trained(whole)
    assert resumed.record.loss_original == pytest.approx(expected.record.loss_original, rel=1e-3)
    assert began_plain or resumed.numbers == expected.numbers
