"""Sheets come back with the reviewers' labels on the right rows, whatever happened to the file."""

import csv
import io
import pickle
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from halfspaces._review.sheet.workbook import read_workbook
from sheets import ANIMALS, ROWS, N, audit, both_formats, checks, filled, load, save

pytestmark = pytest.mark.filterwarnings("ignore:The features do not predict")


EDITS = {
    "re-sorted": lambda t: [t[0], *sorted(t[1:])],
    "columns reordered": lambda t: [line[::-1] for line in t],
    "columns added": lambda t: [["who", *line, 'said "a; b,\nc"'] for line in t],
    "only two columns left": lambda t: [[line[0], line[-1]] for line in t],
    "upper case and spaces": lambda t: [[f" {cell.upper()} " for cell in line] for line in t],
    "title and empty rows": lambda t: [["Checked, by us"], [], *t[:3], ["", ""], *t[3:], ["End"]],
    "header sorted with the rest": sorted,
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


def test_no_separator_can_split_a_cell(tmp_path):
    """A spreadsheet program may split at all of them at once, wherever they are not in quotes."""
    texts = ["int x = 1;", "hi;=1+1", "a\t=1+1", "a =1+1", "a|b", 'say ";" or\nnot']
    path = tmp_path / "s.csv"
    audit(["a;b", "c"]).write_sheet(path, range(6), columns=pd.DataFrame({"t;u": texts * 10}))
    outside_quotes = path.read_text("utf-8-sig").split('"')[::2]
    assert "".join(outside_quotes) == ",,,,,\n" * 7
    assert [line[2] for line in load(path)] == ["t;u", *texts]


@pytest.mark.parametrize("fragment", ["", " y = 2"])
def test_a_suggestion_that_shifted_under_checked_is_no_check(tmp_path, fragment):
    report = audit()
    header, first, *rest = filled(report, path := tmp_path / "s.csv", [""] * 6)
    save(path, [header, [*first[:2], fragment, *first[2:]], *rest])
    with pytest.raises(ValueError, match=r"at row 2 .* cells shift"):
        report.read_sheet(path)


def test_a_workbook_offers_the_classes_and_has_room_for_them(tmp_path):
    classes = ["=1+1", "a, b", *(f"card_payment_wrong_exchange_rate_{i}" for i in range(8))]
    columns = pd.DataFrame({"text": ["word " * 100] * N})
    audit(classes).write_sheet(tmp_path / "s.xlsx", ROWS, columns=columns)
    book = openpyxl.load_workbook(tmp_path / "s.xlsx")
    (rule,) = book.active.data_validations.dataValidation
    assert (rule.type, str(rule.sqref), rule.showErrorMessage) == ("list", "F2:F7", False)
    title, cells = rule.formula1.split("!")
    offered = [(cell.value, cell.data_type) for (cell,) in book[title][cells.replace("$", "")]]
    assert offered == [(name, "s") for name in classes]
    widths = {letter: column.width for letter, column in book.active.column_dimensions.items()}
    assert widths["B"] < 10 and 40 < widths["C"] < 80 and len(classes[-1]) < widths["F"] < 45
    assert book.active["C2"].alignment.wrap_text


def with_formula(path, stored, *, awaits_calculation):
    """Puts a formula under `checked`, as a program would that stores this XML for it."""
    book = openpyxl.load_workbook(path)
    book.active["E2"] = "=D2"
    book.calculation.fullCalcOnLoad = awaits_calculation
    book.save(content := io.BytesIO())
    with zipfile.ZipFile(content) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(b'<c r="E2".*?</c>', stored, source.read(name)))
    return path


def test_a_formula_counts_only_with_its_value(tmp_path):
    report = audit([0, 1])
    report.write_sheet(path := tmp_path / "s.xlsx", ROWS)
    zero = b'<c r="E2"><f>D2</f><v>0</v></c>'
    empty_text = b'<c r="E2" t="str"><f>D2</f><v></v></c>'
    nothing = b'<c r="E2"><f>D2</f><v/></c>'
    assert checks(report.read_sheet(with_formula(path, zero, awaits_calculation=False))) == {41: 0}
    with pytest.warns(UserWarning, match="nothing under 'checked'"):
        report.read_sheet(with_formula(path, empty_text, awaits_calculation=False))
    for stored, awaits in [(nothing, False), (nothing, True), (zero, True)]:
        with pytest.raises(ValueError, match=r"E2 of .* formula with no stored value"):
            report.read_sheet(with_formula(path, stored, awaits_calculation=awaits))


def test_a_distant_formatted_cell_makes_no_cells_in_between(tmp_path):
    report = audit()
    filled(report, path := tmp_path / "s.xlsx", ANIMALS * 2)
    book = openpyxl.load_workbook(path)
    book.active["E100000"].number_format = "0.00"
    book.save(path)
    assert sum(map(len, read_workbook(path)["Sheet"])) == 7 * 5 + 5
    assert checks(report.read_sheet(path)) == dict(zip(ROWS, ANIMALS * 2, strict=True))


def other_than(label):
    return ANIMALS[ANIMALS.index(label) - 1]


# Each puts an answer on an unchecked line: [key, row, data, given, suggested, checked].
MISPLACED = {
    "answer": lambda line: [*line, "Dog"],
    "number 8": lambda line: [*line, "", "dog"],
    "note": lambda line: [*line[:2], "dog", *line[3:]],
    "given_label": lambda line: [*line[:3], other_than(line[3]), *line[4:]],
    "suggested_label": lambda line: [*line[:4], other_than(line[4]), ""],
}


@both_formats
@pytest.mark.parametrize("column", MISPLACED)
@pytest.mark.parametrize("first_answer", ["", "cat"])
def test_answers_in_another_column_are_refused(tmp_path, suffix, column, first_answer):
    report = audit()
    path = tmp_path / f"s{suffix}"
    notes = pd.DataFrame({"note": [""] * N})
    header, *lines = filled(report, path, [first_answer] + [""] * 5, columns=notes)
    save(path, [[*header, "Answer"], *lines[:4], *map(MISPLACED[column], lines[4:])])
    with pytest.raises(ValueError, match=rf"typed in the column '{column}' .* rows \[6"):
        report.read_sheet(path)


def test_classes_in_other_columns_need_not_be_answers(tmp_path):
    report = audit([0, 1, 2])
    path = tmp_path / "s.csv"
    votes = pd.DataFrame({"vote": [1] * N})
    header, *lines = filled(report, path, [2, 0] + [""] * 8, range(10), columns=votes)
    counted = [["number", *header], *([9 - i, *line] for i, line in enumerate(lines))]
    predicted = [[*header, "model"], *([*line, 2] for line in lines)]
    reversed_columns = [line[::-1] for line in (header, *lines)]
    for table in (counted, predicted, reversed_columns):
        assert checks(report.read_sheet(save(path, table))) == {0: 2, 1: 0}


def test_an_edited_sheet_without_any_check_is_pointed_out(tmp_path):
    report = audit()
    header, *lines = filled(report, path := tmp_path / "s.csv", [""] * 6)
    save(path, [[*header, "right?"], *([*line, "yes"] for line in lines)])
    with pytest.warns(UserWarning, match="nothing under 'checked'"):
        assert checks(report.read_sheet(path)) == {}


def test_lines_that_would_be_passed_over_are_refused(tmp_path):
    report = audit()
    header, *lines = filled(report, path := tmp_path / "s.xlsx", ANIMALS * 2)
    with pytest.raises(ValueError, match=r"Row 3 .* outside the column"):
        report.read_sheet(save(path, [header, lines[0], ["", lines[1][0]], *lines[2:]]))

    book = openpyxl.load_workbook(save(path, [header, *lines[:3]]))
    book.create_sheet("more").append(lines[0])
    book.save(path)
    assert len(checks(report.read_sheet(path))) == 3
    book["more"].append(lines[3])
    book.save(path)
    with pytest.raises(ValueError, match=r"page 'more' .* no header"):
        report.read_sheet(path)


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([2**100, None] * 30, dtype=pl.Int128),
        pa.chunked_array([pa.array([str(2**100), None] * 30, pa.string_view())]),
        pa.chunked_array([[str(2**100), None] * 15] * 2).dictionary_encode(),
    ],
)
def test_columns_of_any_type_are_shown(tmp_path, column):
    audit().write_sheet(tmp_path / "s.csv", [31, 2], columns=column)
    assert [line[2] for line in load(tmp_path / "s.csv")] == ["data", "", str(2**100)]
