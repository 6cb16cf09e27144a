"""The samples that an augmentation fixes or breaks, and their pictures against the files that they came from."""

import base64
import io
import json
import shutil
from contextlib import chdir

import numpy as np
from PIL import Image

from augworth.analyse.findings import analyse
from augworth.cli.bundle import write_bundle
from augworth.jobs.tables import make_tables, rebuild
from augworth.report.answer import lines
from augworth.report.examples import changes
from augworth.report.figures.tiles import tiles
from tests.analyse.synthetic import World, describe, diverge, labels_of, write_run, write_study
from tests.jobs.project import Project

COUNTING = """
def invert(image):
    with open("calls", "a") as file:
        file.write(".")
    return 255 - image
"""


def pixels(url):
    return np.array(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))


def portraits(results):
    """By augmentation."""
    found = {}
    for part in json.loads((results / "studies/own/section.json").read_bytes())["parts"]:
        for block in (block for block in part["blocks"] if block["kind"] == "gallery"):
            found.setdefault(block["caption"].split()[0], []).extend(block["portraits"])
    return found


def test_changes_are_counted_among_scored_samples_and_sound_runs(tmp_path):
    world, rng = World(gains={"a": (0, 0)}, ks=(), seeds=4, samples=40), np.random.default_rng(0)
    outline, rows = write_study(tmp_path, world), np.arange(40)
    describe(world, outline.runs[0].held_out, copy=rows < 5)
    for run in outline.runs[:4]:
        write_run(world, run, {"test": ~np.isin(rows, [2, 10, 11 + run.seed % 2])}, rng)
    for run in outline.runs[4:]:
        write_run(world, run, {"test": rows != 30}, rng)
    diverge(world, outline.runs[-1])
    experiment = analyse(outline)[0].experiment
    fixed, broken = (changes(experiment, experiment.arms[0], fixed=each) for each in (True, False))
    assert (fixed.total, broken.total) == (3, 1)
    assert [(each.row, each.right_without, each.right_with, each.runs) for each in fixed.examples] == [
        (10, 0, 3, 3),
        (11, 1, 3, 3),
        (12, 2, 3, 3),
    ]
    (lost,), label = broken.examples, labels_of(world)[30]
    assert (lost.row, lost.label, lost.mistaken_for, lost.right_with) == (30, label, (label + 1) % 3, 0)


def test_spectrograms_and_series_share_one_scale():
    quiet = np.zeros((8, 10, 1), np.float32)
    loud = quiet.copy()
    loud[:4] = 5
    first, second = (pixels(each).mean(axis=(1, 2)) for each in tiles("spectrogram", [quiet, loud]))
    # The low bands are at the bottom.
    assert first.max() < 20 > second[0] and second[-1] > 200
    low, high = (
        pixels(each).mean(axis=(1, 2)).argmin() for each in tiles("series", [quiet[:, 0], quiet[:, 0] + 1])
    )
    assert high < 3 and low > 124


def test_pictures_are_the_named_files_beside_their_true_variants(tmp_path, monkeypatch):
    monkeypatch.setattr("augworth.report.figures.catalogue._charts", lambda study: ())
    monkeypatch.setattr("augworth.report.figures.catalogue._variants", lambda study: ())
    rng, data = np.random.default_rng(0), tmp_path / "data/ward7"
    for number in range(40):
        image = rng.integers(0, 256, (8, 8, 3), np.uint8)
        for path, values in (
            (f"{'ab'[number % 2]}/jane{number}", image),
            (f"../made/jane{number}_v", image // 2),
        ):
            (file := (data / f"{path}.png").resolve()).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(values).save(file)
    shutil.copy(file, tmp_path / "data/made/jane_stray.png")
    (tmp_path / "counting.py").write_text(COUNTING)
    truth = {"mirror": np.fliplr, "dear": lambda x: 255 - x, "bought": lambda x: x // 2}
    study = {"datasets": ["own"], "models": ["net"], "augmentations": list(truth), "k": [1], "mrr": False}
    config = {
        "run": ["own"],
        "device": "cpu",
        "datasets": {"own": {"type": "image_folder", "path": "data/ward7", "size": 8, "folds": 2}},
        "models": {"net": {"type": "small_cnn", "width": 4}},
        "augmentations": {
            "mirror": [{"flip": {"p": 1}}],
            "dear": [{"call": {"path": "counting.invert"}}],
            "bought": [{"from_files": {"path": "data/made", "match": "{stem}_v*"}}],
        },
        "studies": {"own": study | {"seeds": 2, "augment_prob": 1, "train": {"epochs": 6, "batch_size": 5}}},
    }
    project = Project(tmp_path, config)
    project.command("train")
    results, calls = project.results, (tmp_path / "calls").read_text()

    shown = portraits(results)
    for name, transform in truth.items():
        assert shown[name]
        for each in shown[name]:
            original, *variants = map(pixels, each["images"])
            assert np.array_equal(original, Image.open(data / each["source"]))
            assert each["title"][0] == each["source"][0]
            assert variants and all(np.array_equal(variant, transform(original)) for variant in variants)
    page = (results / "report.html").read_text("utf-8")
    assert "jane_stray.png" in page
    assert "for bought, no sample was found for 1 file" in " ".join(lines(results / "studies/own"))

    (results / "studies/own/pictures.json").unlink()
    with chdir(tmp_path):
        make_tables(results, "own")
    assert (portraits(results), (tmp_path / "calls").read_text()) == (shown, calls)
    for folder in ("base", "pools", "cache"):
        shutil.rmtree(results / folder)
    rebuild(results, [])
    assert portraits(results) == shown

    write_bundle(tmp_path / "out.zip", results, [])
    shutil.unpack_archive(tmp_path / "out.zip", elsewhere := tmp_path / "elsewhere")
    rebuild(elsewhere / "results", [])
    assert [len(each) for each in portraits(elsewhere / "results").values()] == list(map(len, shown.values()))
    for path in filter(lambda path: path.is_file(), elsewhere.rglob("*")):
        assert not [
            word for word in (b"jane", b"data/made", b"ward7", b"base64,") if word in path.read_bytes()
        ], path
