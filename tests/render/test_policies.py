"""`trivial_augment` and `rand_augment` against torchvision: each edit, and how they are drawn."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.datasets import load_sample_images
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional

import augworth
from augworth.draw.augmentation import incompatibility
from augworth.draw.op import OpContext
from augworth.draw.ops import parse_op
from augworth.draw.primitives import EditKind
from augworth.store.identity import digest
from tests.draw.test_draws import draw
from tests.stores import make_base, make_pool, render

MOVES = {"shear_x", "shear_y", "rotate", "zoom"}
EXACT = {"identity", "translate_x", "translate_y", "posterize", "solarize", "equalize", "invert"}
OUTSIDE_THE_POLICY = {
    "hue": functional.adjust_hue,
    "zoom": lambda image, magnitude, shift=(0, 0): functional.affine(image, 0, shift, 1 + magnitude, [0, 0]),
    "grayscale": lambda image, _: functional.rgb_to_grayscale(image, len(image)),
}


def camel(name):
    return name.title().replace("_", "")


def as_torchvision_counts(name, magnitude):
    """It counts the bits that stay, and the threshold. Ours is 0 for the mildest edit."""
    return {"posterize": 8 - round(magnitude), "solarize": 1 - magnitude}.get(name, magnitude)


def reference(pixels, name, magnitude, *more):
    image, policy = torch.from_numpy(pixels).permute(2, 0, 1), v2.TrivialAugmentWide()
    if name in OUTSIDE_THE_POLICY:
        edited = OUTSIDE_THE_POLICY[name](image, magnitude, *more)
    else:
        counted = as_torchvision_counts(name, magnitude)
        edited = policy._apply_image_or_video_transform(
            image, camel(name), counted, policy.interpolation, policy._fill
        )
    return edited.permute(1, 2, 0).numpy().astype(int)


@pytest.fixture(scope="module", params=[(36, 44, 3), (35, 27, 1), (2, 2, 3)], ids=str)
def photos(request, tmp_path_factory):
    """Crops of a photograph, then noise, two levels, and one level."""
    height, width, channels = shape = request.param
    rng, photo = np.random.default_rng(0), load_sample_images().images[0]
    x = [photo[y : y + height, y : y + width, :channels] for y in range(0, 360, 10)]
    x += [rng.integers(0, 256, shape) for _ in range(6)] + [rng.choice([0, 255], shape) for _ in range(3)]
    x += [np.full(shape, level) for level in (0, 77, 255)]
    return make_base(tmp_path_factory.mktemp("photos") / "base", shape=shape, x=np.stack(x))


def roundings(image, name, magnitude):
    """Where a position or a threshold lies just between two pixels or levels, either is right."""
    if name == "zoom":
        return [reference(image, name, magnitude, shift) for shift in product((-1e-3, 1e-3), repeat=2)]
    nudge = 2e-3 if name in MOVES else 1e-6 if name == "solarize" and magnitude else 0
    return [reference(image, name, each) for each in {magnitude - nudge, magnitude, magnitude + nudge}]


@pytest.mark.parametrize("name", EditKind.__members__)
def test_each_edit_is_torchvisions(photos, name):
    x, draws, out = render(photos, [{"trivial_augment": {"ops": name}}])
    magnitudes = draws["op0_trivial_augment_magnitude"].tolist()
    errors = [
        np.abs(ours - roundings(image, name, magnitude)).min(axis=0)
        for image, magnitude, ours in zip(x, magnitudes, out, strict=True)
    ]
    assert np.max(errors) <= (0 if name in EXACT | MOVES else 1)
    assert np.mean(errors) < 0.03


def torchvisions_draws(policy, shape, count):
    drawn = []
    policy._apply_image_or_video_transform = lambda image, *edit, **_: drawn.append(edit) or image
    torch.manual_seed(0)
    for _ in range(count):
        policy(torch.empty(3, *shape))
    return drawn


def in_effect(name, magnitude):
    """Shifts are cut to whole pixels. In float32, torchvision's middle bin can fall just short of 16."""
    magnitude = round(magnitude, 4)
    return name, int(magnitude) if name.startswith("Translate") else magnitude


def our_draws(base, name, settings, turn=""):
    drawn = draw(base, [{name: settings}], variants=1000)
    names = [EditKind(kind).name for kind in drawn[f"op0_{name}_edit{turn}"]]
    pairs = zip(names, drawn[f"op0_{name}_magnitude{turn}"].tolist(), strict=True)
    return [in_effect(camel(name), as_torchvision_counts(name, magnitude)) for name, magnitude in pairs]


def test_trivial_augment_draws_torchvisions_bins_each_as_likely(bases):
    expected = {}
    for name, (magnitudes_of, signed) in v2.TrivialAugmentWide._AUGMENTATION_SPACE.items():
        bins = magnitudes_of(31, 16, 20)
        magnitudes = [0] if bins is None else bins.tolist() + ((-bins).tolist() if signed else [])
        for magnitude in magnitudes:
            key = in_effect(name, magnitude)
            expected[key] = expected.get(key, 0) + 1 / 14 / len(magnitudes)
    drawn = Counter(our_draws(bases(), "trivial_augment", {}))
    assert set(drawn) == set(expected)
    counts = np.array([drawn[key] for key in expected])
    assert stats.chisquare(counts, np.array(list(expected.values())) * counts.sum()).pvalue > 1e-3


@pytest.mark.parametrize("settings", [{}, {"num_ops": 3, "magnitude": 22}])
def test_rand_augment_draws_as_torchvision_does(bases, settings):
    theirs = Counter(
        in_effect(*edit) for edit in torchvisions_draws(v2.RandAugment(**settings), (16, 20), 1500)
    )
    turns = [our_draws(bases(), "rand_augment", settings, turn) for turn in range(theirs.total() // 1500)]
    for ours in map(Counter, turns):
        assert set(ours) == set(theirs)
        assert stats.chi2_contingency([[each[key] for key in ours] for each in (ours, theirs)]).pvalue > 1e-3
    repeats = np.mean([first[0] == second[0] for first, second in zip(*turns[:2], strict=True)])
    assert repeats == pytest.approx(1 / 14, abs=0.005)


def test_rand_augment_edits_in_turn_and_p_spares_a_sample(bases):
    ops = ["translate_x", "invert", "posterize"]
    x, draws, out = render(bases(), [{"rand_augment": {"ops": ops, "p": 0.7}}])
    assert 0 < draws["op0_rand_augment_applied"].sum() < len(x)
    for row, image in enumerate(x):
        for turn in range(2 if draws["op0_rand_augment_applied"][row] else 0):
            kind, magnitude = (draws[f"op0_rand_augment_{name}{turn}"][row] for name in ("edit", "magnitude"))
            image = reference(image, EditKind(kind).name, float(magnitude)).astype(np.uint8)
        assert np.array_equal(out[row], image)


def test_strengths_multiply_a_range_up_to_what_the_edit_allows(bases):
    settings = {"ops": {"rotate": 0.1, "brightness": 1, "posterize": 3, "invert": 0}, "strength": 2}
    drawn = our_draws(bases(), "trivial_augment", settings)
    spans = {name: [magnitude for each, magnitude in drawn if each == name] for name, _ in set(drawn)}
    assert {name: (min(span), max(span)) for name, span in spans.items()} == {
        "Rotate": (-27, 27),
        "Brightness": (-0.99, 0.99),
        "Posterize": (1, 8),
        "Identity": (0, 0),
    }


def test_one_list_has_one_hash_and_one_order_however_it_is_written():
    spellings = [["rotate", "hue"], ["hue", {"rotate": 1}], {"hue": None, "rotate": 1.0}]
    ops = [parse_op({"trivial_augment": {"ops": spelling}}) for spelling in spellings]
    assert len({digest(op.entry()) for op in ops}) == 1
    assert [list(op.ops) for op in ops] == [["rotate", "hue"]] * 3
    weighted = parse_op({"rand_augment": {"ops": {"hue": 0.5, "rotate": 1}}})
    assert parse_op(weighted.entry()) == weighted


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        (["AutoContrast"], "unknown edit `AutoContrast`. Did you mean `auto_contrast`"),
        (["rotate", "rotate"], "`rotate` is listed twice"),
        ({"rotate": -1}, "ops.rotate: should be greater than or equal to 0"),
        ({"rotate": {"degrees": 5}}, "ops.rotate: should be a valid number"),
        ([], "at least 1 item"),
    ],
)
def test_a_wrong_list_is_refused(ops, message):
    with pytest.raises(ValueError, match=message):
        parse_op({"trivial_augment": {"ops": ops}})


@pytest.mark.parametrize(
    ("kind", "channels", "message"),
    [("spectrogram", 1, "is for image data"), ("image", 4, "have 4 channels")],
)
def test_other_data_is_refused(kind, channels, message):
    context = OpContext(kind, (8, 8, channels), (8, 8, channels), (0,) * channels)
    assert message in incompatibility([parse_op("rand_augment")], context)


@pytest.mark.parametrize("channels", [1, 3])
def test_dali_gives_the_same_pixels_in_a_chain_with_a_margin(bases, dali, channels):
    base = bases(shape=(20, 24, channels), view=(16, 20, channels))
    ops = ["flip", "trivial_augment", "cutout", "cutmix", "rand_augment", "translate"]
    assert np.array_equal(render(base, ops, "dali")[2], render(base, ops)[2])


def test_a_pool_of_draws_alone_renders_the_same_variants(tmp_path, bases):
    ops = ["trivial_augment", {"rand_augment": {"ops": {"hue": 0.5, "zoom": 2}}}]
    pool = augworth.open_pool(make_pool(tmp_path / "pool.zarr", bases(), ops, k=2, stored=0))
    assert np.array_equal(pool[1], render(bases(), ops, variant=1)[2])
