"""Each op, under both renderers, against torchvision or a case worked by hand."""

import colorsys

import numpy as np
import pytest
import torch
from scipy import stats
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional

from tests.stores import make_base, render

SPECTROGRAMS = {"kind": "spectrogram", "shape": (12, 30, 1)}
NO_JITTER = {"brightness": 0, "contrast": 0, "saturation": 0, "hue": 0}


@pytest.fixture(params=["cpu", "dali"])
def renderer(request):
    if request.param == "dali":
        request.getfixturevalue("dali")
    return request.param


def torchvision(images, transform, *parameters):
    tensors = torch.from_numpy(images).permute(0, 3, 1, 2)
    done = [transform(image, *(p[n].item() for p in parameters)) for n, image in enumerate(tensors)]
    return torch.stack(done).permute(0, 2, 3, 1).numpy()


def gap(a, b):
    return np.abs(a.astype(float) - b).max()


@pytest.mark.parametrize(
    ("direction", "mirror"), [("horizontal", functional.hflip), ("vertical", functional.vflip)]
)
def test_flip(bases, renderer, direction, mirror):
    x, draws, out = render(bases(), [{"flip": {"direction": direction}}], renderer)
    flipped = draws["op0_flip_applied"]
    assert 0 < flipped.sum() < len(x)
    assert np.array_equal(out, np.where(flipped[:, None, None, None], torchvision(x, mirror), x))


@pytest.mark.parametrize("channels", [1, 3])
def test_rotate(bases, renderer, channels):
    x, draws, out = render(bases(shape=(16, 20, channels)), [{"rotate": {"degrees": 180}}], renderer)
    expected = torchvision(
        x, lambda i, a: functional.rotate(i, a, InterpolationMode.BILINEAR), draws["op0_rotate_degrees"]
    )
    assert gap(out, expected) <= 1


def test_translate_is_pad_and_crop(bases, renderer):
    x, draws, out = render(bases(), [{"translate": {"pixels": 3}}], renderer)
    down, right = draws["op0_translate_down"], draws["op0_translate_right"]
    assert set(down) == set(range(-3, 4))
    expected = torchvision(
        x, lambda i, d, r: functional.crop(functional.pad(i, [3]), 3 - d, 3 - r, 16, 20), down, right
    )
    assert np.array_equal(out, expected)


def test_warps_fold_in_the_order_given(bases, renderer):
    x, draws, out = render(bases(), [{"translate": {"pixels": 3}}, {"flip": {"p": 1}}], renderer)
    shifts = draws["op0_translate_right"], draws["op0_translate_down"]
    assert np.array_equal(
        out, torchvision(x, lambda i, r, d: functional.affine(i, 0, [r, d], 1, 0).flip(-1), *shifts)
    )


def test_resized_crop_reads_the_stored_margin(bases, renderer):
    x, draws, out = render(bases(shape=(24, 28, 3), view=(16, 16, 3)), ["random_resized_crop"], renderer)
    box = [draws[f"op0_random_resized_crop_{name}"] for name in ("top", "left", "height", "width")]
    expected = torchvision(x, lambda i, *b: functional.resized_crop(i, *b, [16, 16], antialias=False), *box)
    inside = (box[0] > 0) & (box[1] > 0) & (box[0] + box[2] < 24) & (box[1] + box[3] < 28)
    assert inside.sum() > 10
    assert gap(out[inside, 2:-2, 2:-2], expected[inside, 2:-2, 2:-2]) <= 1
    assert out.min() >= x.min()


def test_an_op_that_does_not_crop_gets_the_centre(bases, renderer):
    x, _, out = render(bases(shape=(24, 28, 3), view=(16, 16, 3)), [{"color_jitter": NO_JITTER}], renderer)
    assert np.array_equal(out, torchvision(x, lambda image: functional.center_crop(image, [16, 16])))


@pytest.mark.parametrize(
    ("factor", "channels"), [("brightness", 3), ("contrast", 3), ("saturation", 3), ("contrast", 1)]
)
def test_colour_factors(bases, renderer, factor, channels):
    x, draws, out = render(
        bases(shape=(16, 20, channels)), [{"color_jitter": NO_JITTER | {factor: 0.8}}], renderer
    )
    adjust = getattr(functional, f"adjust_{factor}")
    assert gap(out, 255 * torchvision(x / np.float32(255), adjust, draws[f"op0_color_jitter_{factor}"])) <= 1


def test_hue_turns_the_iq_plane_as_the_standard_library_defines_it(tmp_path, renderer):
    pixels = np.random.default_rng(0).integers(100, 156, (48, 1, 1, 3))
    base = make_base(tmp_path / "base", shape=(1, 1, 3), x=pixels)
    x, draws, out = render(base, [{"color_jitter": NO_JITTER | {"hue": 0.5}}], renderer)
    for before, turn, after in zip(
        x[:, 0, 0] / 255, draws["op0_color_jitter_hue"], out[:, 0, 0], strict=True
    ):
        y, i, q = colorsys.rgb_to_yiq(*before)
        chroma = complex(i, q) * np.exp(-2j * np.pi * turn)
        assert gap(after, 255 * np.array(colorsys.yiq_to_rgb(y, chroma.real, chroma.imag))) <= 1.5


def test_hue_goes_the_way_of_torchvisions(bases, renderer):
    x, draws, out = render(bases(), [{"color_jitter": NO_JITTER | {"hue": 0.1}}], renderer)
    expected = torchvision(x, functional.adjust_hue, draws["op0_color_jitter_hue"])
    assert np.corrcoef((out.astype(int) - x).ravel(), (expected.astype(int) - x).ravel())[0, 1] > 0.6


def test_colour_steps_fold_into_what_they_give_in_turn(bases, renderer):
    mild = {"color_jitter": {"brightness": 0.02, "contrast": 0.05, "saturation": 0, "hue": 0}}
    x, draws, out = render(bases(), [mild, {"color_jitter": NO_JITTER | {"contrast": 0.9}}], renderer)
    expected = x / np.float32(255)
    for position, factor in ((0, "brightness"), (0, "contrast"), (1, "contrast")):
        expected = torchvision(
            expected, getattr(functional, f"adjust_{factor}"), draws[f"op{position}_color_jitter_{factor}"]
        )
    assert gap(out, 255 * expected) <= 0.6


def test_cutout(bases, renderer):
    x, draws, out = render(bases(), [{"cutout": {"size": 8}}], renderer)
    expected = x.copy()
    for image, y, column in zip(expected, draws["op0_cutout_y"], draws["op0_cutout_x"], strict=True):
        image[max(y - 4, 0) : y + 4, max(column - 4, 0) : column + 4] = np.rint(x.mean(axis=(0, 1, 2)))
    assert np.array_equal(out, expected)


@pytest.mark.parametrize("data", [{}, SPECTROGRAMS, {"kind": "points", "shape": (3,)}, {"block": 10}])
@pytest.mark.parametrize("op", ["mixup", "sample_pairing"])
def test_blends(bases, renderer, data, op):
    x, draws, out = render(bases(**data), [op], renderer)
    share = draws["weight"].reshape(-1, *[1] * (x.ndim - 1)) if op == "mixup" else 0.5
    assert gap(out, share * x + (1 - share) * x[draws["partner"]]) <= (0.501 if x.dtype == np.uint8 else 1e-5)
    assert (draws["weight"] == 1).all() == (op == "sample_pairing")


def test_cutmix_pastes_one_box_and_weighs_labels_by_its_clipped_area(tmp_path, renderer):
    base = make_base(
        tmp_path / "base", x=np.broadcast_to(np.arange(48)[:, None, None, None], (48, 16, 20, 3))
    )
    _, draws, out = render(base, ["cutmix"], renderer)
    for row, (image, partner, weight) in enumerate(zip(out, draws["partner"], draws["weight"], strict=True)):
        pasted = image[..., 0] == partner
        assert ((image == row) | pasted[..., None]).all()
        assert np.array_equal(pasted, np.outer(pasted.any(axis=1), pasted.any(axis=0)))
        assert weight == pytest.approx(1 - pasted.mean())
    assert draws["weight"].min() < 0.6


@pytest.mark.parametrize("block", [1000, 10])
def test_the_partner_takes_the_earlier_ops_with_its_own_draws(bases, renderer, block):
    _, _, rotated = render(bases(block=block), ["rotate"], renderer)
    _, draws, out = render(bases(block=block), ["rotate", "sample_pairing"], renderer, rows=[3, 40, 7])
    assert gap(out, (rotated[[3, 40, 7]].astype(float) + rotated[draws["partner"]]) / 2) <= 0.5


@pytest.mark.parametrize(
    ("op", "law"), [("gaussian_noise", stats.norm()), ("uniform_noise", stats.uniform(-1, 2))]
)
def test_noise_has_its_law_and_a_scale_per_feature(bases, renderer, op, law):
    x, _, out = render(
        bases(kind="points", shape=(2,), train=4000, block=4000), [{op: {"scale": [0.2, 0.4]}}], renderer
    )
    noise = (out - x) / [0.2, 0.4]
    assert min(stats.kstest(column, law.cdf).pvalue for column in noise.T) > 1e-3
    assert abs(np.corrcoef(noise.T)[0, 1]) < 0.06


def test_noise_on_images_is_in_shares_of_the_range_and_clamps(tmp_path, renderer):
    base = make_base(tmp_path / "base", x=np.broadcast_to([128, 128, 255], (48, 16, 20, 3)))
    _, _, out = render(base, [{"gaussian_noise": {"scale": [0.1, 0.02, 0.1]}}], renderer)
    assert out.std(axis=(0, 1, 2))[:2] == pytest.approx([25.5, 5.1], rel=0.03)
    assert (out[..., 2] == 255).mean() == pytest.approx(0.5, abs=0.03)


def test_time_roll(bases, renderer):
    x, draws, out = render(bases(**SPECTROGRAMS), [{"time_roll": {"frames": 50}}], renderer)
    assert np.array_equal(
        out, [np.roll(one, shift, 1) for one, shift in zip(x, draws["op0_time_roll_shift"], strict=True)]
    )


def test_spec_augment(bases, renderer):
    x, draws, out = render(
        bases(**SPECTROGRAMS), [{"spec_augment": {"warp": 6, "frequency_mask": 4, "time_mask": 9}}], renderer
    )
    frames = np.arange(30)
    for n in range(len(x)):
        own = {name.removeprefix("op0_spec_augment_"): values[n] for name, values in draws.items()}
        source = np.interp(frames, [0, own["anchor"] + own["shift"], 29], [0, own["anchor"], 29])
        expected = np.array([np.interp(source, frames, band) for band in x[n, ..., 0]])
        expected[own["frequency0_start"] :][: own["frequency0_length"]] = x.mean()
        expected[:, own["time0_start"] :][:, : own["time0_length"]] = x.mean()
        assert gap(out[n, ..., 0], expected) < 1e-4


@pytest.mark.parametrize("op", ["rotate", "color_jitter", "cutout", "mixup", "cutmix", "gaussian_noise"])
def test_an_op_that_is_not_applied_changes_nothing(bases, renderer, op):
    x, draws, out = render(bases(), [{op: {"p": 0.5}}], renderer)
    applied = draws[f"op0_{op}_applied"]
    assert np.array_equal(out[~applied], x[~applied])
    assert np.array_equal(out[applied], render(bases(), [op], renderer)[2][applied])
