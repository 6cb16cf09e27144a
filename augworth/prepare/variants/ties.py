"""What a plan knows of ready-made variants, from their names and checksums alone. Nothing is decoded here."""

from collections import Counter
from pathlib import Path
from statistics import median_high
from typing import Any, NamedTuple

from augworth.errors import AugworthError
from augworth.prepare.contents import Sample
from augworth.prepare.dataset import Dataset, DatasetInfo
from augworth.prepare.files import FolderDataset
from augworth.prepare.fingerprint import file_sums, memo_while_untouched, stamp_files
from augworth.prepare.memo import recall, remember
from augworth.prepare.own_data import OwnData
from augworth.prepare.variants.matching import Matches, VariantKeys, match_files
from augworth.store.identity import digest
from augworth.store.records import Frozen
from augworth.text import counted, listed


class VariantFile(NamedTuple):
    """One ready-made variant."""

    name: str
    path: str
    md5: str


class Ties(Frozen):
    """The files of each sample, in their order. A plan leaves this in the cache for its jobs."""

    dataset: dict[str, Any]
    by_class: bool
    files: dict[str, list[VariantFile]]
    """By the sample's source."""


class FileSurvey(Frozen):
    """What names the runs that use a set of files, and what to tell the user about them."""

    ties: str
    """The name of their `Ties` in the cache."""
    everything: str
    layers: dict[str, list[str]]
    """By base store, a hash of its training samples' first files, one of their second files, and so on."""
    most_k: int
    remarks: list[str]
    doubts: list[str]
    """The same in a clause each, which names no file."""

    def first(self, base_id: str, k: int | None = None) -> str:
        """A hash of all that a run with k variants may train on."""
        return digest(self.layers[base_id][:k])


def survey_files(keys: VariantKeys, dataset: Dataset, stores: list[DatasetInfo], cache: Path) -> FileSurvey:
    """Taken anew only when a file or the dataset has changed."""
    if problem := dataset.missing():
        raise AugworthError(
            f"Variants are tied to the dataset's samples, so it must be there first. {problem}"
        )

    def work_out() -> tuple[Any, list[str], list[str]]:
        samples, trainable = _samples(dataset, stores, cache)
        anywhere = set().union(*trainable.values())
        matches = match_files(keys, samples, anywhere)
        paths = [path for files in matches.tied.values() for _, path in files]
        sums = file_sums(keys.root, paths, cache)
        files = {
            s: [VariantFile(name, path, sums[path]) for name, path in each]
            for s, each in matches.tied.items()
        }
        ties = Ties(dataset=dataset.spec(), by_class=keys.by_class, files=files)
        counts = [len(files.get(source, ())) for source in anywhere]
        if not any(counts):
            raise AugworthError(
                f"{keys.root} has variants of held-out samples only. Add the training samples'."
            )
        doubts = _doubts(keys, matches, counts)
        survey = FileSurvey(
            ties=_leave_in(cache, ties),
            everything=digest(_layers(ties, set(files))),
            layers={base_id: _layers(ties, sources) for base_id, sources in trainable.items()},
            most_k=median_high(filter(None, counts)),
            remarks=[f"{keys.root}: {doubt}{detail}" for doubt, detail in doubts.items()],
            doubts=list(doubts),
        )
        read = [*paths, *([str(keys.table)] if keys.table else [])]
        return survey.model_dump(), read, matches.folders

    code = stamp_files(sorted(map(str, Path(__file__).parents[1].rglob("*.py"))))
    key = digest(
        [keys.spec(), str(keys.table), str(Path.cwd()), dataset.spec(), [s.spec for s in stores], code]
    )
    survey = FileSurvey.model_validate(memo_while_untouched(cache / f"variants-{key}.memo", work_out))
    return survey if (cache / survey.ties).exists() else FileSurvey.model_validate(work_out()[0])


def read_ties(file: Path) -> Ties:
    if (content := recall(file)) is None:
        file.unlink(missing_ok=True)
        raise AugworthError(f"{file} is missing or damaged. Run the study again, which writes it anew.")
    return Ties.model_validate(content)


def _leave_in(cache: Path, ties: Ties) -> str:
    content = ties.model_dump(mode="json")
    name = f"ties-{digest(content)}.memo"
    if recall(cache / name) is None:
        remember(cache / name, content)
    return name


def _samples(
    dataset: Dataset, stores: list[DatasetInfo], cache: Path
) -> tuple[list[Sample], dict[str, set[str]]]:
    """All samples and, by base store, the sources of those that it may train on.

    Folds that augworth makes are known only once copies have been looked for, so there any sample counts.
    """
    folds: dict[str, int] = {}
    if isinstance(dataset, OwnData):
        listing = dataset.checked_listing()
        samples = split = listing.samples
        folds = {} if dataset.inner_folds else listing.folds
        if isinstance(dataset, FolderDataset) and dataset.test_fraction and not listing.has_held_out():
            _, split = dataset.single_split(listing, cache)
    else:
        samples = split = dataset.contents(cache / digest(stores[0].spec)).samples
    training = {sample.source for sample in split if sample.split == "train"}
    return samples, {
        digest(store.spec): {s for s in training if folds.get(s) != store.fold} if folds else training
        for store in stores
    }


def _layers(ties: Ties, sources: set[str]) -> list[str]:
    layers: dict[int, list[tuple[str, ...]]] = {}
    for source in sorted(sources):
        for number, file in enumerate(ties.files.get(source, ())):
            # Without sources, a name can mark a file as a held-out sample's.
            layers.setdefault(number, []).append((source, file.md5, file.name if ties.by_class else ""))
    return list(map(digest, layers.values()))


def _doubts(keys: VariantKeys, matches: Matches, counts: list[int]) -> dict[str, str]:
    """Each in a clause, with the rest of its sentence. `counts` are those of the training samples' files."""
    doubts, samples = {}, Counter(counts)
    if unmatched := matches.unmatched:
        doubts[f"no sample was found for {counted(len(unmatched), 'file')}"] = (
            f". Left out: {listed(unmatched)}."
        )
    if without := samples.pop(0, 0):
        doubts[f"there is no variant of {without:,} of {len(counts):,} samples"] = (
            ". Those always appear as they are."
        )
    if len(samples) > 1:
        doubts[f"samples have {min(samples):,} to {max(samples):,} variants each"] = (
            ". One with fewer than k repeats its own."
        )
    if keys.by_class:
        doubts["the variants' sources are unknown, so a leak cannot be ruled out"] = (
            ". Copies of held-out samples are left out of training, but no check can tell whether a file was "
            "otherwise made from one, or by a model that saw one. If so, the gain is too high."
        )
    return doubts
