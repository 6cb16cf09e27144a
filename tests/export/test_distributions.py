"""An exported script draws from the same distribution as the renderer."""

import numpy as np
import pytest
from sklearn.datasets import load_sample_images

from augworth.draw.primitives import EditKind
from augworth.export import script
from tests.export.scripts import clean_views, differences, rendered, scripted
from tests.stores import make_base

DATA = {
    "rgb": {"shape": (18, 22, 3)},
    "grey": {"shape": (18, 22, 1)},
    "margin": {"shape": (22, 28, 3), "view": (18, 22, 3)},
    "spectrogram": {"kind": "spectrogram", "shape": (12, 30, 1)},
    "series": {"kind": "series", "shape": (30, 2)},
    "points": {"kind": "points", "shape": (2,)},
}
PICK = [
    "flip",
    {"translate": {"pixels": 2}},
    {"trivial_augment": {"ops": {"identity": 1, "rotate": 0.25, "brightness": 0.5, "solarize": 1}}},
    {"cutout": {"size": 8}},
    {"mixup": {"alpha": 0.4}},
]
SPEC_AUGMENT = {"spec_augment": {"warp": 4, "frequency_mask": 3, "time_mask": 6, "time_masks": 2}}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Three samples each, so that the draws make nearly all of the variance. The images are of a flower."""
    flower = load_sample_images().images[1]

    def make(name):
        options = DATA[name]
        if "kind" not in options:
            height, width, channels = options["shape"]
            crops = [
                flower[y::6, x::6][:height, :width, :channels] for y, x in ((90, 160), (200, 330), (130, 260))
            ]
            options = options | {"x": np.stack(crops)}
        return make_base(tmp_path_factory.mktemp(name) / "base", train=3, test=3, **options)

    return {name: make(name) for name in DATA}


@pytest.mark.parametrize(
    ("name", "ops"),
    [
        ("rgb", PICK),
        ("margin", PICK[:4]),
        ("grey", [{"flip": {"direction": "vertical", "p": 0.3}}, "color_jitter", {"cutout": {"p": 0.5}}]),
        ("rgb", [{"color_jitter": {"hue": 0.3}}]),
        ("rgb", ["trivial_augment"]),
        ("grey", ["sample_pairing"]),
        ("rgb", ["mixup", "rotate", "gaussian_noise"]),
        ("grey", [{"rand_augment": {"num_ops": 3, "magnitude": 14}}]),
        ("rgb", [{"rand_augment": {"ops": ["translate_y", "hue", "posterize"], "strength": 2}}]),
        ("margin", [{"rotate": {"degrees": 40}}, "flip"]),
        ("margin", [{"translate": {"pixels": 5, "p": 0.7}}]),
        ("margin", [{"random_resized_crop": {"scale": [0.3, 1], "p": 0.8}}]),
        ("margin", ["random_resized_crop", "flip", {"one_of": [{"rotate": {"degrees": 45}}, "translate"]}]),
        ("rgb", ["flip", {"translate": {"pixels": 4}}, {"random_resized_crop": {"scale": [0.5, 1]}}]),
        ("margin", ["translate", "flip", {"random_resized_crop": {"ratio": [1, 2], "p": 0.5}}]),
        ("rgb", [{"translate": {"pixels": 6}}, {"rotate": {"degrees": 60}}]),
        ("margin", ["translate", {"one_of": {"ops": ["cutout", {"rotate": {"p": 0.5}}], "p": 0.7}}]),
        ("rgb", [{"one_of": [{"gaussian_noise": {"scale": [0.02, 0.1, 0.2]}}, "uniform_noise", "flip"]}]),
        ("rgb", [{"cutmix": {"p": 0.6}}, "flip", "cutout"]),
        ("margin", [{"one_of": {"ops": ["mixup", "sample_pairing", "translate"], "p": 0.8}}]),
        ("spectrogram", [SPEC_AUGMENT]),
        ("spectrogram", [{"time_roll": {"frames": 4}}, "gaussian_noise", "mixup"]),
        ("spectrogram", [{"one_of": ["time_shift", "cutout"]}, "cutmix", {"uniform_noise": {"p": 0.5}}]),
        ("series", [{"amplitude_scale": {"per_channel": True}}, "level_shift", "time_shift"]),
        ("series", ["gaussian_noise", "cutout", "cutmix"]),
        ("points", [{"uniform_noise": {"scale": [0.1, 0.5]}}, {"mixup": {"alpha": 2}}]),
    ],
    ids=str,
)
def test_the_script_draws_as_the_renderer_does(data, name, ops):
    assert differences(data[name], ops, script(ops, data[name].path)) == {}


@pytest.mark.parametrize("edit", EditKind.__members__)
def test_each_edit_has_its_range(data, edit):
    ops = [{"trivial_augment": {"ops": {edit: 0.4}}}]
    assert differences(data["rgb"], ops, script(ops, data["rgb"].path), count=480) == {}


@pytest.mark.parametrize(
    ("name", "ops", "right", "wrong"),
    [
        ("rgb", PICK, "v2.RandomHorizontalFlip(p=0.5),", ""),
        ("rgb", PICK, "lambda: F.solarize(", "# "),
        ("rgb", PICK, "alpha=0.4", "alpha=1"),
        ("rgb", PICK, "padding=2", "padding=4"),
        ("rgb", [{"trivial_augment": {"ops": {"rotate": 0.4}}}], "54 * level", "70 * level"),
        ("rgb", ["rotate"], "fill=None", "fill=0"),
        ("rgb", [{"cutout": {"size": 8}}], "size=8", "size=7"),
        ("margin", ["translate"], "v2.CenterCrop([22, 26])", "v2.CenterCrop([18, 22]), v2.Pad(2)"),
        ("spectrogram", [SPEC_AUGMENT], "frames=4", "frames=2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_planted_error_is_caught(data, name, ops, right, wrong):
    text = script(ops, data[name].path)
    assert text.count(right) == 1
    assert differences(data[name], ops, text.replace(right, wrong))


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("rgb", {"path": "torchvision.transforms.v2.RandomPosterize", "args": {"bits": 2, "p": 1}}),
        ("rgb", {"path": "torchvision.transforms.v2.Grayscale"}),
        (
            "rgb",
            {
                "path": "torchvision.transforms.v2.functional.adjust_gamma",
                "args": {"gamma": 2},
                "input": "float_tensor",
            },
        ),
        ("grey", {"path": "PIL.ImageOps:mirror", "input": "pil"}),
        ("rgb", {"path": "albumentations.VerticalFlip", "args": {"p": 1}}),
        ("margin", {"path": "numpy.roll", "args": {"shift": 3, "axis": 1}, "stored": True}),
        ("margin", {"path": "numpy.roll", "args": {"shift": 3, "axis": 1}}),
        ("rgb", {"path": "tests.render.pasted.v1_compose"}),
        ("grey", {"path": "tests.render.pasted.v1_compose"}),
        ("rgb", {"path": "tests.render.pasted.v1_on_floats"}),
        ("rgb", {"path": "tests.render.pasted.v2_unscaled"}),
        ("grey", {"path": "tests.render.pasted.factory"}),
        ("series", {"path": "numpy.flipud"}),
        ("points", {"path": "numpy.flipud"}),
    ],
    ids=str,
)
def test_a_call_gets_what_it_got_when_measured(data, name, call):
    ops, base = [{"call": call}], data[name]
    expected = rendered(base, ops, 3)[0]
    assert not np.array_equal(expected, clean_views(base))
    assert np.array_equal(scripted(base, script(ops, base.path), 3)[0], expected)
