"""Sheets come back with the reviewers' labels on the right rows, whatever happened to the file."""

import csv
import io
import pickle

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import halfspaces as hs

pytestmark = pytest.mark.filterwarnings("ignore:The features do not predict")

N, ROWS = 60, [41, 3, 17, 58, 0, 22]
ANIMALS = ["cat", "dog", "hen"]
both_formats = pytest.mark.parametrize("suffix", [".csv", ".xlsx"])


def audit(classes=ANIMALS, index=None, seed=0, **options):
    rng = np.random.default_rng(seed)
    y = np.array(classes)[rng.integers(len(classes), size=N)]
    y = y if index is None else pd.Series(y, index)
    chances = rng.dirichlet(np.ones(len(classes)), N)
    return hs.find_label_errors(None, y, pred_probs=chances, **options)


def load(path):
    if path.suffix == ".xlsx":
        return [[cell or "" for cell in row] for row in openpyxl.load_workbook(path).active.values]
    return list(csv.reader(io.StringIO(path.read_text("utf-8-sig"))))


def save(path, table, encoding="utf-8", **dialect):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for i, line in enumerate(table, 1):
            for j, value in enumerate(line, 1):
                cell = book.active.cell(i, j, value)
                cell.data_type = "s" if isinstance(value, str) else cell.data_type
        book.save(path)
    else:
        with path.open("w", newline="", encoding=encoding) as file:
            csv.writer(file, **dialect).writerows(table)
    return path


def filled(report, path, answers, rows=ROWS, **options):
    report.write_sheet(path, rows, **options)
    header, *lines = table = load(path)
    assert header[-1] == "checked"
    for line, answer in zip(lines, answers, strict=True):
        assert line[-1] == ""
        line[-1] = answer
    save(path, table)
    return table


def checks(verified):
    assert verified.shape == (N,)
    return {row: label for row, label in enumerate(verified) if label is not None}


EDITS = {
    "re-sorted": lambda t: [t[0], *sorted(t[1:])],
    "columns reordered": lambda t: [line[::-1] for line in t],
    "columns added": lambda t: [["who", *line, 'said "a; b,\nc"'] for line in t],
    "only two columns left": lambda t: [[line[0], line[-1]] for line in t],
    "upper case and spaces": lambda t: [[f" {cell.upper()} " for cell in line] for line in t],
    "title and empty rows": lambda t: [["Checked, by us"], [], *t[:3], ["", ""], *t[3:], ["End"]],
    "pasted below itself": lambda t: t + t,
}


@both_formats
@pytest.mark.parametrize("edit", EDITS)
def test_a_sheet_survives_its_users(tmp_path, suffix, edit):
    report, path = audit(), tmp_path / f"s{suffix}"
    table = EDITS[edit](filled(report, path, ANIMALS * 2))
    for dialect in ({}, {"delimiter": ";", "quoting": csv.QUOTE_ALL}, {"delimiter": "\t"}):
        save(path, table, "utf-8-sig" if dialect else "utf-8", **dialect)
        assert checks(report.read_sheet(path)) == dict(zip(ROWS, ANIMALS * 2, strict=True))


@both_formats
@pytest.mark.parametrize(
    ("classes", "typed"),
    [
        (["01", "1"], ["01", "1"]),
        (["01", "02"], [1, 2.0]),
        (["True", "NA"], [True, "NA"]),
        (["=1+1", "+"], ["=1+1", "'+"]),
        ([False, True], ["FALSE", 1]),
        ([-1, 2**60 + 1], [-1, str(2**60 + 1)]),
        ([1.0, 2.0], ["1", "2.0"]),
        (["é", "猫"], ["É", "猫"]),
    ],
)
def test_labels_come_back_as_their_classes(tmp_path, suffix, classes, typed):
    report, path = audit(classes), tmp_path / f"s{suffix}"
    typed = [cell.lstrip("'") if suffix == ".xlsx" and cell == "'+" else cell for cell in typed]
    filled(report, path, typed * 3)
    verified = report.read_sheet(path)
    assert [(type(v), v) for v in verified[ROWS]] == [(type(c), c) for c in classes * 3]
    assert audit(classes, verified=verified).suggested_labels[ROWS].tolist() == classes * 3


@both_formats
@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"{i:05}" for i in range(N)]),
        pd.Index(2**60 + np.arange(N)),
        pd.Index(np.arange(N) // 7, name="checked"),
        pd.MultiIndex.from_product([["a;b", "c"], range(N // 2)], names=["site", None]),
    ],
)
def test_any_index_is_shown_whole_and_is_not_needed_back(tmp_path, suffix, index):
    report, path = audit(index=index), tmp_path / f"s{suffix}"
    table = filled(report, path, ANIMALS * 2)
    assert [line[1] for line in table[1:]] == [str(i) for i in index.get_level_values(0)[ROWS]]
    save(path, [table[0], *([line[0], 1.15e18, *line[2:]] for line in table[1:-1])])
    assert checks(report.read_sheet(path)) == dict(zip(ROWS[:-1], ANIMALS * 2, strict=False))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_callers_columns_stay_text(tmp_path, frame):
    texts = ["=1+1", " @x", "-2", "007", "a\x00b" + "c" * 200_000, None]
    columns, report = frame({"=text": texts * 10, "Checked": list(range(N))}), audit()
    shown = [*texts[:4], "a b" + "c" * 32_764, ""]
    for name, expected in {"s.xlsx": shown, "s.csv": ["'=1+1", "' @x", *shown[2:]]}.items():
        report.write_sheet(tmp_path / name, range(6), columns=columns)
        assert [line[2] for line in load(tmp_path / name)[1:]] == expected
        assert checks(report.read_sheet(tmp_path / name)) == {}
    page = openpyxl.load_workbook(tmp_path / "s.xlsx").active
    assert {(c.data_type == "f", c.number_format) for row in page for c in row} == {(False, "@")}


def test_rounds_add_up_and_any_audit_of_the_data_reads_them(tmp_path):
    first, one, two = audit(), tmp_path / "1.csv", tmp_path / "2.xlsx"
    filled(first, one, ["cat", "dog"], [5, 6])
    second = audit(verified=first.read_sheet(one), random_state=1)
    filled(pickle.loads(pickle.dumps(second)), two, ["dog", "hen"], [6, 7])
    expected = {5: "cat", 6: "dog", 7: "hen"}
    assert checks(second.read_sheet(two)) == checks(first.read_sheet([one, str(two)])) == expected
    assert checks(audit(index=pd.RangeIndex(N)).read_sheet([one, two])) == expected

    filled(first, other := tmp_path / "3.csv", ["hen"], [5])
    with pytest.raises(ValueError, match=r"disagree on row 5 .*'cat' in row 2 of .*1.csv.*'hen'"):
        first.read_sheet([one, other])
    with pytest.raises(ValueError, match="disagree on row 5"):
        second.read_sheet(other)


def test_a_sheet_of_other_data_is_refused(tmp_path):
    filled(audit(), path := tmp_path / "s.csv", ANIMALS * 2)
    for other in (audit(seed=1), audit(index=np.arange(N)[::-1])):
        with pytest.raises(ValueError, match="other data"):
            other.read_sheet(path)


def test_entries_that_are_no_class_are_listed_or_ignored(tmp_path):
    report, path = audit(), tmp_path / "s.csv"
    filled(report, path, ["cat", "Unsure", "?", " ", "unsure", "dgo"])
    with pytest.raises(ValueError, match=r"'\?' at rows \[4\].*'dgo' at rows \[7\].*ignore="):
        report.read_sheet(path)
    assert checks(report.read_sheet(path, ignore=["unsure", "?", "dgo"])) == {41: "cat"}


def test_damage_that_would_misplace_labels_is_refused(tmp_path):
    report, path = audit(), tmp_path / "s.csv"
    header, *lines = filled(report, path, ANIMALS * 2)
    keys = sorted(line[0] for line in lines)
    for message, table in {
        "no header": lines,
        "only some columns": [header, *([k, *x[1:]] for k, x in zip(keys, lines, strict=True))],
        "is no sheet_key": [header, ["", *lines[0][1:]]],
        "was changed": [header, [lines[0][0].replace("r41", "r42"), *lines[0][1:]]],
        "disagree": [[*header, "Checked"], [*lines[0], "hen"]],
    }.items():
        with pytest.raises(ValueError, match=message):
            report.read_sheet(save(path, table))
    with pytest.raises(ValueError, match="UTF-8"):
        report.read_sheet(save(path, [header, *lines], "utf-16"))
    save(path, [header, *lines]).write_text(path.read_text().replace(",41,", ',"41,'))
    with pytest.raises(ValueError, match="stray quote"):
        report.read_sheet(path)
    with pytest.raises(ValueError, match=r"not an \.xlsx"):
        report.read_sheet(path.rename(tmp_path / "s.xlsx"))


@both_formats
def test_writing_never_erases_checks_that_were_not_taken_in(tmp_path, suffix):
    report, path = audit(), tmp_path / f"s{suffix}"
    report.write_sheet(path, [1])
    table = filled(report, path, [*ANIMALS, "unsure", "", ""])
    with pytest.raises(FileExistsError, match="would be lost"):
        report.write_sheet(path, [1])
    assert load(path) == table
    audit(verified=report.read_sheet(path, ignore="unsure")).write_sheet(path, [1])
    assert len(load(path)) == 2


def test_bad_arguments_write_nothing(tmp_path):
    report, frame = audit(index=np.arange(N)[::-1]), pd.DataFrame({"a": range(N)})
    for message, changes in {
        "must end in": {"path": tmp_path / "s.xls"},
        "rows has -1": {"rows": [-1]},
        "positions": {"rows": np.ones(N, bool)},
        "length 5": {"columns": frame[:5]},
        "another index": {"columns": frame},
        "data frame": {"columns": ["a"]},
    }.items():
        with pytest.raises((TypeError, ValueError), match=message):
            report.write_sheet(**{"path": tmp_path / "s.csv", "rows": [1]} | changes)
    assert not list(tmp_path.iterdir())
