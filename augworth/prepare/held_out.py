"""Working out which of a base store's held-out samples are independent, and which are copies."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from augworth.prepare.dataset import Dataset
from augworth.prepare.guard import RawData, notes_folder
from augworth.prepare.own_data import OwnData
from augworth.prepare.splits.copies import Families, Signature, find_copies, join_units, signature_of
from augworth.prepare.workspace import Workspace
from augworth.store.base import BaseStore
from augworth.store.held_out import HeldOut, HeldOutSplit, write_held_out


def describe_held_out(
    dataset: Dataset, spec: dict[str, Any], base_path: Path, out_path: Path, *, cache: Path, workers: int = 1
) -> None:
    """Write the held-out file of the complete base store at `base_path`."""
    store = BaseStore(base_path)
    facts = store.attributes.facts
    sources = {split: store.sources(split).tolist() for split in facts.sizes}
    if isinstance(dataset, OwnData):
        groups, copies = _own_groups_and_copies(dataset, spec, store, Workspace(cache, workers))
    else:
        groups = dataset.groups([source for names in sources.values() for source in names])
        copies = find_copies(*stored_signatures(store))
    units = join_units(groups, copies)
    seen = {copies.get(source) for source in sources["train"]} - {None}
    splits: dict[str, HeldOutSplit] = {}
    for split in ("val", "test"):
        if split in sources:
            families = [copies.get(source) for source in sources[split]]
            is_copy = np.array([family in seen for family in families])
            splits[split] = HeldOutSplit(store.labels(split), _numbered(sources[split], units, spec), is_copy)
            seen |= set(families) - {None}
    train_counts = np.bincount(store.labels("train"), minlength=len(facts.classes))
    write_held_out(out_path, HeldOut(splits, train_counts, official=not isinstance(dataset, OwnData)))


def _own_groups_and_copies(
    dataset: OwnData, spec: dict[str, Any], store: BaseStore, workspace: Workspace
) -> tuple[dict[str, str], Families]:
    raw = RawData(dataset, [spec], workspace.cache)
    listing = dataset.checked_listing()
    contents = dataset.store_contents(spec, notes_folder(store.path), workspace)
    contents.check()
    # Image files are compared whole, because cropping makes a picture and its stretched copy differ.
    from_store = listing.has_held_out() and not contents.thumbnail
    copies = find_copies(*stored_signatures(store)) if from_store else dataset.copies(listing, workspace)
    raw.check()
    return listing.groups, copies


def stored_signatures(store: BaseStore) -> tuple[list[str], list[str], list[Signature]]:
    """The sources, labels and signatures of all a store's samples."""
    image = store.attributes.form.kind == "image"
    sources, labels, signatures = [], [], []
    for split in store.attributes.facts.sizes:
        sources += store.sources(split).tolist()
        labels += store.labels(split).astype(str).tolist()
        for block, *_ in store.arrays(split)[0].indices():
            signatures += [signature_of(values, image=image) for values in store.block(split, block)]
    return sources, labels, signatures


def _numbered(sources: list[str], units: Mapping[str, str], spec: dict[str, Any]) -> np.ndarray:
    """A number for each sample's unit, which no other fold uses."""
    numbers: dict[str, int] = {}
    within_fold = [numbers.setdefault(units.get(source, source), len(numbers)) for source in sources]
    split = spec.get("inner") or spec.get("split", {})
    return np.array(within_fold) * split.get("folds", 1) + split.get("fold", 0)
