"""Users' transforms through `call`: their variants, against what the same code gives in a plain script."""

import albumentations as A
import numpy as np
import pytest
import torch
from joblib.externals.loky import get_reusable_executor
from PIL import Image
from torchvision.transforms import v2

from augworth.draw.ops import parse_op
from augworth.draw.ops.custom import calls, settle_margins
from tests.render import pasted
from tests.stores import make_base, render

pytestmark = pytest.mark.xdist_group("workers")

MARGIN = {"shape": (16, 20, 3), "view": (12, 12, 3)}
CROP = {"call": {"path": "torchvision.transforms.v2.RandomCrop", "args": {"size": 12}}}


def own(name, **settings):
    return {"call": {"path": f"tests.render.pasted.{name}", **settings}}


def library(path, **args):
    return {"call": {"path": path, "args": args}}


def with_margin(*ops):
    return settle_margins([parse_op(op) for op in ops], has_margin=True)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    "op",
    [
        {"call": {"path": "tests.transforms.mirror_pil", "input": "pil"}},
        library("torchvision.transforms.RandomHorizontalFlip", p=1),
        library("torchvision.transforms.v2.RandomHorizontalFlip", p=1),
        library("albumentations.HorizontalFlip", p=1),
        library("kornia.augmentation.RandomHorizontalFlip", p=1),
        library(
            "timm.data.create_transform",
            input_size=16,
            is_training=True,
            hflip=1,
            color_jitter=0,
            scale=[1, 1],
            ratio=[1, 1],
        ),
        *map(own, ["v1_compose", "v1_from_array", "v1_on_floats", "v2_compose", "v2_unscaled"]),
        *map(own, ["album_compose", "album_floats", "kornia_chain", "KorniaModule"]),
        *map(own, ["factory", "factory_with_default", "returns_dict", "any_arguments"]),
    ],
    ids=lambda op: op["call"]["path"].removeprefix("tests.render.pasted."),
)
def test_each_way_to_write_a_flip_gives_the_mirrored_pixels(bases, op, channels):
    x, _, out = render(bases(shape=(16, 16, channels)), [op])
    np.testing.assert_array_equal(out, x[:, :, ::-1], strict=True)


def test_a_pasted_pipeline_gives_the_scripts_own_pixels_for_each_seed(bases):
    x, draws, out = render(bases(), [own("training")])
    for image, key, ours in zip(x, draws["op0_call_key"].tolist(), out, strict=True):
        torch.manual_seed(key)
        expected = pasted.training(Image.fromarray(image)).permute(1, 2, 0).numpy()
        assert np.abs((ours / 255 - pasted.MEAN) / pasted.STD - expected).max() < 0.51 / 255 / min(pasted.STD)


@pytest.mark.parametrize("name", ["GaussNoise", "Rotate", "CoarseDropout"])
def test_an_albumentations_transform_draws_as_under_its_own_seed(bases, name):
    x, draws, out = render(bases(), [library(f"albumentations.{name}", p=0.7)])
    transform = getattr(A, name)(p=0.7)
    for image, key, ours in zip(x, draws["op0_call_key"].tolist(), out, strict=True):
        transform.set_random_seed(key)
        assert np.array_equal(ours, transform(image=image)["image"])


@pytest.mark.parametrize("name", ["two_flips", "wrapped", "built_at_each_call"])
def test_the_steps_of_a_pipeline_toss_their_own_coins(bases, name):
    x, _, out = render(bases(train=400), [own(name)])
    outcomes = [x, x[:, ::-1], x[:, :, ::-1], x[:, ::-1, ::-1]]
    assert [(out == each).all(axis=(1, 2, 3)).mean() for each in outcomes] == pytest.approx(
        [0.25] * 4, abs=0.08
    )
    assert np.array_equal(render(bases(train=400), [own(name)], rows=[30, 2, 11])[2], out[[30, 2, 11]])


@pytest.mark.parametrize("form", ["float_numpy", "float_tensor", "float_batch"])
def test_a_function_can_be_handed_floats_from_zero_to_one(bases, form):
    x, _, out = render(bases(), [own("invert_floats", input=form)])
    assert np.array_equal(out, 255 - x)


@pytest.mark.parametrize(("kind", "shape"), [("spectrogram", (12, 30, 1)), ("series", (30, 2))])
def test_other_data_keeps_its_range(tmp_path, kind, shape):
    base = make_base(tmp_path / "base", kind, shape, x=np.random.default_rng(0).normal(0, 50, (48, *shape)))
    x, _, out = render(base, [own("invert_floats", input="float_tensor")])
    assert np.array_equal(out, 1 - x)


@pytest.mark.parametrize("renderer", ["cpu", "dali"])
def test_a_crop_is_taken_from_anywhere_in_the_stored_image(bases, dali, renderer):
    ops = with_margin(
        {"flip": {"p": 1}}, own("any_arguments"), CROP, {"flip": {"p": 1, "direction": "vertical"}}
    )
    x, draws, out = render(bases(**MARGIN), ops, renderer)
    corners = set()
    for image, key, ours in zip(x, draws["op2_call_key"].tolist(), out, strict=True):
        torch.manual_seed(key)
        top, left, *_ = v2.RandomCrop.get_params(torch.empty(3, 16, 20), (12, 12))
        corners.add((top, left))
        assert np.array_equal(ours[::-1], image[top : top + 12, left : left + 12])
    assert len(corners) > 20


def test_what_a_transform_leaves_uncropped_gives_its_centre(bases):
    ops = with_margin({"call": own("any_arguments")["call"] | {"p": 0.5}}, "sample_pairing")
    x, draws, out = render(bases(**MARGIN), ops)
    centres = np.where(draws["op0_call_applied"][:, None, None, None], x[:, :, ::-1], x)[:, 2:14, 4:16]
    assert np.abs(out - (centres / 2 + centres[draws["partner"]] / 2)).max() <= 0.5


@pytest.mark.parametrize(
    ("ops", "stored"),
    [
        (["cutout", CROP, CROP, "flip", CROP], [True, True, None]),
        ([{"one_of": [CROP, "rotate", CROP]}], [True, True]),
        (["random_resized_crop", CROP], [None]),
        (["cutmix", CROP], [None]),
        ([{"call": CROP["call"] | {"stored": False}}], [None]),
    ],
)
def test_which_calls_get_the_margin(ops, stored):
    assert [op.stored for op in calls(with_margin(*ops))] == stored


def test_without_a_margin_a_call_is_hashed_as_ever():
    (op,) = settle_margins([parse_op(CROP)], has_margin=False)
    assert op.entry() == {"call": CROP["call"] | {"input": "auto", "p": 1}}


def test_variants_follow_neither_the_batch_nor_the_workers_nor_the_process(bases, monkeypatch):
    ops = ["flip", library("torchvision.transforms.v2.RandAugment", num_ops=3), own("wrapped"), "cutout"]
    whole, at_import = render(bases(), ops)[2], render(bases(), [own("state_at_import")])[2]
    assert (whole != render(bases(), ops, variant=1)[2]).any(axis=(1, 2, 3)).all()
    get_reusable_executor().shutdown()
    # As Snakemake sets them.
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.setenv(name, "2")
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    assert np.array_equal(render(bases(), [own("state_at_import")], workers=2)[2], at_import)
    assert np.array_equal(render(bases(), ops, rows=[30, 2, 11], workers=2)[2], whole[[30, 2, 11]])
    assert (render(bases(), [{"call": {"path": "tests.transforms.thread_count"}}], workers=2)[2] == 1).all()
