import numpy as np
import pandas as pd
import pytest
from helpers import made_rows, store_rows
from matplotlib.figure import Figure
from scipy.stats import binom, binomtest, t

import analysis
from analysis.figures.drawing import draw, report_views
from mnlfa.errors import InputError

KINDS = ["bars", "nested_loop", "type_i_error", "lollipop", "zip"]
FACTORS = {"n": [10, 20, 30], "kind": ["p", "q"]}
ROWS = made_rows(reps=60, **FACTORS)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A study that lacks one cell, and in which method b failed throughout another."""
    rows = ROWS[(ROWS.n != 20) | (ROWS.kind != "q")].copy()
    rows.loc[(rows.n == 30) & (rows.kind == "q") & (rows.scoring == "b"), "estimate"] = np.nan
    figure = {"x": "kind", "where": {"n": 20, "kind": "q"}, "kind": "bars"}
    report = {"labels": {"n": r"$\broken{$ [bold]", "a": "_a"}, "figures": {"own": figure}}
    return analysis.load(store_rows(tmp_path_factory.mktemp("study"), rows, FACTORS, report))


def words(figure):
    texts = figure.findobj(lambda found: hasattr(found, "get_text"))
    return " ".join(text.get_text() for text in texts).replace("\n", " ")


def test_bars_show_the_summarys_numbers(study):
    figure = study.plot("bars", measure="relative_bias", terms="x", x="n", where={"kind": "p"})
    assert isinstance(figure, Figure)
    for panel, scoring in zip(figure.axes, "ab", strict=True):
        rows = study.summary.query(f"kind == 'p' and term == 'x' and scoring == '{scoring}'")
        bars, whiskers = panel.containers[0], np.array(panel.collections[-1].get_segments())
        np.testing.assert_allclose([bar.get_height() for bar in bars], 100 * rows.relative_bias)
        np.testing.assert_allclose(
            np.ptp(whiskers[:, :, 1], axis=1), 200 * t.ppf(0.975, 59) * rows.relative_bias_mcse
        )
        assert {line.get_ydata()[0] for line in panel.lines} == {-10, 0, 10}


def test_whiskers_stand_on_their_bars(study):
    panel = study.plot("bars", measure="rmse", where={"kind": "p"}).axes[0]
    bars = sorted(bar.get_center()[0] for group in panel.containers for bar in group)
    whiskers = np.array(panel.collections[-1].get_segments())[:, 0, 0]
    np.testing.assert_allclose(whiskers, bars, atol=1e-9)


def test_gaps_are_visible_and_say_why(study):
    shown = words(study.plot("bars", where={"kind": "q"}))
    assert (shown.count("not run"), shown.count("undefined")) == (2, 1)
    figure = study.plot("nested_loop", measure="rmse", terms="x")
    steps = figure.axes[0].lines[1].get_ydata()[::2]
    rmse = study.summary.query("scoring == 'b' and term == 'x'").rmse.to_numpy()
    np.testing.assert_allclose(steps, np.insert(rmse, 3, np.nan))
    assert np.isnan(steps[5])
    assert "Grey cells have not been run" in words(figure)


def test_the_chance_band_and_the_intervals_of_rates_equal_scipy(study):
    figure = study.plot("type_i_error", scorings="a", x="n")
    numbers = figure.numbers
    assert set(numbers.term) == {"null"}
    band = numbers[["chance_low", "chance_high"]]
    np.testing.assert_allclose(band, [binom.ppf([0.025, 0.975], 60, 0.05) / 60] * 5)
    wilson = [
        binomtest(round(60 * p), 60).proportion_ci(method="wilson") for p in numbers.rejection_rate
    ]
    np.testing.assert_allclose(numbers[["mc_low", "mc_high"]], wilson, atol=1e-12)
    points = np.vstack([found.get_offsets() for found in figure.axes[0].collections[2::3]])
    np.testing.assert_allclose(points[:, 1], numbers.rejection_rate)


def test_lollipops_run_from_the_ideal_to_the_value(study):
    panel = study.plot("lollipop", measure="coverage", where={"n": 30, "kind": "p"}).axes[0]
    stems = np.array(panel.collections[1].get_segments())[:, :, 0]
    rows = study.summary.query("n == 30 and kind == 'p' and scoring == 'b'")
    np.testing.assert_allclose(stems, [[95, 100 * value] for value in rows.coverage])


def test_a_zip_plot_puts_the_stored_intervals_that_miss_on_top(study):
    numbers = study.plot("zip", terms="x", scorings="b", where={"n": 30, "kind": "p"}).numbers
    rows = ROWS.query("n == 30 and kind == 'p' and scoring == 'b' and term == 'x'").set_index("rep")
    np.testing.assert_allclose(numbers.estimate, rows.estimate[numbers.rep])
    assert (numbers.estimate + 0.5).abs().is_monotonic_increasing
    assert 0 < numbers.covers.mean() == numbers.coverage[0] < 1
    assert numbers.centile[numbers.covers].max() == pytest.approx(100 * numbers.coverage[0])


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_saved_with_its_numbers_and_caveats_and_labels_stay_text(
    study, tmp_path, kind
):
    figure = study.plot(kind, where={"n": 30, "kind": "q"})
    png, pdf, csv = figure.save(tmp_path / "a.b")
    assert (png.read_bytes()[1:4], pdf.read_bytes()[1:4]) == (b"PNG", b"PDF")
    assert b"/Type3" not in pdf.read_bytes()
    assert len(pd.read_csv(csv)) == len(figure.numbers) > 0
    assert figure.numbers.partial.all()
    for text in "The study is partial", "Monte Carlo", r"$\broken{$ [bold]", "_a":
        assert text in words(figure)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("reps", [0, 1])
def test_one_cell_with_hardly_a_usable_replication_is_drawn(tmp_path, kind, reps):
    rows = made_rows(reps=2)
    rows.loc[rows.rep > reps, "estimate"] = np.nan
    figure = analysis.load(store_rows(tmp_path, rows)).plot(kind)
    figure.draw_without_rendering()
    assert f"from {reps} usable replication" in words(figure)


def test_a_slice_that_was_not_run_is_refused_but_a_designs_own_figure_moves(study):
    with pytest.raises(InputError, match="No cell with n=20, kind=q has been run"):
        study.plot("lollipop", where={"n": 20, "kind": "q"})
    assert "own slice has not been run" in words(draw(report_views(study)["own"]))


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        ("pie", {}, "kind: 'pie' should be 'bars'"),
        ("bars", {"scoring": "a"}, 'Did you mean "scorings"'),
        ("bars", {"x": "m"}, '"m" is not a factor'),
        ("zip", {"where": {"n": [10, 20]}}, "where.n: a zip figure shows one level"),
        ("zip", {"measure": "bias"}, "has no measure"),
        ("type_i_error", {"terms": "x"}, "a term whose true value is 0"),
    ],
)
def test_a_bad_request_names_its_key(study, kind, keys, message):
    with pytest.raises(InputError, match=message):
        study.plot(kind, **keys)


def test_the_plot_command_draws_the_slice_named(study, cli, tmp_path):
    options = "--measure", "rmse", "--x", "kind", "--where", "n=30", "--scoring", "a"
    outcome = cli("plot", study.results.path, *options, "--out", tmp_path / "f.png")
    assert outcome.status == 0, outcome.err
    expected = study.summary.query("n == 30 and scoring == 'a'").rmse
    np.testing.assert_allclose(pd.read_csv(tmp_path / "f.csv").rmse, expected)
    assert cli("plot", study.results.path, "--out", tmp_path / "no" / "f").status == 2
