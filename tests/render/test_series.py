"""The ops on time series, under both renderers, against cases worked by hand."""

import numpy as np
import pytest

from augworth.draw.augmentation import incompatibility
from augworth.draw.op import OpContext
from augworth.draw.ops import parse_op
from tests.stores import make_base, render
from tests.train.runs import arm, trained

STEPS = 40
# Volts, kilopascals, and more channels than an image can have.
MEAN, STD = np.array([0.001, 101, 0, 0, -5]), np.array([0.002, 2, 1, 1, 30])


@pytest.fixture(params=["cpu", "dali"])
def renderer(request, dali):
    return request.param


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    x = np.random.default_rng(0).normal(MEAN, STD, (48, STEPS, 5))
    return make_base(tmp_path_factory.mktemp("series") / "base", "series", (STEPS, 5), x=x)


def standard(x, base):
    return (x - base.attributes.mean) / base.attributes.std


@pytest.mark.parametrize(("op", "spread"), [("gaussian_noise", 0.1), ("uniform_noise", 0.1 / np.sqrt(3))])
def test_noise_is_in_units_of_each_channels_deviation(base, renderer, op, spread):
    x, _, out = render(base, [op], renderer)
    assert (out - x).std(axis=(0, 1)) == pytest.approx(spread * STD, rel=0.07)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("op", "combine", "neutral"), [("amplitude_scale", np.multiply, 1), ("level_shift", np.add, 0)]
)
def test_scaling_and_level_shifts_act_on_the_standardised_series(
    base, renderer, op, combine, neutral, per_channel
):
    x, draws, out = render(base, [{op: {"amount": 0.5, "per_channel": per_channel, "p": 0.8}}], renderer)
    amounts = np.stack([draws[f"op0_{op}_amount{n}"] for n in range(5 if per_channel else 1)], axis=1)
    assert 0.4 < np.abs(amounts - neutral).max() <= 0.5
    assert len(np.unique(amounts)) == amounts.size
    amounts[~draws[f"op0_{op}_applied"]] = neutral
    assert np.allclose(standard(out, base), combine(standard(x, base), amounts[:, None]), atol=1e-4)


def test_time_roll(base, renderer):
    x, draws, out = render(base, [{"time_roll": {"frames": 20}}], renderer)
    shifts = draws["op0_time_roll_shift"]
    assert np.array_equal(out, [np.roll(one, shift, 0) for one, shift in zip(x, shifts, strict=True)])


def test_time_shift_fills_the_gap_with_the_mean(base, renderer):
    x, draws, out = render(base, ["time_shift"], renderer)
    shifts = draws["op0_time_shift_shift"]
    assert (shifts.min(), shifts.max()) == (-5, 5)
    padded = np.pad(standard(x, base), ((0, 0), (5, 5), (0, 0)))
    expected = [one[5 - shift :][:STEPS] for one, shift in zip(padded, shifts, strict=True)]
    assert np.allclose(standard(out, base), expected, atol=1e-4)


def test_time_shift_moves_a_spectrograms_frames(bases, renderer):
    x, draws, out = render(bases(kind="spectrogram", shape=(12, 30, 1)), ["time_shift"], renderer)
    padded = np.pad(x, ((0, 0), (0, 0), (3, 3), (0, 0)), constant_values=x.mean())
    shifts = draws["op0_time_shift_shift"]
    assert np.allclose(
        out, [one[:, 3 - n :][:, :30] for one, n in zip(padded, shifts, strict=True)], atol=1e-5
    )


def test_cutout_covers_a_window_of_all_channels(base, renderer):
    x, draws, out = render(base, ["cutout"], renderer)
    for series, step in zip(x, draws["op0_cutout_x"], strict=True):
        series[max(step - 5, 0) : step + 5] = base.attributes.mean
    assert np.array_equal(out, x)


def test_mixup(base, renderer):
    x, draws, out = render(base, ["mixup"], renderer)
    share = draws["weight"][:, None, None]
    assert np.allclose(
        standard(out, base), standard(share * x + (1 - share) * x[draws["partner"]], base), atol=1e-4
    )


def test_cutmix_pastes_one_window_and_weighs_labels_by_its_length(base, renderer):
    x, draws, out = render(base, ["cutmix"], renderer)
    pasted = (out == x[draws["partner"]]).all(axis=2)
    assert np.array_equal(out[~pasted], x[~pasted])
    assert np.abs(np.diff(pasted.astype(int), prepend=0, append=0)).sum(axis=1).max() == 2
    assert draws["weight"] == pytest.approx(1 - pasted.mean(axis=1))
    assert draws["op0_cutmix_width"].mean() == pytest.approx(STEPS / 2, abs=5)


@pytest.mark.parametrize(
    ("op", "advice"),
    [("time_roll", "20 or less"), ({"time_shift": {"steps": 40}}, "below"), ("flip", "not series")],
)
def test_ops_that_do_not_fit_say_why(op, advice):
    assert advice in incompatibility([parse_op(op)], OpContext("series", (STEPS, 5), (STEPS, 5), ()))


def test_the_small_cnn_tells_frequencies_apart_at_any_phase(tmp_path):
    phase = np.random.default_rng(0).uniform(0, 7, (48, 1, 2))
    frequency = np.array([0.3, 0.8, 1.5])[np.arange(48) % 3, None, None]
    x = 0.001 + 0.001 * np.sin(frequency * np.arange(STEPS)[:, None] + phase)
    base = make_base(tmp_path / "base", "series", (STEPS, 2), x=x)
    ops = ["amplitude_scale", "time_shift", "gaussian_noise", "mixup"]
    pooled, fresh = (
        trained(arm(tmp_path, base, ops, k, epochs=12, model={"type": "small_cnn", "width": 8}))
        for k in (12, None)
    )
    assert pooled.record.train_acc > 95
    assert pooled.record.loss_train == fresh.record.loss_train
