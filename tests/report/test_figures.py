import io

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from augworth.analyse.findings import analyse
from augworth.report.figures import against_k, curves, points
from augworth.report.figures.catalogue import file_stem
from augworth.report.figures.contact_sheet import contact_sheet
from augworth.report.figures.font import WHOLE
from augworth.report.figures.style import save, styled
from tests.analyse.synthetic import HOSTILE, World, read_table, sheet_arrays, write_study


def texts(figure):
    return [text for text in figure.findobj(Text) if text.get_text() and text.get_visible()]


def test_the_toy_gets_the_papers_figures_in_both_formats(toy):
    stems = ["forest", "accuracy", "worth", "air", "linearity", "decision_boundaries", "variants"]
    stems += ["loss-circles-net", "loss-moons-net"]
    files = {path.name: path for path in (toy.folder / "figures").iterdir()}
    assert set(files) == {f"{stem}.{suffix}" for stem in stems for suffix in ("png", "pdf")}
    with Image.open(files["accuracy.png"]) as image:
        assert image.width > 1200
    assert b"/Type3" not in files["accuracy.pdf"].read_bytes()


def test_boundaries_are_in_the_papers_order(toy):
    with styled():
        axes = points.decision_boundaries(analyse(toy)).axes
    titles = ["baseline", "good\nLRR, k=1", "good\nMRR", "bad\nLRR, k=1", "bad\nMRR"]
    assert [each.get_title() for each in axes[:5]] == titles
    assert [each.get_ylabel() for each in axes[::5]] == ["circles", "moons"]


def test_marks_are_the_tables_values_in_the_outlines_colours(toy):
    with styled():
        axes = against_k.score_against_k(
            analyse(toy.model_copy(update={"colours": {"good": 2, "bad": 0}}))
        ).axes[1]
    moons = (
        read_table(toy, "summary").query("dataset == 'moons'").groupby("augmentation")["test_acc"].agg(list)
    )
    marks = {line.get_color(): line.get_ydata() for line in axes.lines if line.get_marker() != "None"}
    assert marks == {"#009E73": pytest.approx(moons["good"]), "#0072B2": pytest.approx(moons["bad"])}
    assert axes.lines[0].get_ydata()[0] == pytest.approx(moons["none"][0])


def test_small_and_huge_worths_can_both_be_read(tmp_path):
    world = World(gains={"a": (1, 1), "b": (-12, -12.38)}, epochs=100, seeds=3)
    with styled():
        (axes,) = against_k.worth_against_k(analyse(write_study(tmp_path, world))).axes
    to_axes = axes.transData + axes.transAxes.inverted()
    huge, zero, small = to_axes.transform([(0, -1238), (0, 0), (0, 0.01)])[:, 1]
    assert 0 < huge < zero < small - 0.05 < 1


def test_names_stay_text_and_the_same_records_give_the_same_files(hostile, tmp_path):
    with styled():
        figure = against_k.air_against_k(analyse(hostile))
        save(figure, tmp_path / "air")
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [f"{HOSTILE[0]} †", *HOSTILE[1:3]]
    assert not any(text.get_parse_math() for text in texts(figure))
    for name in ("air.png", "air.pdf"):
        assert (tmp_path / name).read_bytes() == (hostile.folder / "figures" / name).read_bytes()


def test_file_names_are_safe_and_distinct():
    names = [("a-b", "c"), ("a", "b-c"), ("A_b", "c"), ("a_b", "c"), ("../x", "y"), ("猫", "y"), ("犬", "y")]
    stems = {file_stem("loss", *each).lower() for each in names}
    assert len(stems) == len(names)
    assert all(stem.replace("-", "").replace("_", "").isalnum() and stem.isascii() for stem in stems)


@pytest.mark.parametrize("mixing", [False, True])
@pytest.mark.parametrize(
    ("kind", "shape", "dtype"),
    [
        ("image", (8, 8, 1), np.uint8),
        ("image", (8, 12, 3), np.uint8),
        ("spectrogram", (16, 40, 1), np.float32),
        *(("points", (features,), np.float32) for features in (1, 2, 5)),
    ],
)
def test_contact_sheets_show_labels_partners_and_weights(kind, shape, dtype, mixing):
    arrays = sheet_arrays(shape, 2, mixing, np.random.default_rng(0), dtype)
    figure = contact_sheet(kind, **arrays, classes=[r"$\nope$", "dog"], title="a title")
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    shown = [text.get_text() for text in texts(figure)]
    assert "a title" in shown
    assert any(text.endswith(r"$\nope$") for text in shown)
    assert ("+ dog\nweight 0.75" in shown) == mixing
    if kind != "points":
        tiles = figure.axes[0].images
        assert np.array_equal(tiles[1].get_array(), arrays["original"][1].squeeze())
        assert np.array_equal(tiles[len(tiles) // 4].get_array(), arrays["variant"][0, 0].squeeze())


def test_a_series_sheet_draws_each_variant_over_its_original():
    arrays = sheet_arrays((30, 5), 2, True, np.random.default_rng(0), np.float32)
    arrays["original"][..., 2] = 7
    figure = contact_sheet("series", **arrays, classes=["cat", "dog"], title="a title")
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    assert {"a title", "cat", "+ dog, weight 0.75", "channel 3 of 5"} <= {
        text.get_text() for text in texts(figure)
    }
    shown = arrays["original"][:4, :, 1]
    # The second sample's first variant: three grey channels, then three in colour.
    lines = [line.get_ydata() * shown.std() + shown.mean() for line in figure.axes[5].lines]
    assert lines[1] == pytest.approx(shown[1], abs=1e-3)
    assert lines[4] == pytest.approx(arrays["variant"][0, 1, :, 1], abs=1e-3)
    assert np.isfinite(lines).all()


def test_the_cut_font_draws_as_the_whole_one_does_also_beyond_its_characters():
    pictures = []
    for changes in ({}, {"font.family": WHOLE}):
        with styled(), matplotlib.rc_context(changes):
            figure = Figure((3, 1))
            figure.text(0, 0.6, "Wave −1.5 †")
            figure.text(0, 0.1, "éλЖ", weight="bold")
            pictures.append(io.BytesIO())
            figure.savefig(pictures[-1], format="raw")
    assert pictures[0].getvalue() == pictures[1].getvalue()


def test_a_loss_of_zero_throughout_one_panel_keeps_the_others_scale(tmp_path):
    (findings,) = analyse(write_study(tmp_path, World(seeds=2, samples=50)))
    for runs in findings.experiment.runs.values():
        for run in runs.values():
            run.losses["original"][:] = 0
    with styled():
        figure = curves.loss_curves(findings)
    assert [each.get_ylim() for each in figure.axes] == [pytest.approx((0.2 / 1.15, 3.2 * 1.15))] * 4
