"""`augworth clean`: giving back the disk that no study needs. Run records are never touched."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rich.filesize import decimal

from augworth.config.schema import Config
from augworth.errors import AugworthError
from augworth.plan.description import StudyDescription, read_description, study_folder
from augworth.plan.plan import Plan
from augworth.plan.selection import lacking_data
from augworth.store.identity import HASH_LENGTH

_HASH = "[0-9a-f]" * HASH_LENGTH
_REMOVABLE = (
    f"pools/*/*-{_HASH}/seed-*.zarr",
    f"base/*-{_HASH}",
    f"kept/{_HASH}",
    f"embeddings/*-{_HASH}",
    f"runs/*/*/*-{_HASH}.checkpoint.pt",
    f"runs/*/*/*-{_HASH}.weights.pt",
)


def clean(config: Config, *, delete: bool) -> None:
    results = config.results
    needed = {path for description in _descriptions(config) for path in _needs(results, description)}
    unneeded = [
        path for pattern in _REMOVABLE for path in sorted(results.glob(pattern)) if path not in needed
    ]
    sizes = list(map(_nbytes, unneeded))
    for path, size in zip(unneeded, sizes, strict=True):
        print(f"{decimal(size):>10}  {path}")
        if delete:
            _remove(path)
    if not unneeded:
        print("Nothing to clean: some study needs all that is there.")
    elif delete:
        print(f"Freed {decimal(sum(sizes))}.")
    else:
        print(f"No study needs these {decimal(sum(sizes))}. To delete them, add --yes.")


def _descriptions(config: Config) -> Iterator[StudyDescription]:
    """Each study as the config makes it, and as it last ran: that may have been with another config."""
    plan = Plan(config, ())
    planned = {
        name: plan.study(name).description
        for name in config.studies
        if not lacking_data(config, name, may_download=False)
    }
    yield from planned.values()
    for folder in sorted(study_folder(config.results, "").glob("*/")):
        found = read_description(folder)
        if found is None and folder.name not in planned:
            raise AugworthError(
                f"Cannot tell what {folder.name} needs. Pass its --configfile, or delete {folder} to give it up."
            )
        if found and (folder.name not in planned or found.stores != planned[folder.name].stores):
            print(
                f"{folder.name} last ran with another config. What that needs stays while {folder} says so."
            )
        if found:
            yield found


def _needs(results: Path, description: StudyDescription) -> Iterator[Path]:
    yield from (results / store for store in description.stores)
    for run in description.outline["runs"]:
        record = results / run["path"]
        # A baseline's weights spare training it again when an augmentation is added.
        yield record.with_suffix(".weights.pt")
        if not record.exists():
            yield record.with_suffix(".checkpoint.pt")


def _nbytes(path: Path) -> int:
    if path.is_symlink():
        return 0
    return sum(file.lstat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _remove(path: Path) -> None:
    if path.is_symlink() or path.is_file():
        path.unlink()
        return
    # First what says that the store is whole, in case this is interrupted.
    for claim in ("manifest/complete", "zarr.json"):
        (path / claim).unlink(missing_ok=True)
    shutil.rmtree(path / "manifest", ignore_errors=True)
    shutil.rmtree(path)
    with suppress(OSError):
        path.parent.rmdir()
