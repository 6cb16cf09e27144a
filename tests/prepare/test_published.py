"""The readers of CIFAR-100, ImageNet and DCASE2020."""

import os
import pickle
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from augworth.errors import AugworthError
from augworth.prepare.build import prepare_stores
from augworth.prepare.sources.imagenet import devkit_labels, kaggle_labels
from tests.prepare import trees
from tests.prepare.stores import chunks, dataset, read

CIFAR_TREES = [trees.cifar_archive, trees.cifar_unpacked, trees.cifar_folders, trees.cifar_parquet]
IMAGENET_TREES = [trees.imagenet_folders, trees.imagenet_tars, trees.imagenet_kaggle]


@pytest.mark.parametrize("tree", CIFAR_TREES)
def test_cifar_gives_its_pixels_and_labels(tree, build, tmp_path):
    store = build(tree(tmp_path / "data"))
    for split, samples in trees.cifar_samples().items():
        x, classes, _ = read(store, split)
        expected = {pixels.tobytes(): trees.CIFAR_CLASSES[label] for _, label, pixels in samples}
        assert {pixels.tobytes(): name for pixels, name in zip(x, classes, strict=True)} == expected


def test_cifar_archive_and_folders_give_one_store(build, tmp_path):
    resized = {"size": 16, "grey": True, "classes": ["apple", "cloud"]}
    archive = trees.cifar_archive(tmp_path / "a") | {"path": tmp_path / "a/cifar-100-python.tar.gz"}
    folders = trees.cifar_folders(tmp_path / "b")
    assert chunks(build(archive | resized).path) == chunks(build(folders | resized).path)


def test_real_cifar_images_are_stored_exactly(shared_data, build):
    root = shared_data("cifar100-10")
    x, classes, sources = read(build({"type": "cifar100", "path": root, "classes": 2}), "test")
    np.testing.assert_array_equal(x, [np.asarray(Image.open(root / source)) for source in sources])
    assert classes == [source.split("/")[1] for source in sources]
    assert len(classes) == 200


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("packed", [True, False])
def test_cifar_is_not_unpickled_unless_its_checksum_holds(packed, survey, tmp_path):
    files = {f"cifar-100-python/{n}": pickle.dumps(Trap(tmp_path / "ran")) for n in ("meta", "train", "test")}
    trees.write_files(
        tmp_path / "data", {"cifar-100-python.tar.gz": trees.tar(files, "w:gz")} if packed else files
    )
    keys = {"type": "cifar100", "path": tmp_path / "data"}
    with pytest.raises(AugworthError, match="not the official file"):
        survey(keys)
    with pytest.raises(AugworthError, match="not the official file"):
        prepare_stores(dataset(keys), {tmp_path / "store": {}}, cache=tmp_path, workers=1)
    with pytest.raises(AugworthError, match="not the official file"):
        dataset(keys).contents(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("classes", [None, 2, trees.WNIDS[1:]])
def test_imagenet_layouts_give_one_store(classes, build, tmp_path):
    keys = {"size": 16, "store_size": 20, "classes": classes, "block_size": 7}
    first, *others = (build(tree(tmp_path / tree.__name__) | keys) for tree in IMAGENET_TREES)
    kept = 2 if classes else 3
    assert first.attributes.facts.sizes == {"train": 8 * kept, "test": 4 * kept}
    for other in others:
        assert chunks(other.path) == chunks(first.path)
        assert other.attributes.facts == first.attributes.facts
    x, names, _ = read(first, "test")
    assert [trees.WNIDS[channel] for channel in x.mean((1, 2)).argmax(1)] == names


def test_imagenet_layouts_may_be_mixed(build, tmp_path):
    keys = trees.imagenet_tars(tmp_path / "data") | {"size": 16}
    packed = chunks(build(keys).path)
    for name, folder in {"ILSVRC2012_img_val.tar": "val", "ILSVRC2012_devkit_t12.tar.gz": "."}.items():
        shutil.unpack_archive(tmp_path / "data" / name, tmp_path / "data" / folder, filter="data")
        (tmp_path / "data" / name).unlink()
    assert chunks(build(keys).path) == packed


def test_devkit_and_kaggle_agree_on_every_validation_image(shared_data):
    root = shared_data("imagenet")
    labels = devkit_labels(root / "ILSVRC2012_devkit_t12")
    assert labels == kaggle_labels(root / "LOC_val_solution.boxes_stripped.csv")
    assert list(labels.values())[:3] == ["n01751748", "n09193705", "n02105855"]
    assert list(Counter(labels.values()).values()) == [50] * 1000


@pytest.mark.parametrize(
    ("name", "harm", "message"),
    [
        ("ILSVRC2012_devkit_t12.tar.gz", Path.unlink, "have no labels"),
        ("ILSVRC2012_img_val.tar", Path.unlink, "image-net.org"),
        ("ILSVRC2012_img_train.tar", lambda file: os.truncate(file, 50_000), "train.tar is damaged"),
        ("ILSVRC2012_devkit_t12.tar.gz", lambda file: os.truncate(file, 200), "tar.gz is damaged"),
    ],
)
def test_incomplete_imagenet_stops_the_survey(name, harm, message, survey, tmp_path):
    keys = trees.imagenet_tars(tmp_path / "data")
    harm(tmp_path / "data" / name)
    with pytest.raises(AugworthError, match=message):
        survey(keys)


def test_half_unpacked_imagenet_stops_the_survey(survey, tmp_path):
    keys = trees.imagenet_kaggle(tmp_path / "data")
    shutil.rmtree(tmp_path / "data/ILSVRC/Data/CLS-LOC/train" / trees.WNIDS[1])
    with pytest.raises(AugworthError, match=f"no training images of {trees.WNIDS[1]}"):
        survey(keys)
    assert survey(keys | {"classes": trees.WNIDS[::2]}).classes == 2


def test_dcase_keeps_to_the_official_split_zipped_or_not(build, tmp_path):
    zipped, unpacked = build(trees.dcase_zips(tmp_path / "a")), build(trees.dcase_unpacked(tmp_path / "b"))
    assert chunks(zipped.path) == chunks(unpacked.path)
    for split, name in {"train": "fold1_train.csv", "test": "fold1_evaluate.csv"}.items():
        lines = (tmp_path / "b" / trees.DCASE / "evaluation_setup" / name).read_text().splitlines()
        assert read(zipped, split).by_source() == dict(line.split("\t") for line in lines[1:])


def test_the_real_dcase_lists_are_read(shared_data, survey, tmp_path):
    root = shutil.copytree(shared_data("dcase2020"), tmp_path / "data")
    (root / "audio").mkdir()
    with pytest.raises(AugworthError, match=r"lacks audio/airport-lisbon-1000-40000-a.wav.* and 16,928 more"):
        survey({"type": "dcase2020", "path": root})
