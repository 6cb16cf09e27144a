"""What aggregation is told about a study, and whether its tables are still those of that outline."""

import functools
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import augworth
from augworth.analyse.study import Expected, ExpectedRun, StudyOutline
from augworth.config.schema import Config
from augworth.draw.augmentation import mixes
from augworth.plan.arms import Arm
from augworth.plan.results import Results
from augworth.store.files import write_text
from augworth.store.identity import digest, slug


def run_path(results: Results, arm: Arm, seed: int) -> Path:
    return results.record(arm.run_ids[seed], arm.data.name, arm.model, arm.label(seed))


def probe_path(results: Results, arm: Arm, name: str, seed: int, probe_id: str) -> Path:
    return results.record(probe_id, arm.data.name, arm.model, f"{slug(name)}-probe-seed{seed}")


def outline(config: Config, name: str, arms: list[Arm], results: Results) -> StudyOutline:
    study = config.studies[name]
    runs, probes = [], []
    for arm in arms:
        names = {"dataset": arm.data.name, "model": arm.model}
        about = {
            "regime": arm.spec.regime,
            "k": arm.spec.k,
            "epochs": arm.spec.recipe.epochs,
            "fraction": arm.fraction,
        }
        for seed in range(study.seeds):
            path = run_path(results, arm, seed)
            runs.append(ExpectedRun(path=path, augmentation=arm.augmentation, seed=seed, **names, **about))
        for probed in arm.probed:
            for seed, probe_id in enumerate(arm.probe_ids(probed)):
                path = probe_path(results, arm, probed, seed, probe_id)
                probes.append(Expected(path=path, augmentation=probed, seed=seed, **names))
    return StudyOutline(
        name=name,
        folder=results.study(name),
        runs=runs,
        probes=probes,
        mixing={
            data: [a for a in study.augmentations if mixes(config.ops(data)[a])] for data in study.datasets
        },
        colours={key: number for key, number in _colours(config).items() if key in study.augmentations},
        config=config.excerpt(name),
        **{
            key: getattr(study, key)
            for key in StudyOutline.model_fields.keys() & type(study).model_fields.keys()
        },
    )


def _colours(config: Config) -> dict[str, int]:
    """Each augmentation gets the first colour that none of those it shares a study with has."""
    colours: dict[str, int] = {}
    for name in (name for study in config.studies.values() for name in study.augmentations):
        beside = {
            other for s in config.studies.values() if name in s.augmentations for other in s.augmentations
        }
        taken = {colours[other] for other in beside if other in colours}
        colours.setdefault(name, min(set(range(len(taken) + 1)) - taken))
    return colours


@functools.cache
def _aggregation_code() -> str:
    package = Path(augworth.__path__[0])
    found = [package / "text.py", *package.glob("analyse/**/*.*"), *package.glob("report/**/*.*")]
    files = sorted(path for path in found if "__pycache__" not in path.parts)
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def stamp_of(content: object) -> str:
    """Changes with `content`, and with the code that makes tables of it."""
    return digest([content, _aggregation_code()])


def study_stamp(study: StudyOutline) -> str:
    names = [record.path.name for record in (*study.runs, *study.probes)]
    return stamp_of([names, study.model_dump(mode="json", exclude={"folder", "runs", "probes"})])


def stamp_file(folder: Path) -> Path:
    return folder / ".stamp"


def write_stamp(folder: Path, stamp: str, files: Iterable[Path]) -> None:
    names = sorted(path.relative_to(folder).as_posix() for path in files)
    write_text(stamp_file(folder), json.dumps({"stamp": stamp, "files": names}))


def read_stamp(folder: Path, inputs: Iterable[Path] = ()) -> str | None:
    """None unless all the files that it covers are there, and no input is newer."""
    try:
        content, written = json.loads(stamp_file(folder).read_bytes()), stamp_file(folder).stat().st_mtime
        whole = all((folder / name).exists() for name in content["files"])
        return content["stamp"] if whole and all(path.stat().st_mtime <= written for path in inputs) else None
    except (FileNotFoundError, ValueError):
        return None
