"""The measuring and reporting tools themselves."""

import mmap
import sys
import time
from itertools import product

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, log_loss, roc_auc_score

from bench import tables
from bench.__main__ import merged
from bench.accuracy.cases import Split
from bench.accuracy.measure import grade_audit, grade_model
from bench.accuracy.methods import Outcome
from bench.accuracy.ordinary import miss
from bench.accuracy.records import Record as AccuracyRecord
from bench.accuracy.records import Store
from bench.accuracy.report import comparison as paired
from bench.measure import exponent, peak_heap
from bench.results import Record, Run


def run_of(speed_up, name="test_loop.py::test_a"):
    record = Record(seconds={"ours": 1 / speed_up})
    record.target("speed", speed_up, at_least=2, headline=True)
    record.row("steps", {"T": np.int64(10), "ours": np.float32(4)})
    return Run({"processor": "any"}, False, {name: record})


def test_a_run_survives_its_file(tmp_path):
    run_of(3).save(tmp_path / "run.json")
    assert Run.load(tmp_path / "run.json") == run_of(3)


def test_a_miss_is_shown():
    assert "| speed | 3.00× | ≥ 2× | yes |" in tables.sections(run_of(3))["targets"]
    assert "| speed | 1.50× | ≥ 2× | **no** |" in tables.sections(run_of(1.5))["targets"]
    comparison = tables.comparison(run_of(3), run_of(1.5))
    assert "now missed" in comparison["targets"]
    assert "| 0.333 | 0.667 | 2.00 |" in comparison["times"]


def test_filling_a_page_replaces_the_marked_tables_only():
    page = "a\n<!-- table: headlines -->\n<!-- end -->\nb\n<!-- table: steps -->\n<!-- end -->\n"
    old, new = (tables.sections(run_of(speed_up)) for speed_up in (3, 5))
    filled = tables.fill(tables.fill(page, old), new)
    assert filled == tables.fill(page, new)
    assert "| speed | 5.00× |\n" in filled and "≥" not in filled
    assert tables.fill(filled, old, prefix="steps") == filled


def test_grades_leave_out_rows_whose_truth_is_unknown():
    y, truth = np.array([0, 0, 1, 1, 1]), np.array([0, 1, 0, -1, 1])
    quality = np.array([0.2, 0.1, 0.3, 0, 0.9])
    outcome = Outcome(None, None, 0, quality, flagged=np.array([3, 1]), noise_rate=0.4)
    expected = {"wrong": 0.5, "flagged": 0.25, "noise_rate": 0.4, "rate_error": 0.1, "f1": 2 / 3}
    expected["average_precision"] = (1 + 2 / 3) / 2
    assert grade_audit(outcome, Split(None, y, truth, None, None)) == pytest.approx(expected)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_grades_are_scikit_learns(n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(200, 2)), rng.integers(n_classes, size=200)  # With tied scores.
    model = LogisticRegression().fit(X, y)
    grades, p = grade_model(Outcome(model, X, 0), model.predict(X), y), model.predict_proba(X)
    auc = roc_auc_score(y, p[:, 1] if n_classes == 2 else p, multi_class="ovr")
    assert [grades["auc"], grades["log_loss"], grades["balanced_accuracy"]] == pytest.approx(
        [auc, log_loss(y, p), balanced_accuracy_score(y, model.predict(X))]
    )


def test_differences_are_paired_and_their_error_is_over_tasks():
    scores = {("a", "new"): [0.9, 0.7], ("a", "old"): [0.8, 0.6]}
    scores |= {("b", "new"): [0.5, 0.0], ("b", "old"): [0.52]}
    records = [
        AccuracyRecord(task, "clean", seed, method, {"accuracy": value})
        for (task, method), values in scores.items()
        for seed, value in enumerate(values)
    ]
    assert "| +4.00 ± 6.00 | -2.0 (b) |" in paired("x", records, "old", False)["x: new minus old"]


def test_missed_rows_join_the_largest_class():
    y = np.repeat([0, 1, 2], [10, 50, 20])
    assert confusion_matrix(y, miss(y, 0.3, 0)).tolist() == [[7, 3, 0], [0, 50, 0], [0, 6, 14]]


def test_running_one_method_again_keeps_the_other_records(tmp_path):
    store = Store(tmp_path, "real")
    for method, task in product(["ours", "a peer"], "ab"):
        store.add(AccuracyRecord(task, "clean", 0, method, {"accuracy": 1.0}))
    store.forget("ours", {("a", "clean", 0)})
    assert [record.task for record in store.read("ours").values()] == ["b"]
    assert [record.task for record in store.read("a peer").values()] == ["a", "b"]


def test_merging_keeps_what_was_not_run_again():
    earlier = run_of(3)
    earlier.records |= run_of(4, "test_fit.py::test_b").records
    again = run_of(5, "test_loop.py::test_renamed")
    assert [target.value for target in merged(earlier, again, ["loop"]).targets] == [4, 5]
    assert [target.value for target in merged(earlier, again, []).targets] == [4, 3, 5]


def test_exponent():
    assert exponent([1, 10, 100], [3, 300, 30_000]) == pytest.approx(2)


def test_peak_heap_sees_a_brief_array():
    assert peak_heap(lambda: np.ones(10**6)) == pytest.approx(8e6, rel=0.3)


@pytest.mark.skipif(sys.platform != "linux", reason="native memory is seen on Linux only")
def test_peak_heap_sees_native_memory_but_no_mapped_file(tmp_path):
    def allocate():
        np.frombuffer(pages := mmap.mmap(-1, 2**24, mmap.MAP_PRIVATE), np.uint8)[:] = 1
        time.sleep(0.3)
        pages.close()

    assert peak_heap(allocate) == pytest.approx(2**24, rel=0.3)
    np.save(tmp_path / "file.npy", np.ones(2**21))
    assert peak_heap(np.load(tmp_path / "file.npy", mmap_mode="r").sum) < 2**22
