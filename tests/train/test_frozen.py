"""Frozen models: equal to running the backbone at each step, whatever the cache holds."""

import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import numpy as np
import pytest
import timm
import torch
import torchvision
from torch import nn

from augworth.errors import AugworthError
from augworth.jobs.training import train
from augworth.models.architectures import parse_model
from augworth.render.renderer import Renderer
from augworth.store.base import BaseStore
from augworth.train import spec as specs
from augworth.train.data import RunData
from augworth.train.frozen.backbone import Backbone, Embedder
from augworth.train.frozen.cache import ROW_BYTES, EmbeddingCache
from augworth.train.spec import Limits
from augworth.train.stopping import Interrupted, StopPolicy
from tests.stores import CLASSIC, make_base
from tests.train import backbones
from tests.train.runs import EPOCHS, arm, result, trained

PROBE = {"path": "tests.train.backbones.small", "frozen": True}
CPU = torch.device("cpu")


@pytest.fixture
def base(tmp_path):
    """In a results folder of its own, so that the cache starts empty."""
    return make_base(tmp_path / "base" / "store")


@pytest.fixture
def embedded(monkeypatch):
    """The bytes of each sample that goes through a backbone."""
    seen, embed = [], Backbone.embed

    def noting(self, x):
        seen.extend(sample.tobytes() for sample in x)
        return embed(self, x)

    monkeypatch.setattr(Backbone, "embed", noting)
    return seen


def backbone_of(folder, base, **model):
    return Backbone(arm(folder, base, model=PROBE | model).spec, base.attributes, CPU)


def normalised(x, base):
    x = (torch.from_numpy(x).float() - torch.tensor(base.attributes.mean)) / torch.tensor(base.attributes.std)
    return x.permute(0, 3, 1, 2)


def plain_loop(task, base):
    """The loss of each epoch and the test predictions, with the backbone run at every step."""
    spec, (run,), recipe = task.spec, task.runs, task.spec.recipe
    model = backbones.small(3, base.attributes.form.view[-1]).eval().requires_grad_(False)
    torch.manual_seed(run.seed)
    model[-1] = nn.Linear(28, 3)
    optimizer = torch.optim.AdamW(model[-1].parameters(), recipe.lr, weight_decay=0.01)
    losses = []
    with Renderer("cpu") as renderer:
        data = RunData(spec, run, base, renderer)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, spec.steps(len(data.samples)))
        for epoch in range(EPOCHS):
            order = data.schedule(np.array([epoch]), np.arange(len(data.samples)))
            x, labels, weights = data.load(order, training=True)
            targets = (
                nn.functional.one_hot(torch.from_numpy(labels), 3) * torch.tensor(weights)[..., None]
            ).sum(1)
            losses.append(0)
            for inputs, target in zip(normalised(x, base).split(10), targets.split(10), strict=True):
                optimizer.zero_grad()
                loss = nn.functional.cross_entropy(model(inputs), target)
                loss.backward()
                optimizer.step()
                schedule.step()
                losses[-1] += loss.item() * len(inputs) / len(x)
    return losses, model(normalised(base.block("test", 0), base)).argmax(1).numpy()


@pytest.mark.parametrize(
    ("keys", "brief"),
    [
        ({}, True),
        ({"ops": CLASSIC, "k": 2, "seeds": (3,)}, True),
        ({"ops": [{"mixup": {}}], "on_top": [{"flip": {}}]}, True),
        ({"ops": CLASSIC}, False),
    ],
    ids=["baseline", "pool", "mixed afresh", "alone"],
)
def test_a_run_equals_a_plain_loop(tmp_path, base, monkeypatch, keys, brief):
    if not brief:
        monkeypatch.setattr(specs, "_BRIEF_VISITS", 0)
    task = arm(tmp_path, base, model=PROBE, lr=0.05, **keys)
    ours = trained(task)
    losses, predictions = plain_loop(task, base)
    assert ours.record.provenance.side_by_side == (16 if brief else 1)
    assert ours.record.loss_train == pytest.approx(losses, rel=1e-4)
    assert ours.arrays["test_prediction"].tolist() == predictions.tolist()
    assert len(set(predictions)) == 3


def test_each_image_is_embedded_once_and_a_run_repeats_whatever_is_cached(tmp_path, base, embedded):
    tasks = [arm(tmp_path, base, CLASSIC, k, model=PROBE, seeds=range(6)) for k in (1, 2, None)]
    train(tasks, Limits(), StopPolicy())
    assert len(embedded) == len(set(embedded)) > 6 * 48

    def again():
        embedded.clear()
        return trained(arm(tmp_path, base, CLASSIC, 2, model=PROBE, seeds=(4,))).numbers

    together = result(tasks[1].runs[4]).numbers
    assert again() == together
    assert not embedded

    (file,) = tmp_path.glob("embeddings/*/*.sqlite")
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE embeddings SET embedding = zeroblob(28 * 4) WHERE rowid % 2")
    assert again() == together
    some = len(embedded)
    file.write_bytes(file.read_bytes()[50:5000])
    assert again() == together
    assert len(embedded) > some > 0
    shutil.rmtree(file.parent)
    assert again() == together


def test_a_stopped_job_keeps_what_it_has_embedded(tmp_path, base, embedded):
    class SoonStopping(StopPolicy):
        def must_stop(self):
            return len(embedded) > 60

    task = arm(tmp_path, base, CLASSIC, 4, model=PROBE)
    with pytest.raises(Interrupted):
        trained(task, SoonStopping())
    before = len(embedded)
    trained(task)
    assert before < len(embedded) == len(set(embedded))


def test_blocks_are_read_on_one_thread_and_kept_only_for_a_subset(tmp_path, monkeypatch):
    base, threads, read = make_base(tmp_path / "base" / "store", block=3), [], BaseStore.block

    def noting(self, split, block):
        threads.append(threading.get_ident())
        return read(self, split, block)

    def reads(**keys):
        threads.clear()
        trained(arm(tmp_path, base, CLASSIC, model=PROBE, **keys))
        assert set(threads) == {threading.get_ident()}
        return len(threads)

    monkeypatch.setattr(BaseStore, "block", noting)
    assert reads(epochs=2) > reads(epochs=1)
    assert reads(epochs=2, train_size=30) == reads(epochs=1, train_size=30)


def test_long_runs_do_not_cache_variants_that_are_drawn_afresh(tmp_path, base, monkeypatch):
    monkeypatch.setattr(specs, "_BRIEF_VISITS", 0)
    trained(arm(tmp_path, base, CLASSIC, model=PROBE, epochs=12))
    (file,) = tmp_path.glob("embeddings/*/*.sqlite")
    with closing(sqlite3.connect(file)) as database:
        # The originals, their variants for AIR, and the blends for the linearity gap.
        assert database.execute("SELECT count(*) FROM embeddings").fetchone() == (2 * (48 + 24) + 24,)


@pytest.mark.parametrize(("name", "is_batched"), [("small", True), ("uneven", False)])
def test_an_embedding_is_the_same_in_any_batch(tmp_path, base, name, is_batched):
    backbone = backbone_of(tmp_path, base, path=f"tests.train.backbones.{name}")
    embedder, x = Embedder(backbone, tmp_path, StopPolicy()), base.block("train", 0)
    whole, rng = embedder.embeddings(x, keep=False), np.random.default_rng(0)
    for count in (1, 5, 47, 130):
        rows = rng.integers(0, len(x), count)
        assert np.array_equal(embedder.embeddings(x[rows], keep=False), whole[rows])
    assert (backbone.batch_size > 1) == is_batched


@pytest.mark.parametrize(
    ("path", "make", "head", "norms_left"),
    [
        ("timm/test_efficientnet", lambda: timm.create_model("test_efficientnet"), "classifier", 0),
        ("torchvision.models.shufflenet_v2_x0_5", torchvision.models.shufflenet_v2_x0_5, "fc", 0),
        ("tests.train.backbones.Reusing", lambda: backbones.Reusing(5), "head", 1),
    ],
)
def test_embeddings_are_what_the_saved_model_gives_its_head(tmp_path, base, path, make, head, norms_left):
    torch.manual_seed(0)
    model, x = make(), base.block("train", 0)
    with torch.no_grad():
        # Gives the batch norms statistics to fold.
        model(normalised(x, base))
        torch.save(model.state_dict(), tmp_path / "saved.pt")
        setattr(model, head, nn.Identity())
        expected = model.eval()(normalised(x, base)).numpy()
    backbone = backbone_of(tmp_path, base, path=path, weights=tmp_path / "saved.pt")
    assert np.linalg.norm(backbone.embed(x) - expected) < 1e-4 * np.linalg.norm(expected)
    assert sum(isinstance(layer, nn.BatchNorm2d) for layer in backbone._network.modules()) == norms_left


def test_data_with_other_statistics_does_not_share_embeddings(tmp_path, base):
    darker = make_base(tmp_path / "base" / "darker", x=base.block("train", 0) // 2)
    assert backbone_of(tmp_path, base).fingerprint != backbone_of(tmp_path, darker).fingerprint
    fixed = {"mean": [0.5] * 3, "std": [0.2] * 3}
    assert (
        backbone_of(tmp_path, base, **fixed).fingerprint == backbone_of(tmp_path, darker, **fixed).fingerprint
    )


def test_what_cannot_be_frozen_is_refused(tmp_path, base):
    with pytest.raises(ValueError, match="would keep random weights"):
        parse_model({"path": "timm/resnet18", "frozen": True})
    with pytest.raises(AugworthError, match="must end in a linear layer"):
        backbone_of(tmp_path, base, path="tests.train.backbones.headless")
    with pytest.raises(AugworthError, match="depends on the rest of the batch"):
        backbone_of(tmp_path, base, path="tests.train.backbones.batch_statistics")
    with pytest.raises(AugworthError, match="gpus: 1"):
        arm(tmp_path, base, model=PROBE, gpus=2)


def test_frozen_false_renames_no_run():
    assert parse_model({"path": "timm/a", "frozen": False}).spec() == parse_model({"path": "timm/a"}).spec()


WRITER = """
import itertools, sys, pathlib
from augworth.train.frozen.cache import EmbeddingCache
cache = EmbeddingCache(pathlib.Path(sys.argv[1]))
for batch in itertools.count():
    keys = [b"%s%015d" % (sys.argv[2].encode(), 8 * batch + n) for n in range(8)]
    cache.write({key: key * 128 for key in keys})
    print(*(key.decode() for key in keys), flush=True)
"""


def test_writers_that_are_killed_lose_nothing_that_they_had_written(tmp_path):
    file = tmp_path / "cache.sqlite"
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, file, name], stdout=subprocess.PIPE) for name in "ab"
    ]
    try:
        keys = [key for _ in range(40) for writer in writers for key in writer.stdout.readline().split()]
    finally:
        for writer in writers:
            writer.kill()
            writer.communicate()
    assert len(keys) == 640
    assert EmbeddingCache(file).read(keys) == {key: key * 128 for key in keys}
    with closing(sqlite3.connect(file)) as database:
        (rows,) = database.execute("SELECT count(*) FROM embeddings").fetchone()
    assert file.stat().st_size == pytest.approx(rows * (2048 + ROW_BYTES), rel=0.05)
