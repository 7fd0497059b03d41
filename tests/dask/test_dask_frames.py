"""Rows, labels, weights and predictions stay together, whatever was done to a Dask frame."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask._collections import new_collection
from dask.dataframe.dask_expr._expr import Expr

import dask
import halfspaces as hs
from halfspaces.dask import DaskHalfspaceClassifier
from halfspaces.dask._partitions import Partitions

FEATURES = list("abcdef")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.standard_normal((800, 6)), columns=FEATURES).assign(
    key=RNG.integers(20, size=800), id=RNG.permutation(800), y=lambda t: t.a > 0
)


def keys(parts):
    return dd.from_pandas(pd.DataFrame({"key": range(20), "value": 1}), npartitions=parts)


STEPS = {
    "filter": lambda t: t[t.b > 0],
    "filter and selection": lambda t: t[t.b > 0][[*FEATURES, "id", "y"]],
    "sort_values": lambda t: t.sort_values("key"),
    "set_index": lambda t: t.set_index("key"),
    "merge": lambda t: t.merge(keys(3), on="key"),
    "broadcast merge": lambda t: t.merge(keys(2), on="key", broadcast=True),
    "merge into one partition": lambda t: keys(1).merge(t, on="key"),
    "merge among other steps": lambda t: (
        keys(1).merge(t).fillna(0).assign(b=lambda m: m.b * m.value)
    ),
    "drop_duplicates": lambda t: t.drop_duplicates(subset=["id"]),
    "shuffle, then filter": lambda t: (s := t.shuffle("key"))[s.b > 0],
    "sample": lambda t: t.sample(frac=0.8, random_state=0),
}


@pytest.fixture(autouse=True)
def one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    dd.from_pandas(TABLE, npartitions=8).to_parquet(folder)
    return dd.read_parquet(folder)


def new():
    return DaskHalfspaceClassifier(sigma=1.0, random_state=0)


@pytest.fixture(scope="module")
def model():
    """Right on every row."""
    model = new().fit(TABLE[FEATURES], TABLE.y)
    model.coef_, model.intercept_ = np.eye(1, 6), np.zeros(1)
    return model


@pytest.mark.parametrize("step", STEPS)
def test_any_column_is_beside_its_rows(step, table, model):
    frame = STEPS[step](table)
    rows = Partitions.of(frame[FEATURES])
    parts, ids = dask.compute(rows.parts, rows.beside("id", frame.id.repartition(npartitions=3)))
    expected = TABLE.set_index("id").loc[np.concatenate(ids), FEATURES]
    np.testing.assert_array_equal(pd.concat(parts), expected)
    assert model.score(frame[FEATURES], frame.y, frame.id) == 1


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_sorted_frame_is_learnt_with_its_own_labels_and_weights(method, table):
    frame = table.sort_values("key")
    wrong = frame.id % 2 == 0
    options = {"sample_weight": 1 - wrong} | ({} if method == "fit" else {"classes": [False, True]})
    fitted = getattr(new(), method)(frame[FEATURES], frame.y ^ wrong, **options)
    assert fitted.score(TABLE[FEATURES], TABLE.y) > 0.95


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("shuffle", ["disk", "tasks"])
@pytest.mark.parametrize("step", [step for step in STEPS if not step.startswith(("filter", "sam"))])
def test_arrays_of_a_shuffled_frame_are_refused_until_it_is_persisted(step, shuffle, table, model):
    with dask.config.set({"dataframe.shuffle.method": shuffle}):
        frame = STEPS[step](table)
        X, y = frame[FEATURES].values, frame.y.to_dask_array()
        for arrays in ((X, y), dask.persist(X, y)):
            for method in (
                new().fit,
                new().partial_fit,
                model.score,
                lambda X, _: model.predict(X),
            ):
                with pytest.raises(ValueError, match=r"cannot be matched.*persist"):
                    method(*arrays)
        frame = frame.persist()
        assert model.score(frame[FEATURES].values, frame.y.values) == 1


class Reversal(Expr):
    _parameters = ("frame",)

    @property
    def _meta(self):
        return self.frame._meta

    def _divisions(self):
        return (None,) * (self.frame.npartitions + 1)

    def _layer(self):
        last = self.npartitions - 1
        return {
            (self._name, i): (pd.DataFrame.copy, (self.frame._name, last - i))
            for i in range(self.npartitions)
        }


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_step_that_the_guard_does_not_know_is_refused(table, model):
    frame = new_collection(Reversal(table.expr))
    for X, y in (
        (frame[FEATURES], table.y),
        (frame[FEATURES], frame.y),
        (frame[FEATURES].values, frame.y.values),
    ):
        with pytest.raises(ValueError, match=r"cannot be matched.*persist"):
            model.score(X, y)
    frame = frame.persist()
    assert model.score(frame[FEATURES], frame.y) == 1


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_common_steps_that_keep_the_order_are_accepted(table, model):
    frame = dd.concat([table, table]).dropna().repartition(npartitions=3).astype({"b": "float32"})
    X = frame[FEATURES] / frame[FEATURES].std()
    assert model.score(X, frame.y) == 1
    doubled = frame.map_partitions(lambda part: part.assign(b=2 * part.b))
    assert model.score(doubled[FEATURES], doubled.y) == 1
    assert model.score(X.fillna(X.mean()).ffill(), frame.y.isin([True])) == 1
    for part in (table[table.key.isin([1, 2])], table[table.b < table.b.quantile(0.9)]):
        assert model.score(part[FEATURES], part.y) == 1
    filled = table.assign(b=table.b.fillna(table.b.mean())).query("b > -1")
    assert model.score(filled[FEATURES], filled.y.values) == 1
    assert model.score(X.values, frame.y.values) == 1


@pytest.mark.parametrize(
    "step",
    [
        lambda t: t.sample(frac=1, random_state=0),
        lambda t: t.groupby("id").mean(),
        lambda t: t.nlargest(800, "id"),
        lambda t: t.map_partitions(lambda part: part.sort_values("key")),
        lambda t: t.random_split([1.0, 0.0], random_state=0, shuffle=True)[0],
        lambda t: t.partitions[::-1],
    ],
)
def test_a_step_that_may_reorder_rows_must_be_shared_by_the_labels(step, table, model):
    frame = step(table)
    with pytest.raises(ValueError, match="different orders"):
        model.score(frame[FEATURES], table.y)
    assert model.score(frame[FEATURES], frame.y > 0) == 1


def test_labels_from_elsewhere_beside_a_shuffled_frame_are_refused(table, model):
    frame, on_disk = table.sort_values("key"), table.shuffle("key", shuffle_method="disk")
    for X, y in ((frame, TABLE.sort_values("key").y), (frame, table.y), (on_disk, on_disk.y)):
        with pytest.raises(ValueError, match="different orders"):
            model.score(X[FEATURES], y)
    frame = frame.persist()
    assert model.score(frame[FEATURES], frame.y.compute()) == 1


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_arrays_in_a_known_order_are_accepted(table, model):
    frame, order = table[table.b > 0], RNG.permutation(800)
    assert model.score(frame[FEATURES].values, frame.y.values) == 1
    assert model.score(*dask.persist(table[FEATURES].values, table.y.values)) == 1
    X, y = (da.from_array(TABLE[names].to_numpy(), 200)[order] for names in (FEATURES, "y"))
    assert model.score(X, y) == 1


@pytest.mark.parametrize("step", STEPS)
def test_predictions_can_be_assigned_to_their_frame(step, table, model):
    frame = STEPS[step](table)
    X = frame[FEATURES]
    scored = frame.assign(p=model.predict(X), chance=model.predict_proba(X)[:, 1])
    scored = scored.assign(likely=model.predict_proba(X)[:, 1] > 0.5, other=~model.predict(X))
    for result in (scored.compute(), scored[["p", "chance", "likely", "other", "y"]].compute()):
        assert len(result) > 300
        assert ((result.p == result.y) & (result.likely == result.y)).all()
        assert (result.other != result.y).all()
        assert ((result.chance > 0.5) == result.y).all()


@pytest.mark.parametrize("step", ["filter", "sort_values", "shuffle, then filter", "sample"])
def test_predictions_of_a_frame_carry_its_index(step, table, model):
    frame = STEPS[step](table)
    predicted, truth = model.predict(frame[FEATURES]), frame.compute().y.sort_index()
    for twin in (predicted, predicted.persist(), pickle.loads(pickle.dumps(predicted))):
        pd.testing.assert_series_equal(twin.compute().sort_index(), truth, check_names=False)
    chances = model.predict_proba(frame[FEATURES]).compute().sort_index()
    np.testing.assert_allclose(chances, model.predict_proba(TABLE.loc[truth.index, FEATURES]))


def test_text_labels_are_predicted_beside_empty_partitions(table):
    names = np.array(["ant", "bee", "cicada"])[TABLE[FEATURES[:3]].to_numpy().argmax(axis=1)]
    model, frame = new().fit(TABLE[FEATURES], names), table[table.id < 3]
    result = frame.assign(p=model.predict(frame[FEATURES])).compute()
    assert result.p.tolist() == model.predict(result[FEATURES]).tolist()


@pytest.mark.parametrize("use", [hs.find_label_errors, hs.HalfspaceClassifier().fit])
def test_what_needs_rows_in_memory_refuses_a_dask_frame(use):
    frame = dd.from_pandas(pd.DataFrame({"x": np.arange(20.0), "y": np.arange(20) % 2}), 2)
    with pytest.raises(TypeError, match="X is a Dask frame"):
        use(frame[["x"]], frame.y)
