"""`augworth bundle`: what the tables need, and nothing that shows or names the user's data."""

import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from augworth.errors import AugworthError
from augworth.jobs.tables import described, described_contents
from augworth.plan.description import CONTENTS_FILE, DESCRIPTION_FILE, ReportContents, study_folder
from augworth.store.files import atomic_write
from augworth.store.records import read_arrays

FOLDER = "results"

# Listed by what may leave, so that an array that records gain later stays behind.
_SHARED_ARRAYS = [f"{split}_{name}" for split in ("test", "val") for name in ("label", "prediction", "auroc")]
_SHARED_ARRAYS += ["plane", "plane_extent"]
_PLACE_KEYS = {"datasets": ("path", "labels", "url", "checksums"), "models": ("weights",)}
_OPS_WITH_FILES = {"from_files", "background", "reverb"}


def write_bundle(out: Path, results: Path, names: list[str]) -> None:
    contents = ReportContents(studies=described_contents(results, names).studies)
    if not contents.studies:
        raise AugworthError(f"{results} describes no study. Run one first.")
    if out.suffix != ".zip":
        raise AugworthError(f"A bundle is a zip archive: name it {out.with_suffix('.zip')}.")
    files = {CONTENTS_FILE: contents.model_dump_json().encode()}
    for name in contents.studies:
        files |= _study_files(results, name)
    with atomic_write(out) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(f"{FOLDER}/{path}", content)
    print(f"{out} holds {', '.join(contents.studies)}. Once unpacked: augworth report --results {FOLDER}")


def _study_files(results: Path, name: str) -> Iterator[tuple[str, bytes]]:
    description = described(results, name)
    outline = description.outline
    shared = outline | {"config": _without_places(outline["config"])}
    shared["variant_files"] = [each | {"remarks": []} for each in outline.get("variant_files", ())]
    if search := outline.get("search"):
        shared["search"] = _search_without_places(search)
    description = description.model_copy(update={"outline": shared, "stores": []})
    yield (study_folder(Path(), name) / DESCRIPTION_FILE).as_posix(), description.model_dump_json().encode()
    for path in {run["held_out"] for run in outline["runs"]}:
        if (results / path).exists():
            yield path, (results / path).read_bytes()
    for path in {probe["path"] for probe in outline["probes"]}:
        if (results / path).exists():
            yield path, json.dumps(_read_without_op_places((results / path).read_bytes())).encode()
    for path in (Path(run["path"]) for run in outline["runs"] if (results / run["path"]).exists()):
        record = _read_without_op_places((results / path).read_bytes())
        record["data"]["skipped"] = [""] * len(record["data"]["skipped"])
        yield path.as_posix(), json.dumps(record).encode()
        if not record["diverged"]:
            np.savez(
                arrays := io.BytesIO(), allow_pickle=False, **read_arrays(results / path, *_SHARED_ARRAYS)
            )
            yield path.with_suffix(".npz").as_posix(), arrays.getvalue()


def _read_without_op_places(text: str | bytes) -> Any:
    """JSON in which no op, at any depth, says where its files are."""

    def clean(found: dict[str, Any]) -> dict[str, Any]:
        for op in _OPS_WITH_FILES & found.keys():
            if isinstance(found[op], dict):
                found[op] = {key: value for key, value in found[op].items() if key not in ("path", "list")}
        return found

    return json.loads(text, object_hook=clean)


def _search_without_places(search: dict[str, Any]) -> dict[str, Any]:
    ops = _read_without_op_places(json.dumps(search["ops"]))
    withheld = {"ops": ops, "script": '"""Left out of the bundle, as it names a folder of recordings."""\n'}
    return search if ops == search["ops"] else search | withheld


def _without_places(config: dict[str, Any]) -> dict[str, Any]:
    config = _read_without_op_places(json.dumps(config))
    return config | {
        section: {
            name: {key: value for key, value in entry.items() if key not in keys}
            for name, entry in config[section].items()
        }
        for section, keys in _PLACE_KEYS.items()
    }
