"""Finding copies, keeping them on one side, and marking those that a given split holds out."""

import io
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from augworth.errors import AugworthError
from augworth.prepare.splits.copies import Signature, find_copies, join_units, signature_of
from tests.prepare import trees


def photograph(seed):
    """Smooth, as photographs are."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return Image.fromarray(coarse).resize((64, 48), Image.Resampling.BICUBIC)


def recompressed(image, quality=50):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


CHANGES = {
    "identical": lambda image: image,
    **{turn.name: lambda image, turn=turn: image.transpose(turn) for turn in Image.Transpose},
    "halved": lambda image: image.reduce(2),
    "stretched": lambda image: image.resize((100, 100)),
    "recompressed": recompressed,
    "grey": lambda image: image.convert("L").convert("RGB"),
    "all at once": lambda image: recompressed(image.transpose(Image.Transpose.TRANSVERSE).resize((70, 70))),
}


def families(images, labels=None):
    """As sets of positions."""
    pixels = [np.atleast_3d(np.asarray(image)) for image in images]
    signatures = [signature_of(values, image=True) for values in pixels]
    found = find_copies([str(n) for n in range(len(images))], labels or ["a"] * len(images), signatures)
    return {frozenset(int(n) for n in found if found[n] == first) for first in found.values()}


def write(root, images, **keys):
    trees.write_files(root, {name: trees.encoded(np.asarray(image)) for name, image in images.items()})
    return {"type": "image_folder", "path": root, "size": 8} | keys


@pytest.mark.parametrize("change", CHANGES)
def test_each_kind_of_copy_is_found_and_nothing_else(change):
    images = [photograph(seed) for seed in range(100)]
    images += [CHANGES[change](image) for image in images[:20]]
    assert families(images) == {frozenset({n, 100 + n}) for n in range(20)}


def test_many_copies_of_one_picture_are_one_family():
    images = [recompressed(photograph(0), quality) for quality in range(50, 90)]
    assert families(images + [photograph(seed) for seed in range(1, 60)]) == {frozenset(range(40))}


def test_copies_of_real_photographs_are_found(shared_data):
    files = sorted(shared_data("cifar100-10").glob("test/*/*"))
    images = [Image.open(file).convert("RGB") for file in files]
    copies = [recompressed(image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), 75) for image in images[::10]]
    found = families(images + copies)
    assert all(any({10 * n, 1000 + n} <= family for family in found) for n in range(100))
    assert max(map(len, found)) <= 3


def test_handwritten_digits_are_not_copies():
    from sklearn.datasets import load_digits

    digits = load_digits()
    assert families((digits.images * 15).astype(np.uint8), digits.target.astype(str).tolist()) == set()


def test_a_slow_fade_forms_no_chain():
    frames = [Image.blend(photograph(0), photograph(1), step / 60) for step in range(61)]
    assert families(frames + [photograph(seed) for seed in range(2, 200)]) == set()


def test_what_a_whole_class_looks_like_is_no_copy():
    rng = np.random.default_rng(0)
    images = [
        np.asarray(photograph(n % 2)) // 2 + rng.integers(0, 24, (48, 64, 3), np.uint8) for n in range(20)
    ]
    assert families(images, ["a", "b"] * 10) == set()


def test_one_shape_in_the_colours_of_two_classes_is_two_pictures():
    shape = np.asarray(photograph(0).convert("L"))[..., None]
    red, green = shape * np.uint8([1, 0, 0]), shape * np.uint8([0, 1, 0])
    assert families([red, green, red[::-1]], ["red", "green", "blue"]) == {frozenset({0, 2})}


def test_blank_pictures_join_nothing():
    assert families([np.zeros((8, 8, 3), np.uint8)] * 3) == set()


@pytest.mark.parametrize(
    ("names", "joined"),
    [
        (["7_jpg.rf.0a1b.jpg", "x/7_jpg.rf.ffe2.jpg", "7.jpg"], 3),
        (["7.png", "7_aug1.png", "aug_3_7.png", "7_flipped_rot90.png", "7 - Copy (2).png", "7-hflip.png"], 6),
        (["7_aug_0.wav", "7_aug_1.wav"], 2),
        (["7.jpg", "cat_original_7.jpg_0c9d2f4e-5b1a-4c3d-8e7f-0123456789ab.jpg"], 2),
        (["train/7.png", "train/7_flip.png", "test/7.png"], 2),
        (["img_1.png", "img_2.png", "img (1).png", "img (2).png", "img.png", "parrot.png", "par.png"], 0),
        ([f"cat_aug_{n}.png" for n in range(40)], 0),
    ],
)
def test_exports_of_one_source_are_known_by_name(names, joined):
    sources = names + [f"other {n}.png" for n in range(20)]
    found = find_copies(sources, ["cat"] * len(sources), [Signature()] * len(sources))
    assert found == dict.fromkeys(names[:joined], min(names[:joined], default=None))


def test_one_name_in_two_classes_is_two_sources():
    assert find_copies(["a/7_jpg.rf.0a.jpg", "b/7_jpg.rf.1b.jpg"], ["a", "b"], [Signature()] * 2) == {}


def test_a_copy_joins_the_groups_that_hold_it():
    groups, copies = {"1": "ann", "2": "bo", "3": "bo", "4": "cy"}, {"1": "1", "2": "1", "5": "5", "6": "5"}
    assert join_units(groups, copies) == {"1": "ann", "2": "ann", "3": "ann", "4": "cy", "5": "5", "6": "5"}


@pytest.mark.parametrize("keys", [{}, {"test_fraction": 0.3}])
def test_copies_stay_on_one_side_as_one_unit(keys, build_all, tmp_path):
    images = {}
    for n, change in enumerate(list(CHANGES.values()) * 2):
        images[f"{'ab'[n % 2]}/{n} first.png"] = photograph(n)
        images[f"{'ab'[n % 2]}/{n} second.png"] = change(photograph(n))
    for fold in build_all(write(tmp_path / "data", images, **keys)):
        originals = [source.split()[0] for source in fold.sources()]
        test = fold.held_out.splits["test"]
        assert set(Counter(originals).values()) == {2}
        assert len(set(zip(originals, test.unit, strict=True))) == len(set(test.unit)) == len(originals) / 2
        assert not test.copy.any()


def test_too_few_originals_are_named(build_all, tmp_path):
    images = {f"{'ab'[n % 2]}/{n} {copy}.png": photograph(n) for n in range(4) for copy in range(3)}
    with pytest.raises(AugworthError, match=r"only 4 parts to hold out.+Set `folds: 4`"):
        build_all(write(tmp_path / "data", images))


def marked(built, split):
    pairs = zip(built.sources(split), built.held_out.splits[split].copy, strict=True)
    return {source for source, is_copy in pairs if is_copy}


def test_a_given_split_is_kept_and_its_copies_are_marked(build_all, tmp_path):
    seeds = {"train/a/1": 1, "train/b/2": 2, "val/a/3": 3, "val/b/4": 4, "test/a/5": 5}
    images = {f"{name}.png": photograph(seed) for name, seed in seeds.items()}
    copied = {"val/a/of 1": 1, "test/b/of 2": 2, "test/a/of 3": 3, "test/a/of 5": 5}
    images |= {f"{name}.png": CHANGES["all at once"](photograph(seed)) for name, seed in copied.items()}
    [built] = build_all(write(tmp_path / "data", images))
    assert built.store.attributes.facts.sizes == {"train": 2, "val": 3, "test": 4}
    assert marked(built, "val") == {"val/a/of 1.png"}
    assert marked(built, "test") == {"test/b/of 2.png", "test/a/of 3.png"}
    assert len(set(built.held_out.splits["test"].unit)) == 3


def test_copies_across_official_folds_are_marked(build_all, tmp_path):
    images = {f"{n}.png": photograph(n % 7) for n in range(8)}
    keys = write(tmp_path / "data", images, labels="list.csv")
    rows = [f"{n}.png,{'ab'[n % 7 % 2]},{n // 4}" for n in range(8)]
    (tmp_path / "data/list.csv").write_text("\n".join(["path,label,fold", *rows]))
    assert [marked(fold, "test") for fold in build_all(keys)] == [{"0.png"}, {"7.png"}]


@pytest.mark.parametrize(("official", "sizes"), [(5, [4, 4, 3, 5]), (3, [3, 3, 5, 5]), (2, [1, 1, 1, 1])])
def test_inner_folds_part_neither_official_folds_nor_copies(build_all, tmp_path, official, sizes):
    last = 4 * official - 1
    images = {f"{n:02}.png": photograph(4 if n == last and official > 2 else n) for n in range(last + 1)}
    keys = write(tmp_path / "data", images, labels="list.csv", inner_folds=4)
    rows = [f"{n:02}.png,{'ab'[n % 2 and (n != last or official == 2)]},{n // 4}" for n in range(last + 1)]
    (tmp_path / "data/list.csv").write_text("\n".join(["path,label,fold", *rows]))
    held_out = [{int(source[:2]) for source in fold.sources("test")} for fold in build_all(keys)]
    assert sorted(map(len, held_out)) == sorted(sizes)
    assert set().union(*held_out) == set(range(4, last + 1))
    if official > 2:
        assert {4, 5, 6, 7, last} in held_out
        assert all(len({n // 4 for n in each - {last}}) == 1 for each in held_out)


def test_equal_clips_stay_on_one_side(build_all, tmp_path):
    files = {f"{'ab'[n % 2]}/{n} {copy}.wav": trees.clip(n % 2, n, 0.1) for n in range(10) for copy in "xy"}
    for fold in build_all({"type": "audio_folder", "path": trees.write_files(tmp_path / "data", files)}):
        assert set(Counter(source.split()[0] for source in fold.sources()).values()) == {2}


def test_equal_points_are_marked(build_all, tmp_path):
    x, y = np.random.default_rng(0).normal(size=(10, 3)), np.arange(10) % 2
    np.savez(tmp_path / "data.npz", x_train=x[:6], y_train=y[:6], x_test=x[5:], y_test=y[5:])
    [built] = build_all({"type": "arrays", "path": tmp_path / "data.npz"})
    assert (marked(built, "test"), built.held_out.official) == ({"test[0]"}, False)


def test_a_published_datasets_copies_are_counted(build_all, tmp_path):
    keys = trees.cifar_folders(tmp_path / "data")
    mirrored = trees.encoded(trees.picture(0, 0)[:, ::-1])
    trees.write_files(tmp_path / "data", {"test/apple/mirror.png": mirrored})
    [built] = build_all(keys)
    assert (marked(built, "test"), built.held_out.official) == ({"test/apple/mirror.png"}, True)
