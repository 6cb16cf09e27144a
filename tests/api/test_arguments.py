"""Every form of data, model and augmentation comes to the config that one would write by hand."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
import torchaudio
from PIL import Image
from torch.utils.data import DataLoader, Subset, TensorDataset
from torchvision import models, transforms
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from augworth.api.request import request
from augworth.cli.choose import parse_settings
from augworth.config.load import load_config
from augworth.draw.ops.custom import Call
from augworth.errors import AugworthError
from augworth.plan.plan import Plan
from augworth.render.user.transform import Transform
from tests.render.sound import theirs

pytestmark = pytest.mark.usefixtures("here")


def ask(data, test=None, groups=None, model=None, augmentations=("flip",), **settings):
    return request(data, test, groups, model, augmentations, settings)


def entry(asked, section):
    (only,) = asked.sections[section].values()
    return only


def stored(asked):
    return dict(np.load(entry(asked, "datasets")["path"]))


def call_of(asked):
    return Call(**entry(asked, "augmentations")[0]["call"])


def variant(asked, image):
    # That would change Albumentations for the rest of this process, which is no worker.
    with mock.patch("augworth.render.user.seeding._share_albumentations_generators"):
        transform = Transform(call_of(asked), image=True)
        return transform.stored(transform.unrounded(image, 0), image, image.shape)


def run_ids(config):
    return {run for arm in Plan(config).studies[0].arms for run in arm.run_ids.values()}


def save_folder(folder, x, y):
    for row, (image, label) in enumerate(zip(x, y, strict=True)):
        (place := folder / ("left", "right")[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(place / f"{row:02}.png")
    return folder


# Each with a function that mirrors a sample of that form.
FORMS = {
    "numpy": (lambda x: x, lambda x: x[:, ::-1]),
    "numpy, channel first": (lambda x: x.transpose(2, 0, 1), lambda x: x[..., ::-1]),
    "floats": (lambda x: x / 255, lambda x: x[:, ::-1].clip(0, 1)),
    "floats to 255": (lambda x: x.astype("f4"), lambda x: x[:, ::-1].astype("u1")),
    "float tensor to 255": (lambda x: torch.tensor(x).permute(2, 0, 1).float(), lambda x: x.flip(-1).round()),
    "PIL": (Image.fromarray, lambda x: x.transpose(Image.Transpose.FLIP_LEFT_RIGHT)),
    "tensor": (lambda x: torch.tensor(x).permute(2, 0, 1), lambda x: x.flip(-1)),
    "tensor, channel last": (torch.tensor, lambda x: x.flip(1)),
    "float tensor": (transforms.ToTensor(), lambda x: x.flip(-1).clamp(0, 1)),
}


@pytest.mark.parametrize(("convert", "mirror"), FORMS.values(), ids=FORMS)
def test_a_dataset_is_stored_exactly_and_its_functions_get_its_own_form(images, convert, mirror):
    x, y = images
    asked = ask(
        [(convert(image), label) for image, label in zip(x, y, strict=True)], augmentations={"m": mirror}
    )
    np.testing.assert_array_equal(stored(asked)["x"], x)
    np.testing.assert_array_equal(stored(asked)["y"], y)
    np.testing.assert_array_equal(variant(asked, x[0]), x[0, :, ::-1])


def test_a_function_works_in_the_datas_own_levels(images):
    x, y = images
    asked = ask(
        (x * np.uint16(10) + 100, y), augmentations=lambda x: x + 50, black_level=100, white_level=2650
    )
    np.testing.assert_array_equal(variant(asked, x[0]), x[0] + 5)


def test_a_grey_result_is_not_transposed(images):
    x = images[0][:, :, :8]
    asked = ask((x.transpose(0, 3, 1, 2), images[1]), augmentations=lambda x: x[0])
    np.testing.assert_array_equal(variant(asked, x[0]), x[0, ..., [0, 0, 0]].transpose(1, 2, 0))


def test_a_users_subclass_of_torchvisions_is_not_handed_an_array(images):
    class Mirror(v2.RandomHorizontalFlip):
        pass

    np.testing.assert_array_equal(
        variant(ask(images, augmentations=Mirror(1)), images[0][0]), images[0][0, :, ::-1]
    )


def test_a_calls_augmentation_is_not_overridden_by_the_datasets_own():
    config = ask("moons", augmentations={"aligned": [{"gaussian_noise": {"scale": 7}}]}).config("s")
    (arm,) = (arm for arm in Plan(config).studies[0].arms if arm.spec.augmentation)
    assert arm.spec.augmentation.ops[0].scale in (7, [7])


def test_labels_are_named_only_where_the_dataset_numbers_its_classes_in_order(images):
    x, y = map(torch.tensor, images)
    data, one_hot = TensorDataset(x, y), TensorDataset(x, torch.nn.functional.one_hot(y))
    data.classes = one_hot.classes = ["left", "right"]
    assert stored(ask(data))["y"][:2].tolist() == ["left", "right"]
    assert stored(ask(one_hot))["y"][:2].tolist() == [[1, 0], [0, 1]]
    data.class_to_idx = {"left": 1, "right": 0}
    assert stored(ask(data))["y"][:2].tolist() == [0, 1]


def test_an_array_of_large_images_is_resized_like_a_list_of_them(images):
    x = images[0][:10].repeat(33, 1).repeat(33, 2)
    assert stored(ask((x, images[1][:10])))["x"].shape == (10, 48, 48, 3)


def test_a_normalised_image_folder_is_stored_as_its_files_are(here, images):
    x, y = images
    steps = transforms.Compose(
        [transforms.ToTensor(), transforms.Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.1])]
    )
    data = ImageFolder(save_folder(here / "bars", x, y), steps)
    arrays = stored(ask(Subset(data, range(0, 40, 2)), Subset(data, range(1, 40, 2))))
    in_order = x[np.argsort(y, kind="stable")]
    np.testing.assert_array_equal(arrays["x_train"], in_order[::2])
    assert arrays["y_test"].tolist() == 10 * ["left"] + 10 * ["right"]


def test_unequal_images_are_resized_as_their_files_would_be(here, images):
    x, y = images
    pictures = [np.asarray(Image.fromarray(image).resize((20 + row, 30))) for row, image in enumerate(x)]
    pictures[3] = pictures[3][..., 0]
    folder = ask(save_folder(here / "bars", pictures, y), size=16).config("s").datasets["bars"].source
    contents = folder.contents(here / "notes")
    expected = [
        contents.decode(each.location) for each in sorted(contents.samples, key=lambda s: s.source[-6:])
    ]
    np.testing.assert_array_equal(stored(ask((pictures, y), size=16))["x"], expected)


@pytest.mark.parametrize("as_folders", [False, True])
def test_a_call_has_the_run_ids_of_the_config_that_says_the_same(here, images, as_folders):
    x, y = images
    if as_folders:
        data, test = save_folder(here / "a", x[:30], y[:30]), save_folder(here / "b", x[30:], y[30:])
        (
            save_folder(here / "both" / "train", x[:30], y[:30]),
            save_folder(here / "both" / "test", x[30:], y[30:]),
        )
        dataset = {"type": "image_folder", "path": "both", "size": 8}
    else:
        data, test = (x[:30], y[:30]), (x[30:], y[30:])
        np.savez("own.npz", x_train=x[:30], y_train=y[:30], x_test=x[30:], y_test=y[30:])
        dataset = {"type": "arrays", "path": "own.npz"}
    keys = {"seeds": 3, "train": {"epochs": 2}}
    study = keys | {
        "datasets": "own",
        "models": "small_cnn",
        "augmentations": "flip",
        "k": [],
        "augment_prob": 1,
    }
    by_hand = load_config(overrides={"run": "s", "datasets": {"own": dataset}, "studies": {"s": study}})
    assert run_ids(ask(data, test, augmentations={"renamed": "flip"}, **keys).config("s")) == run_ids(by_hand)


def test_groups_stay_on_one_side(images):
    x, y = images
    groups = pd.Series([f"patient {row // 10}" for row in range(40)])
    assert len(Plan(ask((x, y), groups=groups).config("s")).surveyed()) == 4
    with pytest.raises(AugworthError, match="patient2` is in both"):
        ask((x[:25], y[:25]), (x[25:], y[25:]), groups=(groups[:25], groups[25:]))
    assert len(set(stored(ask((x[:25], y[:25]), (x[25:], y[25:]), groups[:25]))["group_test"])) == 15


def test_sound_a_label_list_and_a_table_are_recognised(here, images):
    x, y = images
    for row in range(10):
        (place := here / "calls" / f"bird{row % 2}").mkdir(parents=True, exist_ok=True)
        soundfile.write(place / f"{row}.wav", np.sin(np.arange(4000) * (0.1 + row / 50)), 16000)
    assert entry(ask("calls", augmentations=[]), "datasets")["type"] == "audio_folder"
    for_waves = [
        theirs.wrapped,
        theirs.chain,
        torchaudio.transforms.Vol(2),
        lambda x: torchaudio.transforms.Vol(2)(x),
    ]
    asked = ask("calls", augmentations=[[*for_waves, theirs.mask, torchaudio.transforms.TimeMasking(3)]])
    assert [op["call"].get("input") for op in entry(asked, "augmentations")] == 4 * ["waveform"] + 2 * [None]
    assert call_of(ask("calls", augmentations=torch.nn.Hardtanh(), input="waveform")).input == "waveform"
    files = sorted(path.name for path in save_folder(here / "bars", x, y).glob("*/*"))
    pd.DataFrame({"file": files, "label": y}).to_csv(here / "bars" / "list.csv", index=False)
    assert ask("bars/list.csv").opening.startswith("Data: 40 images of 8×8 in 2 classes, 5 folds.")
    table = ask((pd.DataFrame(x[:, 0, :, 0]), pd.Series(y).map({0: "no", 1: "yes"})), augmentations=[])
    assert list(table.sections["models"]) == ["mlp"]


@pytest.mark.parametrize(
    ("model", "settings", "expected"),
    [
        ("resnet18", {}, {"type": "resnet", "depth": 18}),
        ("resnet18", {"pretrained": True}, {"path": "torchvision.models.resnet18", "pretrained": True}),
        (models.resnet18, {"frozen": True}, {"path": "torchvision.models.resnet18", "pretrained": True}),
        ("small_cnn", {"pretrained": False}, {"type": "small_cnn"}),
        ("resnet10t", {}, {"path": "timm/resnet10t", "pretrained": False}),
        ("timm/resnet18.a1_in1k", {}, {"pretrained": True}),
        ("timm/resnet18", {"frozen": True}, {"pretrained": True, "frozen": True}),
        ({"type": "small_cnn", "width": 4}, {}, {"width": 4}),
    ],
)
def test_models_by_name(images, model, settings, expected):
    config = ask(images, model=model, **settings).config("s")
    assert expected.items() <= config.models[config.studies["s"].models[0]].source.spec().items()


def test_only_augworths_own_config_is_read(here, images):
    (here / "config.yaml").write_text("optimizer: !custom adam\nmodels: [a, b]\n")
    assert ask(images).config("s").run == ["s"]
    (here / "config.yaml").write_text("augmentations: {turn: [rotate: {degrees: {sweep: [5, 10]}}]}\n")
    assert len(ask(images, augmentations=["turn"]).config("s").studies["s"].augmentations) == 2


def table(x):
    return pd.DataFrame(x[:, 0, 0].numpy())


class Flipping(TensorDataset):
    def __getitem__(self, row):
        image, label = super().__getitem__(row)
        return transforms.RandomHorizontalFlip(0.2)(image), label


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda x, y: {"data": Flipping(x, y)}, "augments by itself"),
        (lambda x, y: {"data": (x, y), "test": Flipping(x, y)}, "The test set gave two different"),
        (lambda x, y: {"data": TensorDataset((x - 128.0) / 64, y)}, "runs from -2"),
        (lambda x, y: {"data": DataLoader(TensorDataset(x, y))}, r"`\.dataset`"),
        (lambda x, y: {"data": (x, y[:-1])}, "40 samples and 39 labels"),
        (lambda x, y: {"data": x}, "Give a folder"),
        (lambda x, y: {"data": table(x)}, "Give a folder"),
        (lambda x, y: {"data": (table(x), y), "test": (table(x).iloc[:, ::-1], y)}, "another order"),
        (lambda x, y: {"data": (x, y), "frozen": True}, "small_cnn is built in"),
        (
            lambda x, y: {"data": (x.numpy(), y), "augmentations": [{"call": {"path": table, "batch": 4}}]},
            "`input`",
        ),
        (lambda x, y: {"data": "nowhere"}, "There is no"),
        (lambda x, y: {"data": (x, y), "groups": [1, 2, 3]}, "each of the 40"),
        (lambda x, y: {"data": (x, y), "model": torch.nn.Linear(2, 2)}, "builds a new model"),
        (lambda x, y: {"data": (x, y), "model": "resnet_18"}, "Did you mean `resnet18`"),
        (lambda x, y: {"data": (x, y), "augmentations": ["flipp"]}, "Did you mean `flip`"),
        (lambda x, y: {"data": (x, y), "seed": 3}, "Did you mean `seeds`"),
        (lambda x, y: {"data": (x, y), "epochs": 3}, "train="),
    ],
)
def test_a_mistake_is_named(images, arguments, message):
    x, y = torch.tensor(images[0]).permute(0, 3, 1, 2), torch.tensor(images[1])
    torch.manual_seed(0)
    with pytest.raises(AugworthError, match=message):
        ask(**arguments(x, y))


def test_settings_of_the_command_line():
    given = ["train.lr=0.01", "train.epochs=3", "columns: {group: patient}"]
    assert parse_settings(given) == {"train": {"lr": 0.01, "epochs": 3}, "columns": {"group": "patient"}}
    with pytest.raises(AugworthError, match="KEY=VALUE"):
        parse_settings(["fit"])
    with pytest.raises(AugworthError, match="already set"):
        parse_settings(["train=long", "train.epochs=3"])
