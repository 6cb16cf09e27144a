"""DALI's output is checked before it is used. On the CPU backend, and on a GPU where there is one."""

import numpy as np
import pytest
from hypothesis import given

import augworth
from augworth.draw.primitives import Colour, Fill, Mix, Noise, Rescale, Roll, TimeWarp, Warp
from augworth.errors import AugworthError
from augworth.jobs.execute import execute
from augworth.jobs.job import Job, PoolWork
from augworth.pool.builder import PoolBuilder
from augworth.render.renderer import Renderer
from augworth.train.spec import ProbeTask
from tests.render.test_equality import AUDIO, chains
from tests.stores import CLASSIC, DEVICES, augmentation_spec, bind, make_base, pool_task, render
from tests.train.runs import arm, trained

SPECTROGRAM = {"kind": "spectrogram", "shape": (12, 30, 1)}


@pytest.fixture
def plant(dali, monkeypatch):
    """Makes DALI's node for one primitive add `error` to its result."""
    from augworth.render.dali import _NODES

    def planted(primitive, error=3.0):
        right = _NODES[primitive]
        monkeypatch.setitem(_NODES, primitive, lambda graph, *rest: graph.stored(right(graph, *rest) + error))

    return planted


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("data", "ops", "primitive", "name"),
    [
        ({}, CLASSIC, Colour, "color_jitter"),
        ({}, ["cutout", "rotate"], Warp, "rotate"),
        ({}, ["flip", {"cutout": {"p": 0.001}}], Fill, "cutout"),
        ({}, [{"one_of": ["flip", "cutmix"]}], Mix, "cutmix"),
        ({}, ["mixup", "gaussian_noise"], Noise, "gaussian_noise"),
        (SPECTROGRAM, AUDIO, Roll, "time_roll"),
        (SPECTROGRAM, AUDIO, TimeWarp, "spec_augment"),
        ({"kind": "series", "shape": (30, 2)}, ["time_shift", "level_shift"], Rescale, "level_shift"),
        ({"kind": "points", "shape": (2,)}, ["mixup", "uniform_noise"], Noise, "uniform_noise"),
    ],
)
def test_an_error_in_one_op_is_named(bases, plant, device, data, ops, primitive, name):
    plant(primitive, 0.01 if data else 3.0)
    with pytest.raises(AugworthError, match=f"DALI renders the op `{name}` wrongly.*`renderer: cpu`"):
        render(bases(**data), ops, "dali", gpu=device == "cuda")


def test_output_that_is_not_a_number_fails(bases, plant):
    plant(Roll, float("nan"))
    with pytest.raises(AugworthError, match="time_roll"):
        render(bases(**SPECTROGRAM), ["time_roll"], "dali")


def test_half_a_pixel_of_offset_fails(bases, dali, monkeypatch):
    """The mistake that the two libraries' pixel centres invite."""
    right = Warp.in_pixels
    monkeypatch.setattr(
        Warp, "in_pixels", lambda step, source, target, first_centre: right(step, source, target, 0)
    )
    with pytest.raises(AugworthError, match="`rotate`"):
        render(bases(), ["rotate"], "dali")


def test_an_error_that_only_a_chain_shows_is_found(bases, dali, monkeypatch):
    from augworth.render.dali import DaliRenderer

    right = DaliRenderer.apply
    monkeypatch.setattr(DaliRenderer, "apply", lambda self, steps, *rest: right(self, steps[:1], *rest))
    with pytest.raises(AugworthError, match="the chain `rotate`, `color_jitter`"):
        render(bases(), ["rotate", "color_jitter"], "dali")


@pytest.mark.parametrize("role", ["mrr", "lrr", "base", "probe"])
def test_a_training_job_stops_before_it_stores_anything(tmp_path, bases, plant, role):
    options = {
        "mrr": {"ops": CLASSIC},
        "lrr": {"ops": CLASSIC, "k": 2},
        "base": {"on_top": CLASSIC},
        "probe": {},
    }
    task = arm(tmp_path, bases(), renderer="dali", **options[role])
    if role == "probe":
        spec = augmentation_spec(CLASSIC, "dali")
        task.runs[0].probes.append(ProbeTask(id="p", path=tmp_path / "p.json", name="a", augmentation=spec))
    plant(Colour)
    with pytest.raises(AugworthError, match="`color_jitter`"):
        trained(task)
    assert list(tmp_path.iterdir()) == []


def test_a_pool_job_stops_before_it_stores_a_pixel(tmp_path, bases, plant):
    task = pool_task(tmp_path / "pool.zarr", bases(), CLASSIC, 2, renderer="dali")
    plant(Colour)
    with pytest.raises(AugworthError, match="`color_jitter`"):
        execute(
            Job(results=tmp_path, study="s", rule="pool", name="p", summary="", work=PoolWork(pools=[task])),
            threads=1,
        )
    assert list(task.path.glob("x/c.*")) == []


def test_an_opened_pool_renders_nothing_wrong(tmp_path, bases, plant):
    task = pool_task(tmp_path / "pool.zarr", bases(), CLASSIC, 1, stored=0, renderer="dali")
    with Renderer("dali") as renderer:
        PoolBuilder(task, renderer).fill()
    plant(Colour)
    with pytest.raises(AugworthError, match="`color_jitter`"):
        augworth.open_pool(task.path)[0]


def passes(base, ops, device):
    with Renderer("dali", gpu=device == "cuda") as renderer:
        renderer.check(bind(base, ops, renderer))


@pytest.fixture(scope="module")
def harsh(tmp_path_factory):
    """Samples whose every value is one extreme or the other, where the renderers differ most."""

    def make(kind, shape, low, high, view=None):
        x = np.random.default_rng(0).choice([low, high], (8, *shape))
        return make_base(tmp_path_factory.mktemp("harsh") / "base", kind, shape, view, train=8, test=3, x=x)

    return make


@pytest.mark.parametrize("device", DEVICES)
def test_no_valid_chain_is_refused(harsh, dali, device):
    base = harsh("image", (24, 28, 3), 0, 255, view=(16, 20, 3))
    strong = {"color_jitter": {"brightness": 1, "contrast": 1, "saturation": 1, "hue": 0.5}}

    @given(ops=chains())
    def check(ops):
        passes(base, [*ops, strong, "cutout", strong], device)

    check()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("samples", "ops"),
    [
        (("image", (600, 800, 1), 0, 255), [{"rotate": {"degrees": 180}}, "random_resized_crop"]),
        (("spectrogram", (32, 3000, 1), -80, 0), ["spec_augment", "mixup"]),
        (("spectrogram", (32, 431, 1), 1e4, 1e4 + 1), ["spec_augment", "gaussian_noise"]),
        (("spectrogram", (32, 431, 1), 0, 0), ["spec_augment"]),
        (("series", (500, 6), 0, 0.002), ["amplitude_scale", "time_shift", "gaussian_noise", "mixup"]),
    ],
)
def test_sharp_edges_in_large_samples_are_not_refused(harsh, dali, device, samples, ops):
    passes(harsh(*samples), ops, device)
