"""After each kind of change, exactly the runs that depend on it are trained."""

import shutil
import sys
from contextlib import chdir

import pytest

from augworth.cli.stages import load_plan, run_stage
from augworth.errors import AugworthError, DamagedError
from augworth.plan import engines
from augworth.plan.gpus import GpuTrial
from augworth.render import spec as render_spec
from augworth.train import spec as train_spec
from tests.jobs.project import Project, tiny
from tests.prepare import trees
from tests.stores import flip_byte

pytestmark = pytest.mark.xdist_group("workers")

OWN = {
    "incremental_model.py": """
from torch import nn
from incremental_width import WIDTH
def net(num_classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(192, WIDTH), nn.Linear(WIDTH, num_classes))
""",
    "incremental_width.py": "WIDTH = 4\n",
    "incremental_op.py": "def invert(image):\n    return 255 - image\n",
}
RUNS = 2 * (1 + 2 * 2)


def settings():
    config = tiny(augmentations=["turn", "own"])
    config["datasets"]["small"] = {"type": "image_folder", "path": "data/small", "size": 8}
    config["models"]["net"] = {"path": "incremental_model.net"}
    config["augmentations"] = {
        "turn": [{"rotate": {"degrees": 9}}],
        "own": [{"call": {"path": "incremental_op.invert"}}],
    }
    return config


@pytest.fixture(scope="module", autouse=True)
def without_figures():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("augworth.jobs.local.tasks.make_tables", lambda *arguments: None)
        patch.setattr("augworth.report.page.write_report", lambda *arguments: None)
        yield


@pytest.fixture(scope="module")
def finished(tmp_path_factory, without_figures):
    project = Project(tmp_path_factory.mktemp("incremental"), settings())
    trees.cifar_folders(project.folder / "data" / "small", train=12, test=6)
    for name, source in OWN.items():
        (project.folder / name).write_text(source)
    run(project)
    assert len(project.records()) == RUNS
    return project


@pytest.fixture
def project(finished, tmp_path):
    """A copy at another path, with new file times and no `.snakemake`."""
    return Project(shutil.copytree(finished.folder, tmp_path / "copy", copy_function=shutil.copy))


def run(project):
    """The names of the runs that were trained. Each call sees the user's code anew, as a new process would."""
    before = project.records()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(project.folder)
        for name in ("incremental_model", "incremental_width"):
            sys.modules.pop(name, None)
        project.command("train")
        assert not project.plan().studies[0].pending
    return sorted(
        name.rpartition("-")[0] for name, written in project.records().items() if before.get(name) != written
    )


def both_seeds(*arms):
    return sorted(f"{arm}-seed{seed}" for arm in arms for seed in (0, 1))


EVERY_ARM = ("none", "turn-k2", "turn-mrr", "own-k2", "own-mrr")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda c, s: None, []),
        (lambda c, s: s.update(seeds=3), sorted(f"{arm}-seed2" for arm in EVERY_ARM)),
        (lambda c, s: s.update(k=[2, 3]), both_seeds("turn-k3", "own-k3")),
        (lambda c, s: s["augmentations"].append("mixup"), both_seeds("mixup-k2", "mixup-mrr")),
        (lambda c, s: s["models"].append("mlp"), both_seeds(*EVERY_ARM)),
        (
            lambda c, s: c["augmentations"].update(turn=[{"rotate": {"degrees": 10}}]),
            both_seeds("turn-k2", "turn-mrr"),
        ),
        (lambda c, s: s.update(augment_prob=0.7), both_seeds(*EVERY_ARM[1:])),
        (lambda c, s: s.update(lrr_originals="append"), both_seeds("turn-k2", "own-k2")),
        (lambda c, s: s["train"].update(lr=0.01), both_seeds(*EVERY_ARM)),
        (lambda c, s: c.update(renderer="dali"), both_seeds(*EVERY_ARM[1:])),
        (
            lambda c, s: (
                c.update(disk_budget_gb=0, memory_gb=1, checkpoint_minutes=1) or s.update(metric="auroc")
            ),
            [],
        ),
        (lambda c, s: c["augmentations"].update(turn=[{"rotate": {"p": 1, "degrees": "9.0"}}]), []),
        (lambda c, s: c["datasets"].update(other=c["datasets"]["small"]) or s.update(datasets=["other"]), []),
    ],
    ids=[
        "nothing",
        "seed",
        "k",
        "augmentation",
        "model",
        "parameter",
        "prob",
        "append",
        "recipe",
        "renderer",
        "limits",
        "spelling",
        "rename",
    ],
)
def test_a_changed_config(project, dali, change, expected):
    change(config := settings(), config["studies"]["tiny"])
    project.configure(config)
    assert run(project) == expected


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("incremental_op.py", both_seeds("own-k2", "own-mrr")),
        ("incremental_width.py", both_seeds(*EVERY_ARM)),
    ],
)
def test_an_edit_to_the_users_code_or_to_what_it_imports(project, file, expected):
    with (project.folder / file).open("a") as source:
        source.write("WIDTH = 5\n")
    assert run(project) == expected


def test_a_changed_data_file(project):
    next((project.folder / "data/small/train").rglob("*.png")).write_bytes(
        trees.encoded(trees.picture(0, 999))
    )
    assert run(project) == both_seeds(*EVERY_ARM)


def test_a_new_algorithm_version(project, monkeypatch):
    monkeypatch.setattr(render_spec, "ALGORITHM_VERSION", 2)
    assert run(project) == both_seeds(*EVERY_ARM[1:])
    monkeypatch.setattr(train_spec, "ALGORITHM_VERSION", 2)
    assert run(project) == both_seeds(*EVERY_ARM)


def test_pools_and_base_stores_can_be_deleted(project):
    for folder in ("pools", "base", "cache"):
        shutil.rmtree(project.results / folder)
    assert run(project) == []
    assert not (project.results / "pools").exists()


def test_one_name_with_two_meanings_shares_no_pool(project):
    (config := settings())["augmentations"]["turn"] = ["flip"]
    project.configure(config)
    run(project)
    assert len(list(project.results.glob("pools/small/turn-*/seed-0.zarr"))) == 2


def test_finished_runs_keep_their_device_and_renderer_on_a_machine_with_a_gpu(project, monkeypatch):
    monkeypatch.setattr(engines, "try_gpus", lambda: GpuTrial(("0",)))
    monkeypatch.setattr(engines, "has_dali", lambda: True)
    (config := settings() | {"device": "auto"})["studies"]["tiny"]["seeds"] = 3
    project.configure(config)
    monkeypatch.syspath_prepend(project.folder)
    assert project.plan().studies[0].engine == ("cpu", "cpu")
    shutil.rmtree(project.results / "runs")
    assert project.plan().studies[0].engine == ("cuda", "dali")


def test_code_edited_while_its_job_waits_is_refused(project, monkeypatch):
    shutil.rmtree(project.results / "runs")
    monkeypatch.syspath_prepend(project.folder)
    with chdir(project.folder):
        plan = load_plan(None, None)
        (project.folder / "incremental_op.py").write_text("invert = abs\n")
        with pytest.raises(AugworthError, match="incremental_op"):
            run_stage("train", plan)


def test_a_damaged_base_store_stops_the_job_and_the_next_call_mends_it(project):
    chunk = next(project.results.glob("base/*/train_x/c.*"))
    intact = chunk.read_bytes()
    flip_byte(chunk)
    next(project.results.glob("runs/*/*/turn-mrr-seed0-*.json")).unlink()
    with pytest.raises(DamagedError, match=chunk.name):
        run(project)
    assert run(project) == ["turn-mrr-seed0"]
    assert chunk.read_bytes() == intact


def test_two_names_for_one_dataset_share_a_baseline_that_is_measured_for_both(project):
    config = settings()
    for name, op in (("small", "flip"), ("twin", "cutout")):
        config["datasets"][name] = config["datasets"]["small"] | {"augmentations": {"turn": [op]}}
    config["studies"]["tiny"]["datasets"] = ["small", "twin"]
    project.configure(config)
    assert run(project) == both_seeds(*2 * ["turn-k2", "turn-mrr"])
