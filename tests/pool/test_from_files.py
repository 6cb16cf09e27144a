"""Studies of ready-made variants."""

import shutil
import uuid
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xxhash
from PIL import Image

import augworth
from augworth.cli.bundle import write_bundle
from augworth.cli.pools import verify_pool
from augworth.config.load import load_config
from augworth.errors import AugworthError
from augworth.jobs import local
from augworth.plan.plan import Plan
from augworth.prepare.decode.images import ImageKeys
from augworth.store.base import BaseStore
from augworth.store.records import ProbeRecord, read_record
from augworth.train.data import RunData
from tests.pool import dear
from tests.pool.studies import birds, picture, plan, records, run, save, settings, to_train
from tests.prepare.trees import clip, write_files

SPLITS = ("train", "test")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))


def files(*later, **keys):
    return {"bought": [{"from_files": keys or {"path": "made", "match": "{stem}_aug*"}}, *later]}


def export(sources, numbers):
    """A picture of its own for each source and number."""
    made = {(source, n): picture(source, n) for source in sources for n in numbers}
    for (source, n), pixels in made.items():
        save(f"made/{source.removesuffix('.png')}_aug{n}.png", pixels)
    return made


def pool(seed=0, name="bought"):
    (path,) = Path("results/pools").glob(f"*/{name}-*/seed-{seed}.zarr")
    return augworth.open_pool(path)


def outcome(record):
    return record.scores, record.train_acc, record.loss_train, record.loss_augmented, record.distinct_variants


def test_roboflows_export_gives_the_accuracies_of_the_same_pixels_through_call():
    for source, pixels in birds(9).items():
        name = f"{source.removesuffix('.png')}_png.rf.{xxhash.xxh128_hexdigest(source.encode())}.png"
        save(f"export/train/{name}", dear.solarised(pixels))
    ops = files(path="export", match="{stem}_png.rf.*") | {
        "ours": [{"call": {"path": "tests.pool.dear.solarised"}}]
    }
    study = run(settings(ops, {"folds": 3}, k=[1], mrr=False, seeds=3))
    found = records(study)
    for seed in range(3):
        bought, ours = found["bought", 1, seed], found["ours", 1, seed]
        assert outcome(bought) == outcome(ours)
        assert bought.loss_train != found["none", 0, seed].loss_train
        assert bought.invariance == {"test": ours.invariance["test"]}
    probes = {(p.augmentation, p.seed): read_record(p.path, ProbeRecord) for p in study.outline.probes}
    assert all(probes["bought", seed].invariance == probes["ours", seed].invariance for seed in range(3))


def test_several_variants_in_augmentors_naming_give_the_accuracies_of_call():
    birds(6, SPLITS)
    ours = run(settings({"ours": [{"call": {"path": "tests.pool.dear.shifted"}}]}, k=[1, 3], mrr=False))
    made = pool(name="ours")
    for variant, row in np.ndindex(3, len(made)):
        label, name = made.source[row].split("/")[1:]
        save(f"output/{label}/{label}_original_{name}_{uuid.UUID(int=variant)}.png", made[variant, row])
    bought = records(run(settings(files(path="output", match="{class}_original_{name}_*"), k=[1, 3])))
    assert sorted(bought) == [("bought", 1, 0), ("bought", 3, 0), ("none", 0, 0)]
    for k in (1, 3):
        assert outcome(bought["bought", k, 0]) == outcome(records(ours)["ours", k, 0])
    assert list(bought["bought", 1, 0].invariance) == ["train"]
    assert bought["bought", 3, 0].invariance == {}
    assert not bought["bought", 3, 0].diverged


@pytest.mark.parametrize("split", [{"folds": 3}, {"test_fraction": 0.3}], ids=str)
@pytest.mark.parametrize("tie", ["pattern", "list", "class"])
def test_no_held_out_samples_variant_is_trained_on(tie, split, monkeypatch):
    pictures = birds(9)
    # A copy moves samples between the folds that the plan expects.
    pictures["hen/twin.png"] = pictures["hen/hen_1.png"][::-1]
    save("birds/hen/twin.png", pictures["hen/twin.png"])
    if tie == "class":
        made = {(source, 0): np.rot90(pixels) // 4 * 4 for source, pixels in pictures.items()}
        for number, ((source, _), pixels) in enumerate(made.items()):
            save(f"made/{source.split('/')[0]}/{number}.png", pixels)
        ops, k = files(path="made", match="class"), 1
    else:
        made, k = export(pictures, (1, 2)), 2
        rows = [f"{source.removesuffix('.png')}_aug{n}.png,{source}" for source, n in made]
        Path("made/list.csv").write_text("\n".join(["variant,source", *rows]))
        ops = files() if tie == "pattern" else files(list="made/list.csv")
    source_of = {pixels.tobytes(): source for (source, _), pixels in made.items()}
    trained, load = defaultdict(set), RunData.load

    def watched(data, schedule, *, training):
        x, *rest = load(data, schedule, training=training)
        trained[data.samples.base.path] |= {source_of.get(sample.tobytes()) for sample in x} - {None}
        return x, *rest

    monkeypatch.setattr(RunData, "load", watched)
    run(settings(ops, split, k=[k], seeds=split.get("folds", 1), augment_prob=1))
    assert len(trained) == split.get("folds", 1)
    for path, sources in trained.items():
        train, test = (set(BaseStore(path).sources(each)) for each in SPLITS)
        assert sources
        assert not sources & test
        assert tie == "class" or sources == train


def test_added_files_alone_are_decoded_and_only_changed_runs_train_again(monkeypatch):
    pictures = birds(4, SPLITS)
    training = [source for source in pictures if source.startswith("train")]
    decoded, decode = [], ImageKeys.decode
    monkeypatch.setattr(
        ImageKeys, "decode", lambda keys, file, *rest: decoded.append(file) or decode(keys, file, *rest)
    )

    def newly_decoded(k):
        decoded.clear()
        config = settings(files(), k=k, seeds=2)
        plan(config)
        assert not decoded
        run(config)
        return sorted(Path(file).stem[-4:] for file in decoded if file.startswith("made"))

    export(training, (1, 2))
    assert newly_decoded([1, 2]) == 8 * ["aug1"] + 8 * ["aug2"]
    export(training, (10,))
    export(pictures.keys() - training, (0,))
    assert to_train(settings(files(), k=[1, 2, 3], seeds=2)) == {(3, 0), (3, 1)}
    assert newly_decoded([1, 2, 3]) == 8 * ["aug0"] + 8 * ["ug10"]
    save("made/train/hen/hen_train1_aug2.png", picture("another"))
    assert to_train(settings(files(), k=[1, 2, 3])) == {(2, 0), (3, 0)}
    assert newly_decoded([1, 2, 3]) == ["aug2"]
    shutil.move("made", "moved")
    shutil.rmtree("results/cache")
    assert not plan(settings(files(path="moved", match="{stem}_aug*"), k=[1, 2, 3], seeds=2)).pending


def test_unequal_numbers_repeat_and_a_sample_without_files_appears_as_itself(capsys):
    pictures = birds(2, SPLITS)
    counts = dict(zip(pictures, (0, 2, 3, 4), strict=False))
    made = {key: pixels for s, count in counts.items() for key, pixels in export([s], range(count)).items()}
    save("made/train/hen/stray_aug0.png", picture("stray"))
    record = records(run(settings(files(), k=[3], augment_prob=1)))["bought", 3, 0]
    stored = pool()
    for variant, row in np.ndindex(3, 4):
        source = stored.source[row]
        expected = made[source, variant % counts[source]] if counts[source] else pictures[source]
        assert np.array_equal(stored[variant, row], expected)
    assert record.distinct_variants == (0 + 2 + 3 + 3) / 4
    assert {split: each.samples for split, each in record.invariance.items()} == {"train": 1}
    said = capsys.readouterr().err
    for remark in (
        "found for 1 file",
        "train/hen/stray_aug0.png",
        "no variant of 1 of 4",
        "2 to 4 variants each",
    ):
        assert remark in said
    with pytest.raises(AugworthError, match="Lower k to 3"):
        plan(settings(files(), k=[4]))


def test_later_ops_act_on_the_files_and_a_pool_renders_again_what_it_lacks():
    made = export(birds(3, SPLITS), (1, 2))
    config = settings(files({"flip": {"p": 1}}), {"size": 12, "store_size": 16}, k=[2])
    run(config | {"disk_budget_gb": 1.5 * 6 * 12 * 12 * 3 / 1e9})
    stored = pool()
    assert stored.attributes.stored_variants == 1
    (stored.path / "x/c.0.0.0.0.0").unlink()
    shutil.rmtree("results/kept")
    verify_pool(stored.path, repair=True, trust_code=False)
    expected = [[made[source, n][2:-2, 2:-2][:, ::-1] for source in stored.source] for n in (1, 2)]
    assert np.array_equal(pool()[:], expected)


@pytest.mark.parametrize("kind", ["floats", "photograph", "audio"])
def test_a_copy_of_a_sample_is_decoded_to_that_sample_in_every_fold(kind):
    rng, dataset = np.random.default_rng(0), {"folds": 2}
    for number, label in enumerate(3 * ["hen", "owl"]):
        name = Path(f"birds/{label}/{number}")
        name.parent.mkdir(parents=True, exist_ok=True)
        if kind == "audio":
            write_files(name.parent, {f"{number}.wav": clip(number % 2, number, 0.1 + number / 50, 22_050)})
            dataset |= {"type": "audio_folder", "mels": 16}
        elif kind == "floats":
            # The one bright picture sets the white level only where it is trained on.
            Image.fromarray(rng.random((20, 24), np.float32) * (1 if number else 1.6)).save(f"{name}.tif")
        else:
            Image.fromarray(picture(number)).resize((120, 90)).save(f"{name}.jpg")
            dataset |= {"fit": "pad", "grey": True}
    shutil.copytree("birds", "made")
    config = settings(files(path="made", match="{name}"), dataset, seeds=2)
    if kind == "audio":
        del config["datasets"]["birds"]["size"]
    run(config)
    for seed in (0, 1):
        assert np.array_equal(pool(seed)[0], pool(seed).originals[:])


def test_a_held_out_clip_among_a_classs_files_is_not_trained_on(capsys):
    clips = {f"{split}/{n % 2}/{n}.wav": clip(n % 2, n, 0.2) for n, split in enumerate(sorted(4 * SPLITS))}
    write_files(Path("birds"), clips)
    write_files(Path("made"), {"0/a.wav": clips["test/0/0.wav"], "1/b.wav": clip(1, 99, 0.2)})
    sounds = {"datasets": {"birds": {"type": "audio_folder", "path": "birds", "mels": 16}}}
    run(settings(files(path="made", match="class")) | sounds)
    is_replaced = (pool()[0] != pool().originals[:]).any(axis=(1, 2, 3))
    assert pool().label[is_replaced].tolist() == [1]
    assert "copies of held-out samples: 0/a.wav" in capsys.readouterr().err


def test_files_without_a_source_give_no_air():
    birds(2, SPLITS)
    for number, label in enumerate(6 * ["hen", "owl"]):
        save(f"made/{label}/{number}.png", picture("generated", number))
    study = run(settings(files(path="made", match="class"), augment_prob=1))
    record = records(study)["bought", 1, 0]
    assert (record.distinct_variants, record.invariance) == (1, {})
    assert read_record(study.outline.probes[0].path, ProbeRecord).invariance == {}


def test_files_serve_arrays_by_their_rows():
    x = np.stack([picture(row) for row in range(8)])
    np.savez("birds.npz", x_train=x[:6], y_train=np.arange(6) % 2, x_test=x[6:], y_test=[0, 1])
    for row in range(6):
        save(f"made/aug_{row}_{900 - row}.png", 255 - x[row])
    arrays = {"datasets": {"birds": {"type": "arrays", "path": "birds.npz"}}}
    run(settings(files(path="made", match="aug_{index}_*")) | arrays)
    assert np.array_equal(pool()[0], 255 - pool().originals[:])


def test_unreadable_variants_are_named_together():
    export(birds(2, SPLITS), (1, 2))
    for name in ("train/hen/hen_train1_aug2", "train/owl/owl_train2_aug1"):
        Path(f"made/{name}.png").write_bytes(b"")
    with pytest.raises(AugworthError, match=r"hen_train1_aug2\.png: .*\n.*owl_train2_aug1\.png: it is empty"):
        run(settings(files(), k=[2]))


@pytest.mark.parametrize(
    ("ops", "study", "message"),
    [
        ({"bought": ["flip", *files()["bought"]]}, {}, "comes first"),
        ({"bought": [{"one_of": ["flip", *files()["bought"]]}]}, {}, "outside any `one_of`"),
        (files(path="made", match="class", p=0.5), {}, "augment_prob"),
        (files(), {"k": []}, "no MRR arm"),
        (files(), {"base_augmentation": "bought"}, "Study it as an arm"),
        (files(), {"choose": {"runs": 20}, "seeds": 2}, "a search cannot try"),
    ],
)
def test_what_files_cannot_do_is_refused(ops, study, message):
    birds(2, SPLITS)
    with pytest.raises(AugworthError, match=message):
        plan(settings(ops, **study))


def test_no_op_on_the_waveform_can_follow_files():
    write_files(Path("birds"), {f"{n % 2}/{n}.wav": clip(n % 2, n, 0.2) for n in range(10)})
    sounds = {"datasets": {"birds": {"type": "audio_folder", "path": "birds"}}}
    with pytest.raises(AugworthError, match="no op on the waveform"):
        plan(settings(files("gain")) | sounds)


def test_a_study_ends_in_a_report_and_its_bundle_names_no_file():
    export([source for source in birds(6, SPLITS) if source.startswith("train")], (1, 2))
    shutil.move("made", "secret_folder")
    config = settings(
        files(path="secret_folder", match="{stem}_aug*") | {"quick": ["flip"]}, k=[1, 2], seeds=2
    )
    local.run(Plan(load_config((), config)), cores=1, progress=False)
    summary = pd.read_csv("results/studies/mine/summary.csv").set_index(["augmentation", "regime", "k"])
    assert list(summary.loc["bought"].index) == [("lrr", 1), ("lrr", 2)]
    assert summary.loc["bought"][["gain", "aw"]].notna().all(axis=None)
    assert "bought" in Path("results/report.html").read_text("utf-8")
    write_bundle(Path("bundle.zip"), Path("results"), [])
    shutil.unpack_archive("bundle.zip", "unpacked")
    content = b"".join(file.read_bytes() for file in Path("unpacked").rglob("*.*"))
    assert b"bought" in content
    assert b"secret_folder" not in content
    assert b"hen_train" not in content
