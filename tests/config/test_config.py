import pytest

from augworth.config.load import load_config
from augworth.errors import AugworthError
from augworth.plan.plan import Plan

STUDY = "studies: {mine: {datasets: [digits], models: [small_cnn], augmentations: [flip], %s}}"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def from_text(text, encoding="utf-8"):
        (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
        return load_config(["mine.yaml"])

    return from_text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rendrer: cpu", "unknown key `rendrer`. Did you mean `renderer`?"),
        ("renderer: gpu", "renderer: should be 'auto', 'dali' or 'cpu', not 'gpu'"),
        ("run: [digit]", "unknown study `digit`. Did you mean `digits`?"),
        ("datasets: {a: {type: images}}", "datasets.a: unknown dataset type `images`"),
        ("datasets: {a: {type: image_folder, path: x}}", "datasets.a: size: this key is required"),
        ("datasets: {a: {type: digits, sise: 8}}", "datasets.a: unknown key `sise`. Did you mean `size`?"),
        ("augmentations: {a: [rotate: {degree: 5}]}", "augmentations.a[0]: rotate: unknown key `degree`"),
        (
            "augmentations: {a: [rotate: {degrees: -5}]}",
            "rotate.degrees: should be greater than or equal to 0",
        ),
        ("augmentations: {a: [{rotate: null, degrees: 5}]}", "settings nested"),
        (
            "studies: {toy: {published: [{dataset: moons, aiir: 1}]}}",
            "unknown key `aiir`. Did you mean `air`?",
        ),
        ("augmentations: {a: [mixup, cutmix]}", "at most one mixing op"),
        ("models: {a: {path: own.net, pretrained: true}}", "set `weights`"),
        (
            "models: {small_cnn: {train: {learning_rate: 1}}}",
            "models.small_cnn.train: unknown key `learning_rate`",
        ),
        (STUDY % "train: {lr: .nan}", "finite"),
        (STUDY % "seeds: many", "should be 'auto', not 'many'"),
        (STUDY.replace("mine", "pools") % "", "use another name"),
        (STUDY % "k: [0]", "studies.mine.k[0]"),
        (STUDY % "k: [33]", "Lower k, or raise train.epochs"),
        (STUDY % "base_augmentation: mixup", "cannot mix"),
        (STUDY.replace("mine", "all") % "", "use another name"),
        (STUDY.replace("mine", "../up") % "", "use another name"),
        ("run: toy\nrun: digits", "`run` is given twice"),
        ("studies:\n\tmine: {}", "indented with spaces"),
        ("augmentations: {mine: &again [one_of: *again]}", "recursive"),
        ("- toy", "must hold keys"),
    ],
)
def test_a_mistake_is_named_with_its_fix(load, text, message):
    with pytest.raises(AugworthError) as failure:
        load(text)
    assert message in str(failure.value)
    assert len(str(failure.value)) < 400


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("augmentations: {flip: [spec_augment]}", "`spec_augment` is for spectrogram data"),
        ("augmentations: {flip: [gaussian_noise: {scale: 25}]}", "divide grey levels by 255"),
        ("augmentations: {flip: [call: {path: nowhere.op}]}", "there is no module nowhere"),
        ("models: {small_cnn: {type: vgg}}", "at least 32×32"),
        ("datasets: {digits: {train_size: 5000}}", "train_size asks for 5000"),
    ],
)
def test_what_does_not_fit_the_data_stops_the_plan(load, text, message):
    with pytest.raises(AugworthError, match=message):
        Plan(load(text), ["digits"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_type_it_means_the_same(load, encoding):
    clean = load("run: [mine]\n" + STUDY % "k: [4], train: {lr: 0.001}, mrr: false, description: Café")
    typed = (
        "# mine\r\nrun: mine\r\ndatasets:\r\n"
        + STUDY % "k: '4', train: {lr: 1e-3}, mrr: no, description: Café"
    )
    assert load(typed, encoding) == clean


def test_a_shipped_name_is_merged_into_unless_the_type_differs(load):
    config = load(
        "datasets: {digits: {size: 8}, moons: {type: digits}}\nstudies: {digits: {train: {epochs: 16}}}"
    )
    assert [config.datasets[name].source.train_size for name in ("digits", "moons")] == [100, None]
    assert (config.studies["digits"].train.epochs, config.studies["digits"].train.batch_size) == (16, 25)


def test_a_model_overrides_the_studys_recipe_and_a_dataset_its_augmentations(load):
    config = load("models: {small_cnn: {train: {optimizer: sgd}}}")
    recipe = config.recipe(config.studies["digits"], "small_cnn")
    assert (recipe.optimizer, recipe.decay, recipe.epochs) == ("sgd", 0, 64)
    assert [config.ops(name)["aligned"][0].scale for name in ("circles", "moons")] == [0.1, [0.2, 0.4]]


def test_an_exponent_is_a_number_unless_it_is_quoted(load):
    config = load(
        "augmentations: {a: [call: {path: a.b, args: {x: 1e-3, y: [-2E2, .5e1], z: '1e-3', n: 1e}}]}"
    )
    assert config.augmentations["a"][0].args == {"x": 0.001, "y": [-200.0, 5.0], "z": "1e-3", "n": "1e"}


def test_overrides_from_the_command_line_arrive_as_strings(load):
    study = load_config((), {"studies": {"toy": {"mrr": "false", "seeds": "3"}}}).studies["toy"]
    assert (study.mrr, study.seeds) == (False, 3)
