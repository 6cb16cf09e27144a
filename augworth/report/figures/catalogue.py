"""Which figures a study gets, under which names and captions."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from augworth.analyse.answers.sweeps import sweeps_of
from augworth.analyse.findings import Findings
from augworth.report.document import Picture
from augworth.report.figures import against_k, curves, points
from augworth.report.figures.classes import MOST_CLASSES, class_gains
from augworth.report.figures.contact_sheet import contact_sheet
from augworth.report.figures.forest import forest_plot
from augworth.report.figures.style import save, styled
from augworth.report.figures.sweeps import gain_against_value
from augworth.report.tables import summary_table
from augworth.report.wording import lacking, metric_name, where
from augworth.store.records import read_arrays

# The report shows the forest plot on its first screen. Its panels share these rows.
FOREST_ROWS, FEWEST_PANEL_ROWS = 8, 3


class CaptionedFigure(NamedTuple):
    """A drawn figure, or None where there was nothing to draw, with what names and describes it."""

    topic: str
    about: tuple[str, ...]
    figure: Figure | None
    caption: str


def write_figures(study: list[Findings]) -> dict[str, list[Picture]]:
    """Save the study's figures, and list them by topic. Figures that an earlier config left are removed."""
    folder = study[0].outline.folder / "figures"
    folder.mkdir(parents=True, exist_ok=True)
    pictures: dict[str, list[Picture]] = defaultdict(list)
    with styled():
        for topic, about, figure, caption in (*_charts(study), *_variants(study)):
            if figure:
                name = file_stem(topic, *about)
                save(figure, folder / name)
                inches = figure.get_figwidth(), figure.get_figheight()
                pictures[topic].append(Picture(name=name, caption=caption, inches=inches))
    current = {picture.name for each in pictures.values() for picture in each}
    for path in folder.iterdir():
        if path.suffix in (".png", ".pdf") and path.stem not in current:
            path.unlink()
    return pictures


def file_stem(*names: str) -> str:
    """A file name that is safe on any file system, and different for different names."""
    parts = [re.sub(r"[^a-z0-9_]+", "_", name.lower())[:40] for name in names]
    if parts != list(names):
        parts.append(hashlib.sha256(repr(names).encode()).hexdigest()[:8])
    return "-".join(parts)


def _charts(study: list[Findings]) -> Iterator[CaptionedFigure]:
    rows = [row for each in study for row in each.summary.values()]
    if not any(row["n"] for row in rows):
        return
    metric = " or ".join(dict.fromkeys(map(metric_name, study)))
    hollow = " Hollow marks have diverged or missing runs." if any(map(lacking, rows)) else ""
    if any(each.experiment.arms for each in study):
        caption = "Each gain very likely lies within its bar, which allows for how many were tried."
        most_rows = max(FOREST_ROWS // len(study), FEWEST_PANEL_ROWS)
        yield CaptionedFigure("forest", (), forest_plot(summary_table(study), most_rows), caption)
        caption = (
            f"Test {metric} against k. A bar is the 95% interval of the paired gain: read it "
            "against the baseline's line."
        )
        yield CaptionedFigure("accuracy", (), against_k.score_against_k(study), caption + hollow)
        caption = (
            "Gain against the variants per sample, with 95% intervals. A ring marks the smallest number that is "
            "shown to be enough."
        )
        yield CaptionedFigure("how_many", (), against_k.gain_against_k(study), caption + hollow)
        caption = (
            "AW on the test split, with 95% intervals. The scale is linear within ±0.01, logarithmic beyond."
        )
        yield CaptionedFigure("worth", (), against_k.worth_against_k(study), caption + hollow)
        caption = (
            "AIR: the share of test samples whose prediction changes under a fresh variant, with 95% "
            "intervals over seeds. On the left is the baseline model under each augmentation."
        )
        if any(each.mixing for each in study):
            caption += " † Mixing ops have a floor, and do not compare with the others."
        yield CaptionedFigure("air", (), against_k.air_against_k(study), caption + hollow)
        caption = (
            "The linearity gap less the baseline's, at equal mean confidence, with 95% intervals over seeds. "
            "Lower is more linear."
        )
        yield CaptionedFigure("linearity", (), against_k.linearity_against_k(study), caption + hollow)
    caption = (
        "The baseline on more and on fewer real samples, with 95% intervals over seeds. A coloured mark is "
        "where the curve matches an augmentation's most random arm; extrapolated ones are left out."
    )
    yield CaptionedFigure("learning_curve", (), curves.learning_curves(study), caption)
    caption = (
        "Decision boundaries of seed 0, with its training points. The colour is that of the predicted class, "
        "and fades as the model grows unsure."
    )
    yield CaptionedFigure("decision_boundaries", (), points.decision_boundaries(study), caption)
    for each in (each for each in study if each.experiment.arms):
        about = each.experiment.dataset, each.experiment.model
        for found in sweeps_of(each):
            caption = (
                f"The gain of {found.sweep.name}{where(each)} at each value, with corrected intervals. "
                "Filled marks cannot be told from the best."
            )
            yield CaptionedFigure(
                "sweep", (*about, found.sweep.name), gain_against_value(each, found), caption
            )
        caption = f"Mean loss over seeds{where(each)}, in eval mode on a fixed subset of the training data."
        yield CaptionedFigure("loss", about, curves.loss_curves(each), caption)
        caption = f"Gain per class{where(each)}, on the {each.experiment.split} split. A dot marks a verdict."
        if each.experiment.facts and len(each.experiment.facts[0].classes) > MOST_CLASSES:
            caption += f" These are the {MOST_CLASSES} classes with the lowest gain under any arm."
        yield CaptionedFigure("classes", about, class_gains(each), caption)


def _variants(study: list[Findings]) -> Iterator[CaptionedFigure]:
    facts = {each.experiment.dataset: each.experiment.facts[0] for each in study if each.experiment.facts}
    paths = {
        (each.experiment.dataset, name): path
        for each in study
        for name, path in each.experiment.sheets.items()
    }
    # Datasets share a figure, and so a legend, only if they name their classes alike.
    in_plane: dict[tuple[str, ...], dict[str, dict[str, points.NamedArrays]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for dataset, known in facts.items():
        for name in (name for name in study[0].outline.augmentations if (dataset, name) in paths):
            arrays = read_arrays(
                paths[dataset, name], "original", "variant", "label", "partner_label", "weight"
            )
            if "original" not in arrays:
                continue
            if known.kind == "points" and arrays["original"].shape[1:] == (2,):
                in_plane[tuple(known.classes)][dataset][name] = arrays
                continue
            figure = contact_sheet(known.kind, **arrays, classes=known.classes, title=f"{dataset}, {name}")
            caption = f"Training samples of {dataset}, and their variants under {name}."
            if name in study[0].outline.mixing.get(dataset, []):
                caption += " Under a mixed variant: its partner's class, and the weight of its own label."
            yield CaptionedFigure("variants", (dataset, name), figure, caption)
    for classes, datasets in in_plane.items():
        caption = "Training points and their variants. A line joins each point to its first variant."
        about = tuple(datasets)[:1] if len(in_plane) > 1 else ()
        yield CaptionedFigure("variants", about, points.variants_in_plane(datasets, list(classes)), caption)
