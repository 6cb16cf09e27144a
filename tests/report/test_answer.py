"""A study's answer, on records with planted effects."""

import json
import re
import shutil
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from augworth.analyse.findings import analyse
from augworth.analyse.study import Sweep
from augworth.cli.bundle import write_bundle
from augworth.errors import AugworthError
from augworth.jobs.tables import describe, make_table, make_tables, rebuild
from augworth.plan.description import ReportContents, StudyDescription, read_stamp
from augworth.report.answer import Answer, lines
from augworth.report.build import aggregate_study
from augworth.report.sections.advice import answer
from augworth.report.sections.choosing import in_words
from augworth.store.choice import OpFinding, SearchResult, read_choice
from tests.analyse import synthetic
from tests.analyse.synthetic import World, diverge, labels_of, read_table, write_run, write_study

PLAIN = World(gains={"good": (8, 8)}, ks=(), seeds=5, samples=1000)
SEARCH = SearchResult(
    ops=[{"flip": {}}, {"trivial_augment": {"ops": ["identity", "rotate"]}}],
    confirmed="choice",
    runs=40,
    findings=[OpFinding(op="solarize", effect=-9, spread=1, destroys_label=True)],
    script="transform = '<b>'\n",
)


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    monkeypatch.setattr("augworth.report.build.write_figures", lambda study: defaultdict(list))


def answered(folder, world, **changes):
    return answer(analyse(write_study(folder, world, **{"augment_prob": 1} | changes)))


def test_each_verdict_lands_under_its_own_words(tmp_path):
    gains = {"fair": (5, 5), "bad": (-9, -9), "best": (9, 9), "idle": (0, 0)}
    outline = write_study(tmp_path, replace(PLAIN, gains=gains, seeds=8, samples=2500), margin=3)
    aggregate_study(outline)
    rows, said = read_table(outline, "summary").set_index("augmentation"), lines(outline.folder)
    best, before = rows.loc["best"], rows.test_acc["none"]
    assert said == [
        f"Use best. It takes accuracy from {before:.1f}% to {best.test_acc:.1f}%: {best.gain:+.1f} points "
        f"(likely {best.corrected_low:+.1f} to {best.corrected_high:+.1f}).",
        f"Also helps: fair ({rows.gain['fair']:+.1f}). Which is best was not tested.",
        f"Avoid: bad (−{-rows.gain['bad']:.1f}).",
        f"No real effect: idle ({rows.gain['idle']:+z.1f}).".replace("-", "−"),
        "How sure: 8 runs each, scored on 2,500 test samples. The risk of a false verdict is 5% at most.",
        "Take care: this was measured with each sample augmented 50% of the time, not always.",
    ]
    assert (outline.folder / "summary.md").read_text("utf-8").split("\n\n")[1:7] == said


@pytest.mark.parametrize("seed", range(8))
def test_advice_never_goes_beyond_the_verdicts(tmp_path, seed):
    rng = np.random.default_rng(seed)
    gains = {name: tuple(rng.normal(0, 5, 2)) for name in ("one", "two", "three")}
    world = World(gains=gains, ks=(1,) * (seed % 2), seeds=int(rng.integers(1, 6)), samples=400)
    (findings,) = study = analyse(write_study(tmp_path, world))
    found = answer(study)
    verdicts = {
        arm.augmentation: findings.summary[arm]["verdict"] for arm in findings.experiment.primary_arms
    }
    texts = {
        "helps": found.headline + found.points.get("Also helps", ""),
        "harms": found.points.get("Avoid", ""),
    }
    for verdict, text in texts.items():
        assert set(re.findall("one|two|three", text)) == {name for name in gains if verdicts[name] == verdict}
    assert not re.search(r"\b(LRR|MRR|AW|AIR|k|nan)\b", " ".join(found.lines()))


@pytest.mark.parametrize(
    ("change", "headline", "words"),
    [
        ({"gains": {"a": (-9, -9)}}, "Nothing beats no augmentation here.", "Avoid: a"),
        ({"gains": {"a": (1, 1)}, "samples": 200}, "Cannot tell yet whether", "To settle it would take"),
        ({"seeds": 1}, "No answer yet.", "at least two seeds"),
        ({"accuracy": 33}, "No answer yet.", "at chance"),
        ({"gains": {}}, "No answer yet.", "tries no augmentation"),
        ({"gains": {"a": (0, 0)}, "accuracy": 99.5}, "", "over 98% without augmentation"),
        ({"samples": 30}, "", "only 30 test samples"),
        ({"ks": (2,), "mrr": False, "append": True}, "Use good.", "lengthened training"),
        ({"ks": (1, 4), "mrr": False}, "Use good.", "How many: For good"),
        ({"ks": (1,), "gains": {"a": (9, -9)}}, "Ordinary augmentation", "helps with 1 stored variant"),
        ({"splits": ("test", "val")}, "Use good.", "on the test split it gains +"),
    ],
    ids=str,
)
def test_plain_answers_and_doubts(tmp_path, change, headline, words):
    found = answered(tmp_path, replace(PLAIN, **change))
    assert found.headline.startswith(headline)
    assert words in " ".join(found.lines())


def test_a_sound_study_has_no_doubts_and_a_shaky_one_names_each(tmp_path):
    world = replace(PLAIN, classes=("common", "other", "rare"), seeds=8, gains={"good": (15, 15)})
    outline, rng = write_study(tmp_path, world, augment_prob=1), np.random.default_rng(0)
    assert answer(analyse(outline)).doubts == []
    for run in outline.runs[8:]:
        write_run(world, run, {"test": rng.random(1000) < np.where(labels_of(world) == 2, 0.5, 1)}, rng)
    outline.runs[-1].path.unlink()
    synthetic.describe(world, outline.runs[0].held_out, copy=np.arange(1000) < 7)
    missing, harmed, copies = answer(analyse(outline)).doubts
    assert "lacks 1 of its 16 runs" in missing
    assert harmed.startswith("good harms class rare (−")
    assert copies == "training holds copies of 7 held-out samples (not scored)"
    diverge(world, outline.runs[-2])
    assert "1 run diverged and scored as guessing" in answer(analyse(outline)).doubts


def test_many_settings_and_augmentations_stay_a_few_lines(tmp_path):
    gains = {f"op{number}": (gain, gain) for number, gain in enumerate([15, 9, 9, 9, 9, 9, *[-12] * 6])}
    found = answered(tmp_path, replace(PLAIN, gains=gains, datasets=tuple("vwxyz"), samples=500, seeds=4))
    assert found.headline == "Use op0."
    assert sum(map(len, found.lines())) < 700


def test_settings_that_differ_are_not_merged(tmp_path):
    first = write_study(tmp_path / "first", PLAIN)
    second = write_study(tmp_path / "second", replace(PLAIN, model="deep", gains={"good": (-9, -9)}))
    found = answer(analyse(first.model_copy(update={"runs": first.runs + second.runs})))
    assert found.headline == "Use good on net."
    assert found.points["Avoid"].endswith("on deep.")


def test_a_sweep_is_one_sentence_and_its_leader_has_no_bare_gain(tmp_path):
    gains = {"turn (degrees=5)": (4, 4), "turn (degrees=15)": (10, 10), "turn (degrees=90)": (-9, -9)}
    sweep = Sweep(name="turn", parameters=["degrees"], values={name: [name[14:-1]] for name in gains})
    found = answered(tmp_path, replace(PLAIN, gains=gains), sweeps=[sweep])
    assert found.headline == "Use turn (degrees=15)."
    assert list(found.points) == ["How strong", "Avoid", "How sure"]
    assert "points" not in found.reason


def test_an_advised_value_that_does_not_lead_its_sweep_has_its_gain(tmp_path):
    gains = {"turn (degrees=5)": (6, 6), "turn (degrees=15)": (14, 14)}
    sweep = Sweep(name="turn", parameters=["degrees"], values={name: [name[14:-1]] for name in gains})
    outline = write_study(tmp_path, replace(PLAIN, gains=gains), sweeps=[sweep])
    for run in outline.runs[-4:]:
        run.path.unlink()
    found = answer(analyse(outline))
    assert found.headline == "Use turn (degrees=5)."
    assert "points (likely +" in found.reason


def test_lines_hold_no_control_codes_and_count_the_doubts_left_out(tmp_path):
    said = Answer(headline="Use a\x1b[2J\nb.", doubts=list("1234567")).lines()
    assert said == ["Use a[2J b.", "Take care: 1; 2; 3; 4; 5; and 2 more, which the report lists."]
    assert lines(tmp_path) == []


def test_every_one_of_20000_classes_is_named(tmp_path):
    world = replace(
        PLAIN, classes=tuple(f"kind{number}" for number in range(20_000)), seeds=2, samples=20_001
    )
    aggregate_study(outline := write_study(tmp_path, world))
    for name in ("section.json", "summary.md"):
        assert set(re.findall(r"kind\d+", (outline.folder / name).read_text("utf-8"))) == set(world.classes)


@pytest.mark.parametrize(
    ("gain", "ops", "headline"),
    [
        (8, SEARCH.ops, "Use flip + TrivialAugment of rotate."),
        (0.5, SEARCH.ops, "Best guess, not confirmed: flip + TrivialAugment of rotate."),
        (-8, SEARCH.ops, "Use no augmentation: the search's pick did harm."),
        (-8, [], "Nothing beats no augmentation here."),
        (8, [], "The search and its confirmation disagree."),
    ],
)
def test_a_choice_is_advised_only_as_far_as_it_is_confirmed(tmp_path, gain, ops, headline):
    world = replace(PLAIN, gains={"choice": (gain, gain)})
    aggregate_study(outline := write_study(tmp_path, world, search=SEARCH.model_copy(update={"ops": ops})))
    said = lines(outline.folder)
    assert said[0].startswith(headline)
    assert said[1].startswith("Avoid: solarize")
    assert said[-1] == f"Code: {outline.folder / 'choice.py'}"


@pytest.mark.parametrize(
    ("ops", "words"),
    [
        ([{"trivial_augment": {}}], "TrivialAugment"),
        ([{"flip": {"direction": "vertical"}}, {"time_roll": None}], "vertical flip + time roll"),
        ([{"rand_augment": {"ops": {"shear_x": 0.3}}}], "a milder RandAugment of shear x"),
    ],
)
def test_ops_in_words(ops, words):
    assert in_words(ops) == words


def described(results, **changes):
    config = {"datasets": {}, "models": {}}
    outline = write_study(results, replace(PLAIN, gains={"choice": (8, 8)}), config=config, **changes)
    description = StudyDescription.of(outline, [], results)
    describe(results, {"pick": description}, ReportContents(studies=["pick"]))
    return results / "studies/pick"


def test_a_choice_comes_and_goes_with_the_tables_and_travels_in_a_bundle(tmp_path):
    folder = described(results := tmp_path / "results", search=SEARCH)
    make_tables(results, "pick")
    assert (folder / "choice.py").read_text() == SEARCH.script
    assert json.loads((folder / "choice.json").read_bytes())["ops"] == SEARCH.ops
    page = (results / "report.html").read_text("utf-8")
    assert "transform = &#39;&lt;b&gt;&#39;" in page
    assert "(unconfirmed)" in page

    write_bundle(tmp_path / "out.zip", results, [])
    shutil.unpack_archive(tmp_path / "out.zip", tmp_path / "elsewhere")
    rebuild(tmp_path / "elsewhere/results", [])
    assert read_choice(tmp_path / "elsewhere/results/studies/pick") == read_choice(folder)
    assert (tmp_path / "elsewhere/results/studies/pick/choice.py").read_text() == SEARCH.script

    described(results)
    assert [path.name for path in folder.iterdir()] == ["study.json"]


def test_a_choice_of_recordings_travels_without_their_folder(tmp_path):
    search = SEARCH.model_copy(update={"ops": [{"background": {"path": "private/noise"}}]})
    described(results := tmp_path / "results", search=search)
    write_bundle(tmp_path / "out.zip", results, [])
    shutil.unpack_archive(tmp_path / "out.zip", tmp_path / "elsewhere")
    rebuild(copy := tmp_path / "elsewhere/results", [])
    assert lines(copy / "studies/pick")[0].startswith("Use background.")
    assert "private" not in (copy / "report.html").read_text("utf-8")


def test_a_further_table_is_put_back_without_the_records(tmp_path):
    folder = described(tmp_path)
    make_tables(tmp_path, "pick")
    written = (folder / "classes.csv").read_bytes()
    (folder / "classes.csv").unlink()
    shutil.rmtree(tmp_path / "runs")
    make_table(tmp_path, "pick", "classes")
    assert (folder / "classes.csv").read_bytes() == written
    assert read_stamp(folder)
    with pytest.raises(AugworthError, match=r"no published\.csv\. Its tables are runs, summary, classes"):
        make_table(tmp_path, "pick", "published")
