"""Votes and soft labels, on simulated voters whose accuracy and true classes are known."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import halfspaces as hs

ACCURACIES = np.array([0.95, 0.85, 0.65, 0.45, 0.33])
NAMES = np.array(["bird", "cat", "dog"])


def model(**parameters):
    return hs.HalfspaceClassifier(random_state=0, **parameters)


def audit(X, y=None, **arguments):
    return hs.find_label_errors(X, y, 0, **arguments)


def crowd(seed=0, n=600, absent=0.3):
    """Rows, their classes' true probabilities, their true classes, and a wide table of votes."""
    r = np.random.default_rng(seed)
    X = r.normal(size=(n, 5))
    chances = softmax(2 * X[:, :3], axis=1)
    truth = (np.log(chances) + r.gumbel(size=(n, 3))).argmax(axis=1)
    slips = (r.random((n, 5)) > ACCURACIES) * r.integers(1, 3, (n, 5))
    return (
        X,
        chances,
        truth,
        np.where(r.random((n, 5)) < absent, np.nan, (truth[:, None] + slips) % 3),
    )


def long(wide):
    rows, sources = np.nonzero(~np.isnan(wide))
    return pd.DataFrame({"row": rows, "source": sources, "label": wide[rows, sources].astype(int)})


def majority(wide):
    counts = (wide[:, :, None] == np.arange(3)).sum(axis=1)
    return (counts + np.random.default_rng(0).random(counts.shape) / 2).argmax(axis=1)


@pytest.mark.parametrize("seed", range(3))
def test_the_consensus_nears_the_posterior_under_the_true_accuracies(seed):
    X, chances, truth, wide = crowd(seed, 1500)
    right = wide[:, :, None] == np.arange(3)
    likelihoods = np.where(right, ACCURACIES[:, None], (1 - ACCURACIES[:, None]) / 2)
    best = chances * np.where(np.isnan(wide)[:, :, None], 1, likelihoods).prod(axis=1)
    report = audit(X, votes=wide)
    assert np.mean(report.labels == truth) > np.mean(best.argmax(axis=1) == truth) - 0.025
    assert np.mean(report.labels == truth) > np.mean(majority(wide) == truth) + 0.08
    assert (report.labels == report.suggested_labels).all() and len(report.suspects) == 0
    sources = report.sources()
    assert sources.source.tolist() == [4, 3, 2, 1, 0]
    assert sources.votes.tolist() == np.sum(~np.isnan(wide), axis=0)[::-1].tolist()
    assert sources.accuracy.to_numpy() == pytest.approx(ACCURACIES[::-1], abs=0.13)


def test_the_fit_beats_one_to_the_majority():
    gains = []
    for seed in range(3):
        (X, _, _, wide), (X_test, _, y_test, _) = crowd(seed), crowd(99, 3000)
        fits = model().fit(X, majority(wide)), model().fit(X, None, votes=wide)
        gains.append(np.subtract(*(log_loss(y_test, fit.predict_proba(X_test)) for fit in fits)))
    assert np.mean(gains) > 0


def named(wide):
    return np.where(np.isnan(wide), None, NAMES[np.nan_to_num(wide).astype(int)])


def typed_by_people(wide):
    table = named(wide)
    table[::7] = [["" if v is None else f" {v.upper()}" for v in row] for row in table[::7]]
    return table


FORMS = {
    "list": lambda wide: named(wide).tolist(),
    "masked": lambda wide: np.ma.array(np.nan_to_num(wide).astype(int), mask=np.isnan(wide)),
    "pandas": pd.DataFrame,
    "pandas Int64": lambda wide: pd.DataFrame(wide).astype("Int64"),
    "pandas category": lambda wide: pd.DataFrame(named(wide)).astype("category"),
    "an empty column": lambda wide: pd.DataFrame(named(wide)).assign(silent=np.nan),
    "polars": lambda wide: pl.DataFrame(named(wide).T.tolist()),
    "polars NaN": pl.DataFrame,
    "dict": lambda wide: dict(enumerate(named(wide).T.tolist())),
    "typed": typed_by_people,
    "long pandas": lambda wide: long(wide).sample(frac=1, random_state=0).assign(extra="x"),
    "long polars": lambda wide: pl.DataFrame(long(wide).to_dict("list")),
    "long records": lambda wide: long(wide).to_records(),
    "long dict": lambda wide: long(wide).to_dict("list"),
    "melted": lambda wide: (
        pd.DataFrame(wide)
        .reset_index(names="row")
        .melt("row", var_name="source", value_name="label")
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_answer(form):
    X, _, _, wide = crowd(n=150)
    expected, found = audit(X, votes=wide), audit(X, votes=FORMS[form](wide))
    assert found.classes.tolist() in ([0, 1, 2], NAMES.tolist()) and found.classes.dtype.kind != "f"
    assert found.probabilities == pytest.approx(expected.probabilities, abs=1e-9)


def test_rows_follow_the_pandas_index():
    X, _, _, wide = crowd(n=150, absent=0.6)
    index = pd.Index(np.random.default_rng(0).permutation(150) + 1000)
    votes = long(wide).assign(row=lambda frame: index[frame.row])
    pivot = votes.pivot(index="row", columns="source", values="label")
    assert len(pivot) < 150
    for form in votes, pivot:
        found = audit(pd.DataFrame(X, index), votes=form).probabilities
        assert found == pytest.approx(audit(X, votes=wide).probabilities, abs=1e-9)


def test_a_default_index_beside_shuffled_rows_is_ambiguous():
    X, chances, _, wide = crowd(n=60)
    shuffled = pd.DataFrame(X).sample(frac=1, random_state=0)
    for name, table in ("votes", wide), ("soft_labels", chances):
        with pytest.raises(ValueError, match=f"{name}.reindex"):
            model().fit(shuffled, None, **{name: pd.DataFrame(table)})


def test_anonymous_voters_and_a_source_with_one_vote():
    X, _, truth, wide = crowd()
    votes = long(wide).assign(source=lambda frame: frame.source.map({0: "ann", 1: "bob"}))
    votes.loc[len(votes)] = [0, "once", truth[0]]
    sources = audit(X, votes=votes).sources()
    assert pd.isna(sources.source[0]) and sources.votes[0] == np.sum(~np.isnan(wide[:, 2:]))
    assert sources.set_index("source").votes["once"] == 1 and len(sources) == 4


def test_rules_that_each_name_one_class_and_leave_rows_out():
    r = np.random.default_rng(0)
    X = r.normal(size=(1000, 4))
    truth = X[:, 0] + X[:, 1] > 0
    rules = [(X[:, j] * sign > 0.8, sign > 0) for j in (0, 1) for sign in (1, -1)]
    wide = np.column_stack([np.where(fires, says, np.nan) for fires, says in rules])
    silent = np.isnan(wide).all(axis=1)
    assert np.mean(audit(X, votes=wide).labels[silent] == truth[silent]) > 0.9
    # The label in use plays no part in the fit, even on rows without a vote.
    fitted = model().fit(X, r.integers(2, size=1000), votes=wide)
    assert np.array_equal(fitted.coef_, model().fit(X, None, votes=wide).coef_)
    assert fitted.score(X, truth) > 0.95


@pytest.mark.filterwarnings("ignore:The fit is a constant")
def test_a_class_that_never_wins_a_vote():
    X, _, truth, _ = crowd(n=200)
    wide = np.column_stack([np.zeros(200), np.zeros(200), truth == 1])
    chances = model().fit(X, None, votes=wide).predict_proba(X)[:, 1]
    assert chances[truth == 1].mean() > chances[truth != 1].mean()
    assert audit(X, votes=wide).classes.tolist() == [0, 1]


def test_one_column_of_votes_is_y():
    X, _, _, wide = crowd(absent=0)
    y = wide[:, 1].astype(int)
    assert np.array_equal(model().fit(X, None, votes=y[:, None]).coef_, model().fit(X, y).coef_)
    assert audit(X, y, votes=y[:, None]).quality == pytest.approx(audit(X, y).quality)


def test_the_audit_judges_the_label_in_use():
    X, _, truth, wide = crowd(absent=0)
    y = wide[:, 2].astype(int)
    report = audit(X, y, votes=wide)
    assert (report.labels == y).all() and np.mean((y != truth)[report.suspects]) > 0.9
    assert report.noise_rate == pytest.approx(np.mean(y != truth), abs=0.05)
    noise = model().fit(X, y, votes=wide).noise_matrix_
    assert np.diag(noise) == pytest.approx([0.65] * 3, abs=0.1)


def test_another_models_probabilities_take_the_place_of_the_fit():
    _, chances, truth, wide = crowd()
    report = audit(None, votes=wide, pred_probs=chances)
    assert np.mean(report.labels == truth) > np.mean(majority(wide) == truth) + 0.08


def test_checks_undo_a_mistake_that_all_voters_share(tmp_path):
    r = np.random.default_rng(0)
    X = r.normal(size=(1000, 4))
    truth = (X[:, 0] > 0).astype(int)
    wide = (X[:, :1] + 0.3 * r.normal(size=(1000, 3)) > 0.8).astype(int)
    first = audit(X, votes=wide)
    rows = first.next_batch(120)
    first.write_sheet(tmp_path / "sheet.csv", rows)
    sheet = pd.read_csv(tmp_path / "sheet.csv").assign(checked=truth[rows])
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    verified = first.read_sheet(tmp_path / "sheet.csv")
    second = pickle.loads(pickle.dumps(audit(X, votes=wide, verified=verified)))
    low, high = second.noise_rate_interval
    assert (second.labels == first.labels).all() and low < np.mean(first.labels != truth) < high
    assert np.mean(first.labels == truth) < 0.75 < 0.88 < np.mean(second.suggested_labels == truth)
    actual = np.mean(wide == truth[:, None])
    assert second.sources().accuracy.to_numpy() == pytest.approx([actual] * 3, abs=0.08)
    assert model().fit(X, None, votes=wide, verified=verified).score(X, truth) > 0.88


def test_memory_grows_with_the_votes():
    r = np.random.default_rng(0)
    X = r.normal(size=(10_000, 3))
    votes = {"row": np.arange(20_000) // 2, "source": r.integers(10_000, size=20_000)}
    votes["label"] = (X[votes["row"], 0] > 0) ^ (r.random(20_000) < 0.2)
    tracemalloc.start()
    fitted = model().fit(X, None, votes=votes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6 and fitted.score(X, X[:, 0] > 0) > 0.97  # Wide, it has 87 million entries.


@pytest.mark.parametrize("argument", ["votes", "soft_labels"])
def test_pipelines_and_cross_validation(argument):
    X, chances, _, wide = crowd()
    table = pd.DataFrame(wide if argument == "votes" else chances)
    y, pipeline = np.arange(600) % 3, make_pipeline(StandardScaler(), model())
    params = {f"halfspaceclassifier__{argument}": table}
    fits = cross_validate(pipeline, X, y, cv=KFold(2), params=params, return_estimator=True)
    for fitted in [*fits["estimator"], pipeline.fit(X, None, **params)]:
        assert fitted.score(X, chances.argmax(axis=1)) > 0.85


def test_votes_whose_index_was_lost_in_a_pipeline_do_not_pass_silently():
    X, _, truth, wide = crowd()
    order = np.random.default_rng(0).permutation(len(X))
    shuffled, pipeline = pd.DataFrame(X).iloc[order], make_pipeline(StandardScaler(), model())
    for votes in long(wide), pd.DataFrame(wide):
        with pytest.raises(ValueError, match="matched to the wrong rows"):
            pipeline.fit(shuffled, truth[order], halfspaceclassifier__votes=votes)
        with pytest.warns(UserWarning) as caught:
            pipeline.fit(shuffled, None, halfspaceclassifier__votes=votes)
        assert "matched to the wrong rows" in str(caught[0].message)


def test_a_class_that_is_never_the_likeliest_keeps_its_probability():
    X = crowd()[0]
    soft = np.c_[0.8 * (X[:, 0] > 0), 0.8 * (X[:, 0] <= 0), np.full(len(X), 0.2)]
    fitted = model().fit(X, None, soft_labels=soft)
    assert fitted.predict_proba(X)[:, 2].mean() == pytest.approx(0.2, abs=0.03)


def test_minus_one_is_a_class_only_beside_one_in_y():
    X, _, truth, wide = crowd(n=150)
    snorkel = np.nan_to_num(wide, nan=-1).astype(int)
    for y in None, truth, snorkel[:, 0]:
        for votes in snorkel, snorkel.astype(str):
            with pytest.raises(ValueError, match=r"np.where\(votes == -1, np.nan, votes\)"):
                model().fit(X, y, votes=votes)
    signs = np.where(snorkel == 0, -1, 1)
    assert model().fit(X, signs[:, 0], votes=signs).classes_.tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda wide: wide[1:], r"shape \(59, 5\), and X has 60 rows"),
        (lambda wide: wide[:, 0], r"shape \(60,\)"),
        (lambda wide: pd.Series(wide[:, 0]), r"shape \(60,\)"),
        (lambda wide: sp.csr_array(wide), "sparse"),
        (lambda wide: wide * np.nan, "at least two classes"),
        (lambda wide: wide * 0, "at least two classes"),
        (lambda wide: np.where(np.arange(60)[:, None] == 7, 5, wide), r"5.0 at rows \[7"),
        (lambda wide: long(wide).drop(columns="source"), "no column 'source'"),
        (lambda wide: long(wide).rename(columns={"row": "task"}), "'row', 'source' and 'label'"),
        (lambda wide: long(wide).assign(row=lambda f: f.row + 1), "unknown row 60"),
        (lambda wide: long(wide).assign(row=lambda f: f.row - 1), "unknown row -1"),
        (lambda wide: long(wide).assign(row=lambda f: f.row.where(f.row > 0)), "but no row"),
        (lambda wide: {"row": 0, "source": 0, "label": 1}, "in place of a column"),
    ],
)
def test_bad_votes(change, message):
    X, _, truth, wide = crowd(n=60, absent=0.1)
    estimator = model()
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, truth, votes=change(wide))
    assert vars(estimator) == vars(model())


def test_sources_need_votes():
    X, _, truth, _ = crowd(n=100)
    with pytest.raises(ValueError, match="votes="):
        audit(X, truth).sources()


def test_soft_labels_teach_more_than_their_likeliest_class():
    (X, chances, _, _), (X_test, expected, _, _) = crowd(n=300), crowd(99, 1000)
    given = chances.copy()
    soft, hard = model().fit(X, None, soft_labels=given), model().fit(X, chances.argmax(axis=1))
    errors = [np.abs(fit.predict_proba(X_test) - expected).mean() for fit in (soft, hard)]
    assert errors[0] < 0.03 < 0.1 < errors[1] and np.array_equal(given, chances)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_soft_labels_are_read_by_name(frame):
    X, chances, truth, _ = crowd(n=150)
    table = frame({NAMES[k]: chances[:, k] for k in (2, 0, 1)})
    for y in None, NAMES[truth]:
        fitted = model().fit(X, y, soft_labels=table)
        assert fitted.classes_.tolist() == NAMES.tolist()
        assert fitted.coef_ == pytest.approx(model().fit(X, None, soft_labels=chances).coef_)


def test_one_check_leaves_good_soft_labels_of_many_classes_as_they_are():
    r = np.random.default_rng(0)
    means, truth = 0.8 * r.normal(size=(50, 20)), r.integers(50, size=4000)
    X = r.normal(size=(4000, 20)) + means[truth]
    soft = softmax(X[:1000] @ means.T - np.sum(means**2, axis=1) / 2, axis=1)
    without, checked = (
        model().fit(X[:1000], None, soft_labels=soft, verified=checks).score(X, truth)
        for checks in (None, {0: truth[0]})
    )
    assert checked > without - 0.015


def test_checks_and_class_weights_do_not_invent_a_class_that_nothing_names():
    r = np.random.default_rng(0)
    truth = r.integers(3, size=1500)
    X = r.normal(size=(1500, 10)) + 2 * np.eye(10)[truth]
    soft = np.eye(4)[(truth + (r.random(1500) < 0.3)) % 3]
    balanced = hs.HalfspaceClassifier(class_weight="balanced", random_state=0)
    balanced.fit(X, None, soft_labels=soft, verified=dict(enumerate(truth[:150])))
    assert balanced.predict_proba(X)[:, 3].max() < 1e-6


@pytest.mark.parametrize("renamed", ["another", "row 6"])
def test_probabilities_whose_index_names_only_some_rows_are_refused(renamed):
    names = [f"row {row}" for row in range(200)]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), names)
    table = pd.DataFrame(softmax(X, axis=1), names).sort_values(0).rename({"row 5": renamed})
    with pytest.raises(ValueError, match="soft_labels names some rows of X, but not each"):
        model().fit(X, None, soft_labels=table)
    with pytest.raises(ValueError, match="pred_probs names some rows of X, but not each"):
        hs.find_label_errors(X, X.idxmax(axis=1), pred_probs=table)


@pytest.mark.parametrize(
    "index", [np.arange(1, 201), pd.MultiIndex.from_product([range(2), range(100)])]
)
def test_probabilities_with_the_default_numbering_go_by_position_in_folds_too(index):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), index)
    table = pd.DataFrame(softmax(3 * X.to_numpy(), axis=1))
    y = X.idxmax(axis=1)
    assert model().fit(X, y, soft_labels=table).score(X, y) > 0.95
    assert cross_val_score(model(), X, y, params={"soft_labels": table}).min() > 0.9


def test_checks_correct_biased_soft_labels():
    X, chances, truth, _ = crowd(n=1000)
    biased, best = softmax(np.log(chances) + np.array([3, 0, 0]), axis=1), chances.argmax(axis=1)
    checked = model().fit(X, None, soft_labels=biased, verified=dict(enumerate(truth[:200])))
    assert model().fit(X, None, soft_labels=biased).score(X, best) < 0.7
    assert checked.score(X, best) > 0.8


@pytest.mark.parametrize("doubt", [0, 0.1])
def test_checks_of_suspects_serve_nearly_hard_soft_labels_as_they_serve_labels(doubt):
    X, chances, truth, _ = crowd(n=2000)
    best = chances.argmax(axis=1)
    y = (truth + (np.arange(2000) % 4 == 0)) % 3
    rows = np.argsort(audit(X, y).quality)[:200]
    checks = dict(zip(rows, truth[rows], strict=True))
    soft = (1 - doubt) * np.eye(3)[y] + doubt / 3
    with_labels = model().fit(X, y, verified=checks).score(X, best)
    with_soft = model().fit(X, None, soft_labels=soft, verified=checks).score(X, best)
    assert with_soft > with_labels - 0.02


@pytest.mark.parametrize("n_classes", [2, 3])
def test_checks_keep_a_class_that_no_soft_label_favours(n_classes):
    r = np.random.default_rng(0)
    X = r.normal(size=(3000, 4))
    rare = 0.1 * (X[:, 0] > 0)
    others = softmax(2 * X[:, 1:n_classes], axis=1)
    soft = np.c_[rare, (1 - rare)[:, None] * others]
    truth = np.argmax(np.log(soft + 1e-12) + r.gumbel(size=soft.shape), axis=1)
    fitted = model().fit(X, None, soft_labels=soft, verified=dict(enumerate(truth[:200])))
    assert fitted.predict_proba(X)[:, 0].mean() == pytest.approx(0.05, abs=0.025)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: np.where(np.arange(60)[:, None] == 9, p / 2, p), "at row 9"),
        (lambda p: np.where(np.arange(60)[:, None] == 9, [1.2, -0.2, 0], p), "at row 9"),
        (lambda p: np.where(np.arange(60)[:, None] == 9, np.nan, p), "at row 9"),
        (lambda p: p[:, :2], "shape"),
        (lambda p: p * 0 + [0, 1, 0], "the same class"),
        (lambda p: pd.DataFrame(p, columns=["bird", "cat", "wolf"]), "wolf"),
        (lambda p: pd.DataFrame(p, columns=["ant", "bee", "wolf"]), "wolf"),
    ],
)
def test_bad_soft_labels(change, message):
    X, chances, truth, _ = crowd(n=60)
    with pytest.raises(ValueError, match=f"soft_labels.*{message}"):
        model().fit(X, NAMES[truth], soft_labels=change(chances))


def test_votes_and_soft_labels_exclude_each_other():
    X, chances, _, wide = crowd(n=60)
    with pytest.raises(ValueError, match="pass one of them"):
        model().fit(X, None, votes=wide, soft_labels=chances)


def test_votes_on_rows_without_weight_have_no_effect():
    X, _, truth, wide = crowd()
    weights = np.arange(len(X)) % 2
    other = np.where(weights[:, None] > 0, wide, wide[::-1])
    one, two = (audit(X, truth, votes=v, sample_weight=weights) for v in (wide, other))
    pd.testing.assert_frame_equal(one.sources(), two.sources())
    assert one.sources()["votes"].sum() == np.isfinite(wide[weights > 0]).sum()
    one, two = (model().fit(X, truth, weights, votes=v) for v in (wide, other))
    np.testing.assert_allclose(one.coef_, two.coef_, atol=1e-6)


def test_tied_votes_give_the_same_suspects_for_every_seed():
    X, _, truth, wide = crowd(absent=0)
    one, two = (hs.find_label_errors(X, truth, seed, votes=wide[:, 1:3]) for seed in (0, 1))
    np.testing.assert_array_equal(one.suspects, two.suspects)
