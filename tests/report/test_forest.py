import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from augworth.analyse.findings import analyse
from augworth.report.figures.forest import forest_plot
from augworth.report.figures.style import styled
from augworth.report.formats import csv_text
from augworth.report.tables import summary_table
from tests.analyse.synthetic import HOSTILE, World, write_study


def test_it_shows_each_primary_arm_on_the_split_of_its_verdict(tmp_path):
    world = World(gains={"bad": (0, -8), "good": (0, 6)}, datasets=("a", "b"), splits=("val", "test"))
    (tmp_path / "summary.csv").write_text(csv_text(summary_table(analyse(write_study(tmp_path, world)))))
    summary = pd.read_csv(tmp_path / "summary.csv")
    rows = summary.query("dataset == 'b' and regime == 'mrr'")[::-1]
    axes = forest_plot(summary).axes[1]
    bars, marks = axes.collections[2:]
    assert [each[:, 0].tolist() for each in bars.get_segments()] == rows[
        ["corrected_low", "corrected_high"]
    ].to_numpy().tolist()
    assert marks.get_offsets()[:, 0].tolist() == rows["val_gain"].tolist()
    assert [text.get_text().split()[-1] for text in axes.texts] == ["good", "helps", "bad", "harms"]


@pytest.mark.parametrize("count", [1, 60])
def test_no_words_overlap_or_leave_a_figure_that_fits_a_phone(count):
    gain = np.linspace(-12, 3, count)
    gain[5::20] = np.nan
    names = [HOSTILE[-1 - row % len(HOSTILE)] for row in range(count)]
    columns = {"gain": gain, "corrected_low": gain - 1, "corrected_high": gain + 1, "verdict": "inconclusive"}
    figure = forest_plot(pd.DataFrame(columns | {"augmentation": names, "n_paired": 5, "metric": "accuracy"}))
    renderer = FigureCanvasAgg(figure).get_renderer()
    with styled():
        boxes = [text.get_window_extent(renderer) for text in figure.axes[0].texts]
    assert len(boxes) == 2 * count
    assert all(box.count_overlaps(boxes) == 1 and figure.bbox.contains(*box.max) for box in boxes)
    # In pixels, on a screen that is 360 wide.
    assert figure.axes[0].texts[0].get_size() / 72 * 360 / figure.get_figwidth() > 10


def test_a_short_plot_keeps_the_best_and_the_worst():
    gain = np.arange(60.0)
    columns = {"gain": gain, "corrected_low": gain - 1, "corrected_high": gain + 1, "verdict": "helps"}
    summary = pd.DataFrame(columns | {"augmentation": range(60), "n_paired": 5, "metric": "accuracy"})
    left_out, *words = (text.get_text() for text in forest_plot(summary, 7).axes[0].texts)
    assert (left_out, words[::2]) == ("54 more", ["59", "58", "57", "56", "1", "0"])
