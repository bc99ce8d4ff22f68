import numpy as np
import pandas as pd
import pytest
from helpers import CURRAN_TEXT
from scipy.stats import t

from analysis.figures import bar_chart
from simulation.storage.folder import Results

SLICE = ["--where=impact=LMSV", "--where=dif_size=large", "--where=dif_share=.33", "--reps=3"]


def draw(folder, name):
    manifest, summary = Results.open(folder).manifest, pd.read_parquet(folder / "summary.parquet")
    return summary, bar_chart(summary, manifest, manifest.report["figures"][name])


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(lambda o: hasattr(o, "get_text")))


def test_the_papers_figures_show_the_summarys_numbers(run):
    folder = run("out", *SLICE, "--where=n=500,1000", path="curran2018", report=True)
    files = sorted((folder / "figures").iterdir())
    assert [(file.name[:7], file.read_bytes()[1:4]) for file in files] == [
        (f"figure{number}", kind) for number in (3, 4, 5, 6) for kind in (b"PDF", b"PNG")
    ]
    summary, figure = draw(folder, "figure5_z3_relative_bias")
    for panel, scoring in zip(
        figure.axes, ["unconditional", "impact_only", "impact_dif"], strict=True
    ):
        rows = summary.query(f"n == 500 and regression == 'z3' and scoring == '{scoring}'")
        bars = sorted(
            (bar for group in panel.containers[:5] for bar in group), key=lambda bar: bar.get_x()
        )
        np.testing.assert_allclose([bar.get_height() for bar in bars], 100 * rows.relative_bias)
        whiskers = np.array(panel.collections[-1].get_segments())
        np.testing.assert_allclose(
            whiskers[:, 0, 0], [bar.get_center()[0] for bar in bars], atol=1e-9
        )
        np.testing.assert_allclose(
            np.ptp(whiskers[:, :, 1], axis=1), 200 * t.ppf(0.975, 2) * rows.relative_bias_mcse
        )
        assert {line.get_ydata()[0] for line in panel.lines} == {-10, 0, 10}


def test_a_part_of_the_grid_is_drawn_and_labelled_as_what_it_is(run):
    folder = run(
        "out", *SLICE, "--where=n=1000", "--where=items=12", path="curran2018", report=True
    )
    shown = words(draw(folder, "figure4_z2_rmse")[1])
    assert "n = 1000" in shown
    assert "own slice has not been run" in shown.replace("\n", " ")
    assert shown.count("not run") == 3 * 2


def test_labels_stay_text(run, design):
    path = design(('"Number of items"', r"'$\broken{$ [bold]'"), text=CURRAN_TEXT)
    folder = run("out", *SLICE, "--where=n=500", "--where=items=6", path=path, report=True)
    assert r"$\broken{$ [bold]" in words(draw(folder, "figure4_z2_rmse")[1])


@pytest.mark.parametrize("measure", ["relative_bias", "coverage"])
def test_a_figure_with_no_usable_fit_shows_the_gap(run, design, measure):
    figure = f'[figures.f]\nmeasure = "{measure}"\nregression = "main"\nx = "n"\n[regressions]'
    path = design(("intercept = 0.3", "intercept = 30"), ("[regressions]", figure))
    assert words(draw(run("out", path=path, report=True), "f")[1]).count("undefined") == 2 * 2
