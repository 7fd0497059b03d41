"""The fit and its predictions through the other forms that rows come in."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import halfspaces as hs
from bench import data


def test_a_frame_with_text_labels(size, race, record):
    X, y = data.dense_task(size(200_000, quick=2_000), 128, 2)
    X, y = X.astype(np.float64), data.redrawn(y, 2)
    frame = pd.DataFrame(np.asfortranarray(X)).add_prefix("column ")
    labels = pd.Series(np.array(["ham", "spam"])[y])
    of_frame, of_array = (hs.HalfspaceClassifier(random_state=0) for _ in range(2))
    best = race({"frame": lambda: of_frame.fit(frame, labels), "array": lambda: of_array.fit(X, y)})
    np.testing.assert_array_equal(of_frame.coef_, of_array.coef_)
    record.target(
        "Fit of a float64 frame with text labels, 200,000 × 128, time against the same array",
        best["frame"] / best["array"],
        at_most=1.6,
        detail=f"{best['frame']:.3f} against {best['array']:.3f} s",
        headline=True,
    )


@pytest.mark.parametrize("n_classes", [2, 20])
def test_predict_proba(n_classes, size, race, record):
    X, y = data.dense_task(size(200_000, quick=2_000), 128, n_classes)
    ours = hs.HalfspaceClassifier(random_state=0).fit(X[:5000], y[:5000])
    theirs = ours.to_sklearn()
    assert type(theirs) is LogisticRegression
    best = race({"ours": lambda: ours.predict_proba(X), "theirs": lambda: theirs.predict_proba(X)})
    np.testing.assert_allclose(
        ours.predict_proba(X[:500]), theirs.predict_proba(X[:500]), atol=1e-5
    )
    record.target(
        f"`predict_proba`, 200,000 × 128, {n_classes} classes, speed against LogisticRegression",
        best["theirs"] / best["ours"],
        at_least=1.7 if n_classes > 2 else 1,
        detail=f"{best['ours']:.3f} against {best['theirs']:.3f} s",
        headline=n_classes > 2,
    )
