"""`python -m halfspaces`: training on wrong labels, and what checking a few of them buys."""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from halfspaces import HalfspaceClassifier, find_label_errors
from halfspaces._synthetic.flips import KINDS, flip_labels
from halfspaces._typing import Array

_MODELS: dict[str, Callable[[int], Any]] = {
    "HalfspaceClassifier": lambda seed: HalfspaceClassifier(random_state=seed),
    "LogisticRegression": lambda _: _scaled(LogisticRegression(max_iter=1000)),
    "LinearSVC": lambda seed: _scaled(LinearSVC(random_state=seed)),
    "SGDClassifier": lambda seed: _scaled(SGDClassifier(random_state=seed)),
}


def _scaled(model: Any) -> Any:
    return make_pipeline(StandardScaler(), model)


def _compare(X: Array, y: Array, options: argparse.Namespace) -> list[str]:
    results = np.empty((options.splits, len(_MODELS), 2, 2))
    for seed in range(options.splits):
        train, test, clean, truth = train_test_split(
            X, y, test_size=0.3, stratify=y, random_state=seed
        )
        noisy = flip_labels(train, clean, options.noise, options.rate, seed)
        for m, make in enumerate(_MODELS.values()):
            for k, labels in enumerate((clean, noisy)):
                start = time.perf_counter()
                model = make(seed).fit(train, labels)
                seconds = time.perf_counter() - start
                results[seed, m, k] = model.score(test, truth), seconds
    return [
        f"  {name:<21}{clean[0]:>13.1%}{noisy[0]:>16.1%}{1000 * noisy[1]:>9.0f} ms"
        for name, (clean, noisy) in zip(_MODELS, results.mean(axis=0), strict=True)
    ]


def _verify(X: Array, y: Array) -> None:
    """Four rounds of audit, check and refit. The true labels stand in for whoever checks."""
    train, test, clean, truth = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    rule = DecisionTreeClassifier(max_leaf_nodes=12, random_state=0).fit(train, clean)
    noisy = rule.predict(train)
    model = HalfspaceClassifier(random_state=0)
    wrong = np.mean(noisy != clean)
    print(f"\nSystematic errors: a crude rule labels the ten digits, {wrong:.0%} of them wrongly.")
    print("Each round checks the 50 rows of report.next_batch(50), and passes them as verified=.")
    print("\nrows checked  estimated noise rate        if overwritten   as verified")
    verified = np.full(len(noisy), np.nan)  # One entry a row, missing until the row is checked.
    for _ in range(5):
        report = find_label_errors(train, noisy, random_state=0, verified=verified)
        interval = report.noise_rate_interval
        bounds = "{:.0%} to {:.0%}".format(*interval) if interval else "only those visible"
        is_checked = ~np.isnan(verified)
        overwritten = np.where(is_checked, clean, noisy)
        before = model.fit(train, overwritten).score(test, truth)
        after = model.fit(train, noisy, verified=verified).score(test, truth)
        rate = f"{report.noise_rate:.0%} ({bounds})"
        print(f"{is_checked.sum():>12}  {rate:<28}{before:>14.1%}{after:>14.1%}")
        batch = report.next_batch(50)
        verified[batch] = clean[batch]


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m halfspaces", description=__doc__)
    parser.add_argument("--noise", choices=list(KINDS), default="far", help="default: far")
    parser.add_argument("--rate", type=float, default=0.1, help="share of labels; default: 0.1")
    parser.add_argument("--splits", type=int, default=5, help="default: 5")
    options = parser.parse_args()
    if options.splits < 1:
        parser.error(f"--splits must be at least 1; got {options.splits}")

    pixels, digits = load_digits(return_X_y=True)
    tasks = {
        "breast_cancer": load_breast_cancer(return_X_y=True),
        "digits, 0-4 or 5-9": (pixels, digits >= 5),
    }
    warnings.simplefilter("ignore", ConvergenceWarning)
    try:
        tables = {name: _compare(X, y, options) for name, (X, y) in tasks.items()}
    except ValueError as error:
        parser.error(str(error))
    print(f"Accuracy on clean test labels, mean of {options.splits} splits.")
    print("HalfspaceClassifier gets the raw features, the others standardised ones.")
    flips = f"{100 * options.rate:g}% {options.noise}"
    for name, lines in tables.items():
        print(f"\n{name:<23}{'no flips':>13}{flips:>16}{'fit':>12}", *lines, sep="\n")
    _verify(pixels, digits)


if __name__ == "__main__":
    _main()
