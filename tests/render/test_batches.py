"""Users' transforms that take batches, use the GPU, or are dear."""

import random

import numpy as np
import pytest
import torch

from augworth.errors import AugworthError
from augworth.jobs.trial import try_one_batch
from augworth.render.renderer import Renderer
from tests.render import batched
from tests.render.test_callables import library
from tests.render.test_trial import SPECTROGRAMS, trial
from tests.stores import augmentation_spec, bind, render

pytestmark = pytest.mark.xdist_group("workers")


def own(name, **settings):
    return {"call": {"path": f"tests.render.batched.{name}", **settings}}


@pytest.mark.parametrize("gpu", [None, pytest.param(True, marks=pytest.mark.gpu)])
@pytest.mark.parametrize("form", ["float_tensor", "float_batch"])
def test_each_sample_of_a_batch_follows_its_own_seed(bases, form, gpu):
    op = own("noisy", batch=10, input=form, gpu=gpu, p=0.8)
    trial(bases(), op)
    x, draws, out = render(bases(), [op])
    for image, key, applied, ours in zip(
        x, draws["op0_call_key"].tolist(), draws["op0_call_applied"], out, strict=True
    ):
        noise = torch.rand(3, 16, 20, generator=torch.Generator().manual_seed(key % 2**32)).permute(1, 2, 0)
        assert np.abs(ours - (image / 2 + 127.5 * noise.numpy() if applied else image)).max() <= 0.501
    assert np.array_equal(render(bases(), [op], rows=[30, 2, 11])[2], out[[30, 2, 11]])


def test_batches_are_full_but_for_the_last(bases):
    with Renderer("cpu") as renderer:
        augmentation, rows = bind(bases(), [own("batch_length", batch=20)], renderer), np.arange(48)
        out = renderer.variants(augmentation, 0 * rows, rows, replay=False).x
    assert out[:, 0, 0, 0].tolist() == [20] * 40 + [8] * 8


def test_a_batch_of_pillow_images_is_a_list(bases):
    x, _, out = render(bases(), [own("mirrored", batch=7, input="pil")])
    assert np.array_equal(out, x[:, :, ::-1])


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (own("noisy_as_one", batch=8, input="float_tensor"), "alone than in a batch.*`seeds`"),
        (own("first", batch=8), "a variant for each of the 8 samples"),
        (own("noisy", input="float_tensor"), "missing a required argument: 'seeds'"),
    ],
)
def test_a_mistake_is_named(bases, op, message):
    with pytest.raises(AugworthError, match=message):
        trial(bases(), op)


def test_a_transform_for_the_gpu_never_runs_without_one(bases, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(AugworthError, match="this job has no GPU"):
        render(bases(), [own("noisy", batch=4, gpu=True)])


def test_a_transform_may_reuse_its_memory(bases):
    x, _, out = render(bases(), [own("into_one_buffer")])
    assert np.array_equal(out, 255 - x)


@pytest.mark.parametrize("name", ["rarely_draws_in_python", "draws_and_restores"])
def test_pythons_generator_is_seeded_however_it_is_used(bases, name):
    x, draws, out = render(bases(), [own(name)])
    assert (x != out).any()
    for image, key, ours in zip(x, draws["op0_call_key"].tolist(), out, strict=True):
        random.seed(key)
        np.random.seed(key % 2**32)  # noqa: NPY002
        assert np.array_equal(ours, getattr(batched, name)(image))


def dear(base, op, folder):
    """Tries and renders as a study does that pays for each variant once."""
    spec = augmentation_spec([op]).model_copy(update={"kept": folder})
    try_one_batch(base.block("train", 0)[:8], base.attributes.form, 3, [], [spec])
    with Renderer("cpu") as renderer:
        return renderer.variants(bind(base, [op], renderer), np.zeros(48, int), np.arange(48), replay=False)


def test_a_dear_transform_is_called_once_for_each_variant(bases, tmp_path):
    dear(bases(), own("counted", args={"log": str(tmp_path / "log")}), tmp_path)
    assert len((tmp_path / "log").read_text()) == 48


def test_a_dear_transform_is_checked_as_it_renders(bases, tmp_path):
    with pytest.raises(AugworthError, match="clips its input to 0–1"):
        dear(bases(**SPECTROGRAMS), library("torchvision.transforms.v2.GaussianNoise"), tmp_path)
