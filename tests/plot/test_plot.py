"""What the plots draw, read back from their Axes."""

import importlib
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

import halfspaces as hs
from halfspaces import plot

PROBLEM = hs.Problem(hs.marginals.Gaussian(5), hs.noise.TailFlips(0.05))
X, y = PROBLEM.sample(500, dtype=np.float64)
W = PROBLEM.w_star


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()


@pytest.fixture(scope="module")
def result():
    return hs.search_sigma(PROBLEM, epsilon=0.05, n_steps=5000)


def drawn(ax, label):
    (artist,) = (child for child in ax.get_children() if str(child.get_label()).startswith(label))
    return artist


def test_error_vs_sigma(ax, result):
    assert plot.error_vs_sigma(result, opt=0.05, ax=ax) is ax
    sigmas, errors = drawn(ax, "best").get_data()
    assert list(sigmas) == sorted({c.sigma for c in result.candidates})
    assert list(errors) == [min(c.error for c in result.candidates if c.sigma == s) for s in sigmas]
    assert max(drawn(ax, "candidates").get_ydata()) <= 0.5


def test_learning_curve_of_a_search(ax, result):
    steps, errors = plot.learning_curve(result, ax=ax).lines[0].get_data()
    assert (steps[-1], min(errors)) == (result.n_steps, result.error)


def test_learning_curve_of_a_stream(ax):
    sgd = hs.SphereSGD(5, sigma=[0.5, 0.25], keep_every=100).update(X, y)
    plot.learning_curve(sgd, (X, y), ax=ax)
    steps, errors = drawn(ax, "σ = 0.25").get_data()
    assert list(steps) == [100, 200, 300, 400, 500]
    assert errors[-1] == np.mean(np.sign(X @ sgd.weights[1]) != y)
    assert drawn(plot.learning_curve(sgd, PROBLEM, ax=ax), "opt").get_ydata()[0] == PROBLEM.opt


def test_a_pipelines_line_is_where_its_score_is_zero(ax):
    data, names = X[:, :2] * [1, 30] + 1000, np.where(y > 0, "a", "b")
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(data, names)
    line = drawn(plot.boundaries(data, names, {"model": model}, ax=ax), "model")
    assert np.allclose(model.decision_function([line.get_xy1(), line.get_xy2()]), 0, atol=1e-6)
    assert np.allclose(drawn(ax, "y = a").get_offsets(), data[y > 0])
    assert np.allclose(ax.dataLim.get_points(), [data.min(axis=0), data.max(axis=0)])


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_flipped_rows_are_ringed_in_the_plane_of_the_noise(ax, container):
    plot.boundaries(container(X), y, {}, truth=PROBLEM, ax=ax)
    flipped = X[np.sign(X @ W) != y]
    assert np.allclose(drawn(ax, "flipped").get_offsets(), flipped @ np.c_[W, PROBLEM.u])


def test_projection_without_a_problem(ax):
    plot.boundaries(X, y, dict(zip("abc", np.eye(5), strict=False)), max_rows=50, ax=ax)
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == 50
    assert "parallel" in drawn(ax, "c").get_label()


def test_far_rows_are_left_out_and_counted(ax):
    plot.boundaries(np.r_[X, [1e6 * W]], np.r_[y, 1], {"w": W}, ax=ax)
    assert drawn(ax, "far rows").get_label().endswith(": 1")
    assert ax.get_xlim()[1] < 20


def test_margin_distribution_counts_every_row_on_its_side(ax):
    plot.margin_distribution(W, X, y, gamma=0.5, ax=ax)
    wrong = np.sum(y * (X @ W) <= 0)
    assert [bars.datavalues.sum() for bars in ax.containers] == [500 - wrong, wrong]
    assert drawn(ax, "below").get_label().endswith(f"{np.mean(y * (X @ W) < 0.5):.1%}")


def test_heavy_tails_leave_the_margins_many_bars(ax):
    heavy = X * np.random.default_rng(0).lognormal(0, 2, (len(X), 1))
    plot.margin_distribution(W, heavy, y, ax=ax)
    counts = sum(bars.datavalues for bars in ax.containers)
    assert counts.sum() == len(X)
    assert np.count_nonzero(counts) > 25
    assert "beyond" in ax.get_xlabel()


def test_bound_vs_gamma_agrees_with_certify(ax):
    plot.bound_vs_gamma(W, X, y, delta=0.01, ax=ax)
    found = hs.bounds.certify(W, X, y, delta=0.03).bounds
    assert min(drawn(ax, "uniform").get_ydata()) == pytest.approx(found["uniform_margin"].value)
    assert drawn(ax, "VC").get_ydata()[0] == pytest.approx(found["vc"].value)


def test_a_new_figure_by_default(result):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    assert plot.error_vs_sigma(result).figure is not plot.error_vs_sigma(result).figure
    pyplot.close("all")


def test_bad_input_draws_nothing(ax):
    curved = make_pipeline(Normalizer(), LogisticRegression()).fit(X, y)
    for function, arguments, message in [
        (plot.error_vs_sigma, (W,), "search_sigma"),
        (plot.learning_curve, (hs.SphereSGD(5), PROBLEM), "keep_every"),
        (plot.learning_curve, (hs.SphereSGD(5, keep_every=9).update(X, y),), "source must be"),
        (plot.boundaries, (X, y, [W]), "map names"),
        (plot.boundaries, (X, y, {}), "no boundary"),
        (plot.boundaries, (X, y, {"w": W[:2]}), "5 features"),
        (plot.boundaries, (X, y, {"m": curved}), "Normalizer"),
        (plot.margin_distribution, (0 * W, X, y), "all zero"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            function(*arguments, ax=ax)
    assert not ax.has_data()


def test_missing_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "halfspaces.plot")
    with pytest.raises(ImportError, match=r"halfspaces\[plot\]"):
        importlib.import_module("halfspaces.plot")


@pytest.mark.parametrize("name", ["$5%-$10", "_base", r"a\$b$", "$x^2$", "_$^$", ""])
def test_names_are_drawn_as_they_are(ax, name):
    labels = np.where(y > 0, name + "!", name)
    plot.boundaries(X, labels, {name: LogisticRegression().fit(X, labels)}, ax=ax)
    entries = ax.get_legend().get_texts()
    assert [entry.get_text() for entry in entries] == [f"y = {name}", f"y = {name}!", name]
    assert "$" not in name or not any(entry.get_parse_math() for entry in entries)
    ax.figure.draw_without_rendering()
    assert len(ax.legend().get_texts()) == 3  # The fixture draws this one.


@pytest.fixture(scope="module")
def report():
    names = np.array(["$5%-$10", "_base", "a very long name " * 5])
    truth = np.arange(600) % 3
    labels = np.where((truth == 1) & (np.arange(600) < 120), 0, truth)
    rows = np.random.default_rng(0).normal(size=(600, 3)) + 10 * np.eye(3)[truth]
    return hs.find_label_errors(rows, names[labels], 0, verified={1: "_base"})


def test_confusions_are_drawn_where_they_are(ax, report):
    plot.confusions(report, ax=ax)
    label, likely_class, rows = report.confusions().iloc[0]
    assert (label, likely_class) == ("$5%-$10", "_base")
    assert ax.images[0].get_array()[0, 1] == rows
    assert {text.get_position(): text.get_text() for text in ax.texts}[1, 0] == f"{rows:.0f}"
    assert "_base" in ax.get_xticklabels()[1].get_text()
    assert len(ax.get_yticklabels()[2].get_text()) < 30


def test_of_many_classes_the_most_confused_are_drawn(ax, report):
    plot.confusions(report, max_classes=2, ax=ax)
    assert ax.images[0].get_array().shape == (2, 2)
    assert ax.images[0].get_array()[0, 1] == report.confusions()["rows"].max()


def test_label_quality_counts_every_row_once(ax, report):
    plot.label_quality(report, ax=ax)
    assert [sum(bar.get_height() for bar in bars) for bars in ax.containers] == [39, 1, 560]
    assert ax.get_yscale() == "linear"
    assert ax.get_ylim()[1] >= 39
    with pytest.raises(TypeError, match="find_label_errors"):
        plot.label_quality(report.to_frame())
