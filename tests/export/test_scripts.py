"""What an exported script holds, what it takes, and what is refused."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_sample_images
from torchvision.transforms import v2

import augworth.export
from augworth.api.code.paths import import_path
from augworth.draw.op import Op
from augworth.draw.ops import parse_op
from augworth.errors import AugworthError
from augworth.export import script
from augworth.export.obstacles import obstacle
from augworth.prepare.decode.images import ImageKeys
from augworth.store.chunks import Store
from tests.export.scripts import run, scripted
from tests.export.test_distributions import PICK
from tests.render.test_equality import chains
from tests.stores import make_base


def test_unchanged_ops_are_torchvisions_own_classes(bases):
    text = script(["flip", "translate", "trivial_augment", "rand_augment"], bases().path)
    names = [type(step).__name__ for step in run(text)["transform"].transforms]
    assert names == ["RandomHorizontalFlip", "RandomCrop", "TrivialAugmentWide", "RandAugment"]
    assert [node.name for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)] == ["normalise"]


def test_a_shift_and_then_a_crop_are_torchvisions_classes_too(bases):
    text = script(["flip", "translate", "random_resized_crop"], bases().path)
    names = [type(step).__name__ for step in run(text)["transform"].transforms]
    assert names == ["RandomHorizontalFlip", "RandomCrop", "RandomResizedCrop"]


@pytest.mark.parametrize(
    "keys",
    [
        {"size": 32},
        {"size": 24, "store_size": 32, "grey": True},
        {"size": (20, 48)},
        {"size": (48, 20), "fit": "squash"},
        {"size": 40, "fit": "pad"},
    ],
    ids=str,
)
def test_a_photograph_is_resized_as_it_was_stored(tmp_path, keys):
    keys, photo = ImageKeys(**keys), load_sample_images().images[1]
    form = keys.form()
    base = make_base(tmp_path / "base", shape=form.shape, view=form.view, train=3, test=3)
    Store(base.path).write_attributes(base.attributes.model_dump() | {"spec": keys.spec()})
    margin = (form.shape[0] - form.view[0]) // 2
    stored = keys.decode_array(photo)[margin : margin + form.view[0], margin : margin + form.view[1]]
    names = run(script([], base.path))
    for name in ("transform", "eval_transform"):
        image = names[name](torch.tensor(photo).permute(2, 0, 1))
        assert np.abs(image.permute(1, 2, 0).numpy() - stored.astype(int)).max() <= 2


@pytest.mark.parametrize(
    "data", [{}, {"kind": "series", "shape": (30, 2)}, {"kind": "points", "shape": (2,)}]
)
def test_normalise_gives_each_channel_of_the_training_data_mean_0_and_deviation_1(bases, data):
    base = bases(**data)
    batch = torch.tensor(base.block("train", 0)).movedim(-1, 1)
    channels = run(script([], base.path))["normalise"](batch).transpose(0, 1).flatten(1)
    assert channels.mean(1).abs().max() < 1e-4
    assert (channels.std(1, correction=0) - 1).abs().max() < 1e-4


def test_a_script_trains_in_a_process_without_augworth(tmp_path, bases):
    (tmp_path / "choice.py").write_text(script(PICK, bases().path))
    training = """
import pickle, sys
sys.modules["augworth"] = None
import torch
from choice import mix, normalise, transform
transform = pickle.loads(pickle.dumps(transform))
model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 16 * 20, 3))
for count in (5, 1):
    images = torch.randint(256, (count, 3, 16, 20), dtype=torch.uint8)
    batch, targets = mix(torch.stack([transform(image) for image in images]), torch.arange(count) % 3)
    torch.nn.functional.cross_entropy(model(normalise(batch)), targets).backward()
    assert torch.allclose(targets.sum(1), torch.ones(count))
"""
    subprocess.run([sys.executable, "-c", training], cwd=tmp_path, check=True)


def test_users_text_stays_text(bases):
    hostile = '"""\'\n) ; raise SystemExit # \\ {0}'
    call = {"call": {"path": "tests.export.test_scripts.labelled", "args": {hostile: [hostile, 0.1 + 0.2]}}}
    assert run(script([call], bases().path))["imported"].keywords == {hostile: [hostile, 0.1 + 0.2]}


def labelled(sample, **labels):
    return sample


class Unheard(Op):
    name = "unheard"


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        ([Unheard()], "`unheard` cannot be exported"),
        (["spec_augment"], "is for spectrogram data"),
        ([{"call": {"path": "numpy.flipud", "batch": 8}}], "with `batch` or `gpu`"),
        ([{"call": {"path": "__main__.mine"}}], "Move it into a module"),
    ],
)
def test_what_has_no_plain_code_is_refused(bases, ops, message):
    with pytest.raises(AugworthError, match=message):
        script(ops, bases().path)


def test_a_candidates_obstacle_is_known_before_any_run(bases):
    ops = [parse_op({"one_of": ["cutout", {"call": {"path": "numpy.flipud"}}]})]
    assert obstacle(ops, bases().attributes.form) is None
    assert "stored: false" in obstacle(ops, bases(shape=(24, 28, 3), view=(16, 20, 3)).attributes.form)


def test_a_transform_from_a_notebook_is_exported_and_its_generators_are_left_alone(
    bases, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    call = {"call": {"path": import_path(v2.RandomHorizontalFlip(1))}}
    state = torch.get_rng_state()
    text = script([call], bases().path)
    assert torch.equal(torch.get_rng_state(), state)
    image = torch.randint(256, (3, 16, 20), dtype=torch.uint8)
    assert torch.equal(run(text)["transform"](image), image.flip(-1))


def test_a_choice_between_mixing_and_an_op_on_the_waveform_is_refused(bases):
    with pytest.raises(AugworthError, match="Put it before"):
        script([{"one_of": ["gain", "mixup"]}], bases(kind="spectrogram", shape=(12, 30, 1)).path)


@given(ops=chains(), policy=st.sampled_from(["trivial_augment", {"rand_augment": {"strength": 3, "p": 0.5}}]))
def test_any_chain_gives_a_script_of_the_right_shape_with_nothing_unused(bases, ops, policy):
    base = bases(shape=(24, 28, 3), view=(16, 20, 3))
    text = script([*ops, policy], base.path)
    variants, targets = scripted(base, text, 48)
    assert (variants.shape, variants.dtype) == ((48, 3, 16, 20), np.uint8)
    assert np.allclose(targets.sum(1), 1)
    used = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
    assert set(run(text)) - used <= {"__builtins__", "__doc__", "mix", "normalise"}


def test_no_two_snippets_share_a_name():
    files = (Path(augworth.export.__file__).parent / "snippets").glob("*.py")
    nodes = [node for file in files for node in ast.parse(file.read_text("utf-8")).body]
    names = [node.name for node in nodes if isinstance(node, ast.FunctionDef)]
    assert "cutout" in names
    assert len(names) == len(set(names))


def test_importing_export_loads_no_heavy_library():
    probe = "import sys, augworth.export; sys.exit(bool({'torch', 'numba', 'cv2'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", probe], check=True)
