"""A small audit, and what reviewers do to its sheets."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import halfspaces as hs

N = 60
ROWS = [41, 3, 17, 58, 0, 22]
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
