"""Audit labels, have 200 of them checked through a CSV sheet, and refit.

The labels come from a crude rule, so their errors are systematic. The digits' real labels stand in
for the people who would fill in the sheets. Needs pandas.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

import halfspaces as hs

pixels, digits = load_digits(return_X_y=True, as_frame=True)
X, X_test, truth, truth_test = train_test_split(pixels, digits, random_state=0)
rule = DecisionTreeClassifier(max_leaf_nodes=12, random_state=0).fit(X, truth)
y = pd.Series(rule.predict(X), X.index)


def fill_in(path: Path) -> None:
    sheet = pd.read_csv(path)
    sheet.assign(checked=truth[sheet["row"]].to_numpy()).to_csv(path, index=False)


def accuracy(labels: pd.Series, verified: np.ndarray | None = None) -> float:
    model = hs.HalfspaceClassifier(random_state=0).fit(X, labels, verified=verified)
    return model.score(X_test, truth_test)


report = hs.find_label_errors(X, y, random_state=0)
print(report)

with TemporaryDirectory() as folder:
    for number in range(4):
        path = Path(folder, f"sheet_{number}.csv")
        report.write_sheet(path, report.next_batch(50))
        fill_in(path)
        verified = report.read_sheet(path)  # One entry a row, with the earlier rounds' checks.
        report = hs.find_label_errors(X, y, random_state=0, verified=verified)
        print(report)

print(report.confusions().head().round().to_string(index=False))
overwritten = y.where(pd.isna(verified), truth)
print(f"wrong labels, in truth: {(y != truth).mean():.1%}")
print(f"accuracy with the labels as given: {accuracy(y):.1%}")
print(f"accuracy with 200 labels overwritten: {accuracy(overwritten):.1%}")
print(f"accuracy with the same 200 as verified: {accuracy(y, verified):.1%}")
print(f"accuracy with all true labels: {accuracy(truth):.1%}")
