"""A mistaken transform gets one message that names the real cause, and a sound one passes."""

import re
from pathlib import Path

import pytest

from augworth.errors import AugworthError
from augworth.jobs.trial import try_one_batch
from tests.render import pasted
from tests.render.test_callables import CROP, MARGIN, library, own, with_margin
from tests.stores import augmentation_spec, render

pytestmark = pytest.mark.xdist_group("workers")

SPECTROGRAMS = {"kind": "spectrogram", "shape": (12, 30, 1)}


def trial(base, *ops):
    try_one_batch(base.block("train", 0)[:8], base.attributes.form, 3, [], [augmentation_spec(ops)])


def name(value):
    return value["call"]["path"].rpartition(".")[2] if isinstance(value, dict) and "call" in value else ""


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (own("nope"), "Cannot import .*nope"),
        (library("torchvision.transforms.v2.RandomCrop", side=3), "could not be built .*'side'"),
        (library("torchvision.transforms.v2.MixUp", num_classes=3), "built-in `mixup`"),
        (library("timm.data.Mixup"), "built-in `mixup`"),
        (own("kornia_mix"), "RandomMixUpV2 works on whole batches"),
        (own("needs_label"), "'label'.*labels are not passed"),
        (own("needs_size"), "returned a RandomCrop.*under `args`"),
        (own("two_pipelines"), "returns a dict, not a transform"),
        (own("bare_list"), "is a list.*Compose"),
        (own("returns_nothing"), "returned a NoneType"),
        (library("timm.data.create_transform", input_size=224), r"into \(224, 224, 3\).*dataset's `size`"),
        ({"call": {"path": "tests.transforms.halve"}}, "keep the shape"),
        ({"call": {"path": "tests.transforms.mirror_pil"}}, "works with `input: pil`"),
        (own("uses_kornia"), "works with `input: float_tensor`"),
        (own("wraps_normalize"), "Drop its ToTensor, Normalize"),
        (library("albumentations.Normalize"), "Drop its ToTensor, Normalize"),
        (own("forgets_type"), "uint8 into float64.*return uint8"),
        (own("rescaled"), "would clip much of the signal"),
        (own("clips_to_one"), "0–1, but they are uint8"),
        (own("casts_unit_floats"), "0–1, but they are uint8"),
        (own("rarely_unseeded"), "cannot be replayed"),
        (own("exits"), r"pasted.exits failed at .*sys.exit\(0\)"),
    ],
    ids=name,
)
def test_a_mistake_is_named(bases, op, message):
    with pytest.raises(AugworthError, match=message) as caught:
        trial(bases(), op)
    assert "\n" not in str(caught.value)


def test_a_bug_is_shown_with_its_line_and_no_advice_on_input(bases):
    lines = Path(pasted.__file__).read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if text.endswith("# the bug"))
    with pytest.raises(AugworthError) as caught:
        trial(bases(), own("has_a_bug"))
    assert re.search(rf"pasted.py, line {line}: ValueError: cannot reshape", str(caught.value))
    assert "`input" not in str(caught.value)


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (library("albumentations.GaussNoise", std_range=[0.01, 0.01], p=0.1), "clips its input to 0–1"),
        (library("torchvision.transforms.v2.GaussianNoise"), "clips its input to 0–1"),
        (library("torchvision.transforms.ColorJitter", brightness=0.1), "clips its input to 0–1"),
        (
            library("kornia.augmentation.RandomBrightness", brightness=[0.9, 1.1], p=1),
            "clips its input to 0–1",
        ),
        (own("wraps_around"), "clips its input to 0–1"),
        (own("clips_to_bytes"), "clips its input to 0–255"),
        (own("logarithm"), "NaN"),
    ],
    ids=name,
)
def test_an_image_transform_may_not_clip_a_spectrogram(bases, op, message):
    with pytest.raises(AugworthError, match=message):
        trial(bases(**SPECTROGRAMS), op)


@pytest.mark.parametrize(
    ("data", "op"),
    [
        *(({}, own(name)) for name in ("blank", "pure_noise", "fade", "loud_noise", "training")),
        *((SPECTROGRAMS, own(name)) for name in ("blank", "pure_noise", "sign")),
        (SPECTROGRAMS, library("albumentations.CoarseDropout", p=1)),
    ],
    ids=name,
)
def test_destroying_the_signal_on_purpose_is_allowed(bases, data, op):
    trial(bases(**data), op)
    x, _, out = render(bases(**data), [op])
    assert (x != out).any(axis=(1, 2, 3)).mean() > 0.9


def test_a_crop_that_comes_too_late_to_do_anything_is_refused(bases):
    trial(bases(**MARGIN), *with_margin(CROP, "mixup"))
    with pytest.raises(AugworthError, match="make it the first op"):
        trial(bases(**MARGIN), *with_margin("mixup", CROP))


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ({"call": {"path": "tests.transforms.unseeded"}}, "cannot be replayed"),
        (own("exits"), "sys.exit"),
        (own("crashes"), "process that ran tests.render.pasted.crashes died"),
    ],
    ids=name,
)
def test_rendering_fails_too_where_a_trial_missed_it(bases, op, message):
    with pytest.raises(AugworthError, match=message):
        render(bases(), [op])
