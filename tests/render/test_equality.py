import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import affine_transform

from augworth.draw.primitives import Noise, Roll
from augworth.render.cpu import CpuRenderer
from augworth.render.noise import noise_field, noise_tensor
from augworth.render.warping import warp
from tests.stores import CLASSIC, DEVICES, render

IMAGE_OPS = ["flip", "rotate", "translate", "random_resized_crop", "color_jitter", "cutout", "gaussian_noise"]
AUDIO = [
    {"spec_augment": {"warp": 5, "frequency_mask": 4, "time_mask": 6}},
    "time_roll",
    "mixup",
    "uniform_noise",
]
RAND_AUGMENT = {"call": {"path": "torchvision.transforms.v2.RandAugment", "args": {"num_ops": 3}}}


@st.composite
def chains(draw):
    ops = [
        {name: {"p": draw(st.sampled_from([0.5, 1]))}}
        for name in draw(st.lists(st.sampled_from(IMAGE_OPS), max_size=3))
    ]
    last = draw(
        st.sampled_from(
            ["mixup", "cutmix", "sample_pairing", "flip", {"one_of": ["rotate", "mixup", "cutmix"]}]
        )
    )
    ops.insert(draw(st.integers(0, len(ops))), last)
    return ops


@given(
    ops=chains(), rows=st.lists(st.integers(0, 47), min_size=1, max_size=9), channels=st.sampled_from([1, 3])
)
@pytest.mark.parametrize("renderer", ["cpu", "dali"])
def test_a_variant_does_not_depend_on_its_batch_or_on_memory(bases, dali, renderer, ops, rows, channels):
    base = bases(shape=(15, 21, channels), block=10)
    whole = render(base, ops, renderer, variant=3)[2]
    assert np.array_equal(render(base, ops, renderer, variant=3, rows=rows, budget=0)[2], whole[rows])


@given(shape=st.tuples(st.integers(1, 4), st.integers(1, 40), st.integers(1, 3)))
def test_every_roll_is_numpys(shape):
    shifts = np.arange(shape[1], dtype=np.int32)
    data, index = np.random.default_rng(0).random((3, *shape), np.float32), np.arange(shape[1]) % 3
    expected = [np.roll(data[row], shift, axis=1) for row, shift in zip(index, shifts, strict=True)]
    assert np.array_equal(CpuRenderer(0).apply([Roll(shifts)], data, index, None, shape), expected)


def test_a_variant_does_not_depend_on_chunking(bases):
    ops = [*CLASSIC, "cutout", "gaussian_noise"]
    expected = render(bases(), ops)[2]
    assert np.array_equal(render(bases(block=7), ops)[2], expected)


@given(ops=chains())
def test_the_renderers_agree_within_a_grey_level_per_op(bases, dali, ops):
    base = bases(shape=(24, 28, 3), view=(16, 20, 3))
    difference = np.abs(render(base, ops, "cpu")[2].astype(int) - render(base, ops, "dali")[2])
    assert difference.max() <= len(ops)
    assert difference.mean() < 0.3


def test_the_renderers_agree_on_spectrograms(bases, dali):
    base = bases(kind="spectrogram", shape=(12, 30, 1))
    assert np.allclose(render(base, AUDIO, "cpu")[2], render(base, AUDIO, "dali")[2], atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("image", [True, False])
@pytest.mark.parametrize(("distribution", "scale"), [("gaussian", (25.5,)), ("uniform", (3.0, 0.0, 90.0))])
def test_noise_made_on_a_device_is_that_of_the_host(device, image, distribution, scale):
    keys = np.random.default_rng(0).integers(0, 2**64, 6, np.uint64)
    step, shape = Noise(keys, np.arange(6) != 2, distribution, scale), (5, 7, 3)
    made, expected = (
        noise_tensor(step, shape, device, image=image).cpu().numpy(),
        noise_field(step, shape, image=image),
    )
    np.testing.assert_array_equal(made, expected, strict=True)
    assert expected.any(axis=(1, 2, 3)).tolist() == step.applied.tolist()


@pytest.mark.gpu
@pytest.mark.parametrize(
    "ops", [*([op] for op in IMAGE_OPS), [*CLASSIC, "mixup"], ["cutmix"], [RAND_AUGMENT], AUDIO]
)
def test_dali_on_a_gpu_agrees_with_the_cpu_renderer(bases, dali, ops):
    base = bases(kind="spectrogram", shape=(12, 30, 1)) if ops is AUDIO else bases()
    difference = np.abs(render(base, ops, "cpu")[2].astype(float) - render(base, ops, "dali", gpu=True)[2])
    assert difference.max() <= (1e-3 if ops is AUDIO else len(ops))


@given(
    source=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    target=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    channels=st.sampled_from([1, 3]),
    seed=st.integers(0, 999),
)
def test_every_way_through_the_compiled_warp_matches_scipy(source, target, channels, seed):
    rng = np.random.default_rng(seed)
    matrices = rng.uniform(-2, 2, (30, 2, 3)) * [1, 1, 20]
    matrices[10:, [0, 1], [1, 0]] = 0
    matrices[20:] = np.dstack([np.sign(matrices[20:, :, :2]), np.rint(matrices[20:, :, 2])])
    image = rng.integers(0, 256, (*source, channels), np.uint8)
    # The guard samples would show a write past either end.
    out = np.full((32, target[0], target[1] * channels), 7, np.uint8)
    warp(image.reshape(1, source[0], -1), np.zeros(30, int), matrices, channels, out[1:-1])
    assert (out[[0, -1]] == 7).all()
    for matrix, ours in zip(matrices, out[1:-1].reshape(30, *target, channels), strict=True):
        planes = image.astype(float).transpose(2, 0, 1)
        expected = [
            affine_transform(p, matrix[::-1, [1, 0, 2]], 0, target, order=1, mode="grid-constant")
            for p in planes
        ]
        assert np.abs(ours - np.dstack(expected)).max() < 0.52
