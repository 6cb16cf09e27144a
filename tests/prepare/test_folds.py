"""Folds, and the units of the held-out file."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from augworth.errors import AugworthError
from augworth.prepare.build import prepare_part, prepare_stores
from augworth.prepare.contents import Sample
from augworth.prepare.decode.audio import AudioKeys
from augworth.prepare.decode.images import ImageKeys
from augworth.prepare.splits.assign import deal_folds
from tests.prepare import trees
from tests.prepare.stores import chunks, dataset, read


@pytest.fixture
def classes(tmp_path):
    def write(**sizes):
        names = [f"{label}/{n}.png" for label, size in sizes.items() for n in range(size)]
        return trees.image_folder(tmp_path / "data", names)

    return write


@pytest.fixture
def with_columns(tmp_path):
    """24 files of two classes, in a list with further columns that are functions of a file's number."""

    def write(**columns):
        keys = trees.image_folder(tmp_path / "data", [f"{n}.png" for n in range(24)])
        rows = [[f"{n}.png", "ab"[n % 2], *(str(cell(n)) for cell in columns.values())] for n in range(24)]
        (tmp_path / "data/list.csv").write_text(
            "\n".join(map(",".join, [["path", "label", *columns], *rows]))
        )
        return keys | {"labels": "list.csv"}

    return write


@pytest.fixture
def clips(tmp_path):
    files = {f"{'ab'[n % 2]}/{n}.wav": trees.clip(n % 2, n, 0.1 + n / 100, 16_000) for n in range(10)}
    return {"type": "audio_folder", "path": trees.write_files(tmp_path / "data", files), "mels": 8}


def numbers(sources):
    return [int(source.removesuffix(".png")) for source in sources]


def test_five_folds_score_every_sample_once(classes, build_all):
    folds = build_all(classes(a=20, b=10))
    assert len({source for fold in folds for source in fold.sources()}) == 30
    for fold in folds:
        assert Counter(read(fold.store, "test").classes) == {"a": 4, "b": 2}
        assert len({*fold.sources("train"), *fold.sources()}) == 30
        assert fold.held_out.train_counts.tolist() == [16, 8]
        assert fold.held_out.splits["test"].label.tolist() == fold.store.labels("test").tolist()
        assert not fold.held_out.official
    assert len({unit for fold in folds for unit in fold.held_out.splits["test"].unit}) == 30


def test_folds_follow_their_keys(classes, build_all, tmp_path):
    keys = classes(a=9, b=9)
    three, reseeded = build_all(keys | {"folds": 3}), build_all(keys | {"folds": 3, "split_seed": 1})
    assert [len(fold.sources()) for fold in three] == [6, 6, 6]
    assert three[0].sources() != reseeded[0].sources()
    variants = [{}, {"folds": 3}, {"split_seed": 1}, {"test_fraction": 0.2}]
    described = [info for extra in variants for info in dataset(keys | extra).describe(tmp_path)]
    assert [info.fold for info in described] == [*range(5), *range(3), *range(5), None]
    assert len({str(info.spec) for info in described}) == len({info.held_out_id for info in described}) == 14
    assert dataset(keys | {"folds": 5}).describe(tmp_path) == described[:5]
    with pytest.raises(ValidationError, match="Keep one"):
        dataset(keys | {"folds": 3, "test_fraction": 0.2})


def test_a_class_of_one_is_always_trained_on(classes, build_all, capsys):
    folds = build_all(classes(a=5, b=2, c=1))
    assert all(set(read(fold.store, "train").classes) == set("abc") for fold in folds)
    assert sum(len(fold.sources()) for fold in folds) == 7
    assert "never held out, as training would then lack a class: c/0.png" in capsys.readouterr().err


def test_a_group_is_one_unit_in_one_fold(with_columns, build_all):
    folds = build_all(with_columns(patient=lambda n: n // 4) | {"columns": {"group": "patient"}})
    pairs = {
        (number // 4, index, unit)
        for index, fold in enumerate(folds)
        for number, unit in zip(numbers(fold.sources()), fold.held_out.splits["test"].unit, strict=True)
    }
    assert (len(pairs), len({unit for *_, unit in pairs})) == (6, 6)


def test_few_groups_give_as_many_folds(with_columns, build_all, survey):
    keys = with_columns(group=lambda n: n // 8)
    assert (
        sorted(sorted(numbers(fold.sources())) for fold in build_all(keys))
        == np.arange(24).reshape(3, 8).tolist()
    )
    with pytest.raises(AugworthError, match=r"only 3 groups to hold out\. Set `folds: 3`"):
        survey(keys | {"folds": 5})
    with pytest.raises(AugworthError, match="at least two groups"):
        survey(with_columns(group=lambda n: n % 2))


def test_a_fold_column_gives_the_folds(with_columns, build_all, survey):
    keys = with_columns(fold=lambda n: (10, 1, 2)[n // 8])
    assert [min(numbers(fold.sources())) for fold in build_all(keys)] == [8, 16, 0]
    assert len(build_all(keys | {"columns": {"ignore": ["fold"]}})) == 5
    for extra in {"folds": 5}, {"test_fraction": 0.5}:
        with pytest.raises(AugworthError, match="3 folds of its own"):
            survey(keys | extra)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"fold": lambda n: n // 8 - 1}, "line 2: `-1` is no fold"),
        ({"fold": lambda n: "train" if n < 20 else "test"}, "`train` is no fold"),
        ({"fold": lambda n: 1}, "one fold only"),
        ({"fold": lambda n: n // 8, "group": lambda n: n // 5}, "group `1` is in both fold"),
        (
            {"fold": lambda n: n // 8, "split": lambda n: "train" if n < 20 else "test"},
            "cannot have folds too",
        ),
    ],
)
def test_wrong_folds_are_named(columns, message, with_columns, survey):
    with pytest.raises(AugworthError, match=message):
        survey(with_columns(**columns))


def test_groups_rename_the_held_out_file_of_a_given_split_but_not_its_store(with_columns, build_all, survey):
    keys = with_columns(split=lambda n: "train" if n < 12 else "test", patient=lambda n: n // 4)
    grouped, ignored = keys | {"columns": {"group": "patient"}}, keys | {"columns": {"ignore": "patient"}}
    assert survey(grouped).spec == survey(ignored).spec
    assert survey(grouped).held_out_id != survey(ignored).held_out_id
    assert [len(set(build_all(each)[0].held_out.splits["test"].unit)) for each in (grouped, ignored)] == [
        3,
        12,
    ]


def test_dcase_counts_a_location_once_whatever_the_segment_or_device(shared_data):
    rows = (shared_data("dcase2020") / "evaluation_setup/fold1_evaluate.csv").read_text().splitlines()[1:]
    sources = [row.split("\t")[0] for row in rows]
    groups = dataset({"type": "dcase2020", "path": "absent"}).groups(sources)
    locations = {source: tuple(source.split("-")[:3]) for source in sources}
    pairs = {(groups[source], locations[source]) for source in sources}
    assert len(pairs) == len(set(groups.values())) == len(set(locations.values())) < len(sources) / 10


def test_a_published_datasets_groups_reach_its_held_out_file(build_all, tmp_path):
    keys = trees.dcase_unpacked(tmp_path / "data")
    root = tmp_path / "data" / trees.DCASE
    old, new = "airport-lisbon-27-40027-a", "airport-lisbon-24-40024-b"
    (root / f"audio/{old}.wav").rename(root / f"audio/{new}.wav")
    listing = root / "evaluation_setup/fold1_evaluate.csv"
    listing.write_text(listing.read_text().replace(old, new))
    [built] = build_all(keys)
    units = dict(zip(built.sources(), built.held_out.splits["test"].unit, strict=True))
    assert units[f"audio/{new}.wav"] == units["audio/airport-lisbon-24-40024-a.wav"]
    assert (len(set(units.values())), built.held_out.official) == (11, True)


@pytest.mark.parametrize("kind", ["images", "clips"])
def test_folds_built_together_decode_once_and_equal_those_built_apart(
    kind, classes, request, build_all, monkeypatch, tmp_path
):
    keys = classes(a=5, b=5) if kind == "images" else request.getfixturevalue("clips")
    decoder, decoded = ImageKeys if kind == "images" else AudioKeys, []
    decode = decoder.decode

    def counting(self, file, *arguments, **options):
        decoded.append(file)
        return decode(self, file, *arguments, **options)

    monkeypatch.setattr(decoder, "decode", counting)
    folds = build_all(keys)
    assert len(decoded) == 10
    for number, info in enumerate(dataset(keys).describe(tmp_path / "other cache")):
        path, options = tmp_path / f"apart-{number}", {"cache": tmp_path / "other cache", "workers": 1}
        prepare_part(dataset(keys), info.spec, path, part=1, parts=2, **options)
        prepare_stores(dataset(keys), {path: info.spec}, **options)
        assert chunks(path) == chunks(folds[number].store.path)
        assert folds[number].store.attributes.form == info.form


def test_each_fold_is_normalised_by_its_own_training_side(clips, build_all):
    for fold in build_all(clips):
        bands = read(fold.store, "train").x
        assert bands.mean((0, 2, 3)) == pytest.approx(0, abs=1e-4)
        assert bands.std((0, 2, 3)) == pytest.approx(1, abs=1e-4)


def test_a_held_out_file_does_not_set_its_folds_white_level(build_all, tmp_path):
    rng = np.random.default_rng(0)
    pixels = {f"{'ab'[n % 2]}/{n}.tif": rng.random((8, 8), np.float32) for n in range(10)}
    pixels["a/0.tif"] = np.minimum(4 * pixels["a/0.tif"], 2)
    root = trees.write_files(
        tmp_path / "data", {name: trees.encoded(x, "TIFF") for name, x in pixels.items()}
    )
    for fold in build_all({"type": "image_folder", "path": root, "size": 8, "grey": True}):
        white = 1 if "a/0.tif" in fold.sources() else 2
        x, _, sources = read(fold.store, "train")
        np.testing.assert_allclose(x[..., 0], [pixels[name] / white * 255 for name in sources], atol=0.51)


def test_a_few_samples_are_the_first_that_training_stores(build, tmp_path):
    keys = trees.cifar_folders(tmp_path / "data") | {"size": 16}
    np.testing.assert_array_equal(dataset(keys).few_samples(3, tmp_path), read(build(keys), "train").x[:3])


def test_a_few_spectrograms_are_normalised_and_readable(clips, tmp_path):
    (tmp_path / "data/a/broken.wav").write_bytes(b"?")
    samples = dataset(clips).few_samples(20, tmp_path)
    assert (len(samples), samples.dtype) == (10, np.float32)
    assert samples.mean((0, 2, 3)) == pytest.approx(0, abs=1e-4)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 11)), max_size=80), st.integers(2, 6))
def test_folds_part_no_group_and_leave_every_class_in_training(members, count):
    members = [*members, ("d", 12), ("d", 13)]
    samples = [Sample("train", label, str(n), group) for n, (label, group) in enumerate(members)]
    groups = {sample.source: f"g{sample.location}" for sample in samples}
    folds = deal_folds(samples, count, 0, groups)
    assert folds == deal_folds(samples[::-1], count, 0, groups)
    assert len({(group, folds.get(source)) for source, group in groups.items()}) == len(set(groups.values()))
    assert set(folds.values()) == set(range(min(count, len({groups[source] for source in folds}))))
    for fold in range(count):
        trained = {sample.label for sample in samples if folds.get(sample.source) != fold}
        assert trained == {label for label, _ in members}


def test_unequal_groups_are_spread_as_evenly_as_scikit_learn_does():
    from sklearn.model_selection import StratifiedGroupKFold

    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), rng.geometric(0.1, 60))
    labels = (rng.random(len(groups)) < rng.beta(0.3, 1, 60)[groups]).astype(int)
    samples = [Sample("train", str(label), str(n), None) for n, label in enumerate(labels)]
    ours = deal_folds(samples, 5, 0, {str(n): f"g{group}" for n, group in enumerate(groups)})
    ours = [[int(source) for source in ours if ours[source] == fold] for fold in range(5)]
    theirs = [rows for _, rows in StratifiedGroupKFold(5).split(labels, labels, groups)]

    def unevenness(folds):
        return np.abs([np.bincount(labels[rows]) / np.bincount(labels) - 0.2 for rows in folds]).max()

    assert unevenness(ours) <= unevenness(theirs) + 0.01
