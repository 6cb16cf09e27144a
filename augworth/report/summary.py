"""The tables that go into a paper: every arm, and our figures beside published ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from augworth.analyse.findings import Findings
from augworth.analyse.load import ArmKey, Row
from augworth.report import wording as say
from augworth.report.document import Table
from augworth.report.sections.headlines import without_verdicts
from augworth.report.tables import published_rows
from augworth.text import counted, listed


def _arm_rows(findings: Findings) -> Iterator[list[str]]:
    score = findings.score_column
    for arm, row in findings.summary.items():
        air = say.number(row["air_test"], 3)
        if arm.augmentation in findings.mixing:
            air += f" ({say.number(row['neither_test'], 3)}) †"
        gain = say.with_span(row["gain"], row["gain_low"], row["gain_high"])
        if row["n_paired"] < say.scored_runs(row):
            gain += f", n={row['n_paired']}"
        verdict = row["verdict"] if isinstance(row["verdict"], str) else say.ABSENT
        scores = say.number(row["train_acc"]), say.plus_minus(row[score], row[f"{score}_std"])
        cells = [*say.arm_cells(arm), say.runs_cell(row), *scores, say.worth_number(row["aw"]), air, gain]
        if findings.experiment.split == "val":
            cells.append(say.with_span(row["val_gain"], row["val_gain_low"], row["val_gain_high"]))
        yield [*cells, verdict]


def arms_tables(study: list[Findings]) -> list[Table]:
    """A table of every arm, for each experiment. A verdict stands beside the gain that it rests on."""
    tables = []
    for each in study:
        experiment = each.experiment
        gains = (
            ["test gain", "val gain", "verdict on val"] if experiment.split == "val" else ["gain", "verdict"]
        )
        header = [
            "augmentation",
            "arm",
            "n",
            "train accuracy",
            f"test {say.metric_name(each)}",
            "AW",
            "AIR",
            *gains,
        ]
        note = (
            "Scores are in percent, as mean ± standard deviation over n seeds. AW and AIR are on the test "
            "split. Gains are paired by seed, with 95% intervals over seeds and held-out units. Verdicts are "
            "corrected across the study, and each augmentation is tested first on its most random arm. "
            f"A negligible gain is shown to be smaller than {say.points(each.outline.margin)} either way."
        )
        notes = [note, *without_verdicts(each), *say.append_note([each])]
        if each.mixing:
            notes.append(
                "† A mixing op, whose AIR has a floor and does not compare with the others. In brackets is "
                "the share of predictions that match neither parent's."
            )
        caption = f"{experiment.dataset}, {experiment.model}, {counted(experiment.epochs, 'epoch')}"
        tables.append(
            Table(caption=caption, header=header, rows=list(_arm_rows(each)), text_columns=2, notes=notes)
        )
    return tables


def _column_name(row: Row) -> str:
    return "baseline" if row["regime"] == "none" else f"{row['regime'].upper()} {row['augmentation']}"


def _beside_published(findings: Findings, columns: list[str]) -> Iterator[list[str]]:
    cells = {_column_name(row): row for row in published_rows(findings)}
    lines: list[tuple[str, str, Callable[[Row], str]]] = [
        ("accuracy", "ours", lambda row: say.plus_minus(row["test_acc"], row["test_acc_std"])),
        ("", "published", lambda row: say.plus_minus(row["published_acc"], row["published_acc_std"])),
        ("AIR", "ours", lambda row: say.plus_minus(row["air_test"], row["air_test_std"])),
        ("", "published", lambda row: say.plus_minus(row["published_air"], row["published_air_std"])),
        ("AW", "ours", lambda row: say.number(row["aw"])),
        ("", "published", lambda row: say.number(row["published_aw"])),
        ("n", "ours", lambda row: say.runs_cell(findings.summary[ArmKey.of(row)])),
    ]
    if not cells:
        return
    for measure, source, form in lines:
        yield [
            measure,
            source,
            *(form(cells[column]) if column in cells else say.ABSENT for column in columns),
        ]


def _contrast_sentence(findings: Findings) -> Iterator[str]:
    readings = {1: "LRR is better", -1: "LRR is worse", 0: "inconclusive"}
    clauses = []
    for arm in findings.comparisons.limited_arms:
        gain = findings.comparisons.randomness[arm]
        if gain.seeds:
            contrast = replace(gain, value=-gain.value)
            clause = f"{arm.augmentation} {say.stated(contrast)}"
            if gain.testable(findings.levels.contrasts):
                clause += f", {readings[contrast.sign(findings.levels.contrasts)]}"
            clauses.append(clause)
    if clauses:
        yield f"Paired LRR − MRR{say.where(findings)}{say.on_split([findings])}: {'; '.join(clauses)}."


def _difference_sentence(findings: Findings) -> Iterator[str]:
    rows = [row for row in published_rows(findings) if row["n"]]
    far = [
        f"{_column_name(row)} ({say.signed(row['test_acc'] - row['published_acc'])})"
        for row in rows
        if abs(row["test_acc"] - row["published_acc"]) > row["published_acc_std"]
    ]
    if far:
        yield say.opening(
            findings,
            f"our accuracy is more than one published standard deviation away for {listed(far)}.",
        )
    elif rows:
        yield say.opening(findings, "each of our accuracies is within one published standard deviation.")


def published_tables(study: list[Findings]) -> list[Table]:
    columns = list(dict.fromkeys(_column_name(row) for each in study for row in published_rows(each)))
    notes = [
        "Test accuracy in percent and test AIR, as mean ± standard deviation over seeds.",
        *say.append_note(study),
    ]
    notes += [
        text
        for sentences in (_contrast_sentence, _difference_sentence)
        for each in study
        for text in sentences(each)
    ]
    caption = "Our results beside the published ones"
    return say.study_table(
        study, caption, ["", "", *columns], lambda each: _beside_published(each, columns), notes=notes
    )
