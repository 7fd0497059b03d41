"""Draws tasks of many kinds from seeds, and lists those on which we trail a LogisticRegression.

A mean hides the tasks that go wrong. So this reports the share that are behind, and the worst.
"""

import argparse
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import halfspaces as hs

Rng = np.random.Generator
# The table as the user has it, and the quantities on which the classes really depend.
Columns = tuple[Any, Any]

TEST_ROWS = 4000
# A task is behind if it loses this many points of accuracy, or nats of log-loss. A boundary that is
# a point better may cost more.
POINTS = 2
NATS = 0.05
NATS_FOR_A_BETTER_BOUNDARY = 0.15


def measurements(rng: Rng, n: int, d: int) -> Columns:
    """Each column follows its neighbour, in a unit and from an origin of its own."""
    hidden = rng.normal(size=(n, d))
    kept = rng.choice([0, 0.7, 0.98])
    for j in range(1, d):
        hidden[:, j] = kept * hidden[:, j - 1] + np.sqrt(1 - kept**2) * hidden[:, j]
    return (hidden + rng.uniform(-50, 50, d)) * 10 ** rng.uniform(-3, 4, d), hidden


def heavy_tails(rng: Rng, n: int, d: int) -> Columns:
    X = rng.standard_t(rng.choice([1.5, 2.5, 5]), (n, d))
    return X, rng.choice([np.asarray, np.arcsinh])(X)


def counts(rng: Rng, n: int, d: int) -> Columns:
    X = rng.negative_binomial(rng.uniform(0.1, 2, d), rng.uniform(0.02, 0.7, d), (n, d))
    return X, np.sqrt(X)


def ratings(rng: Rng, n: int, d: int) -> Columns:
    """A survey on a scale of five, in which some questions have a code for no answer."""
    mood = rng.normal(size=(n, 1))
    answers = np.clip(np.round(3 + 0.7 * mood + rng.normal(size=(n, d))), 1, 5)
    is_skipped = rng.random((n, d)) < rng.choice([0, 0, 0.002, 0.03, 0.2], d)
    return np.where(is_skipped, rng.choice([9, 99, -999]), answers), answers


def flags(rng: Rng, n: int, d: int) -> Columns:
    X = rng.random((n, d)) < 10 ** rng.uniform(-2.3, -0.3, d)
    return X.astype(float), X


def shares(rng: Rng, n: int, d: int) -> Columns:
    X = rng.dirichlet(np.full(d + 1, rng.choice([0.2, 3])), n)
    return X, X


def embeddings(rng: Rng, n: int, d: int) -> Columns:
    centres = rng.normal(size=(12, 2 * d))
    spread = rng.normal(size=(n, 2 * d)) / np.sqrt(np.arange(1, 2 * d + 1))
    X = normalize(centres[rng.integers(12, size=n)] / 3 + 2 * spread)
    return X.astype(np.float32), X


def baskets(rng: Rng, n: int, d: int) -> Columns:
    """Sparse amounts spent on a few of many goods."""
    popularity = rng.pareto(1.5, 10 * d) + 0.1
    goods = rng.choice(10 * d, 6 * n, p=popularity / popularity.sum())
    places = np.repeat(np.arange(n, dtype=np.int32), 6), goods.astype(np.int32)
    X = sp.csr_array((rng.lognormal(2, rng.choice([0.3, 1.2]), 6 * n), places), (n, 10 * d))
    return X, X.sqrt()


def _scores(rng: Rng, hidden: Any, count: int) -> Any:
    """Standardised sums, to which all or a few of the columns contribute."""
    weights = rng.normal(size=(hidden.shape[1], count))
    weights[3:] *= rng.choice([0, 1, 1])
    scores = np.asarray(hidden @ weights)
    return (scores - scores.mean(axis=0)) / (scores.std() + 1e-12)


def _drawn(rng: Rng, chances: Any) -> Any:
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)


def logistic(rng: Rng, hidden: Any, k: int) -> Any:
    sizes = rng.choice([0, 1.2]) * rng.normal(size=k)
    return _drawn(rng, softmax(rng.choice([0.5, 2, 6, 40]) * _scores(rng, hidden, k) + sizes, 1))


def bands(rng: Rng, hidden: Any, k: int) -> Any:
    score = _scores(rng, hidden, 1)[:, 0] + rng.choice([0.01, 0.4]) * rng.normal(
        size=hidden.shape[0]
    )
    return np.digitize(score, np.quantile(score, np.sort(rng.uniform(0.05, 0.95, min(k, 8) - 1))))


def segments(rng: Rng, hidden: Any, k: int) -> Any:
    """Each region has chances of its own, which are level within it."""
    chances = rng.dirichlet(np.ones(k), k) + rng.choice([0.3, 3]) * np.eye(k)
    return _drawn(rng, normalize(chances, "l1")[_scores(rng, hidden, k).argmax(axis=1)])


def curved(rng: Rng, hidden: Any, k: int) -> Any:
    bends = np.tanh(_scores(rng, hidden, k)) ** 2
    return _drawn(rng, softmax(2 * _scores(rng, hidden, k) + 4 * bends, axis=1))


COLUMNS = [measurements, heavy_tails, counts, ratings, flags, shares, embeddings, baskets]
CLASSES: list[Callable[[Rng, Any, int], Any]] = [logistic, logistic, bands, segments, curved]


@dataclass(frozen=True)
class Task:
    name: str
    X: Any
    y: Any
    weights: Any
    groups: Any
    X_test: Any
    y_test: Any  # True classes, also where `y` has wrong ones.


def draw_task(seed: int, most_rows: int = 30_000) -> Task:
    rng = np.random.default_rng(seed)
    k = rng.choice([2, 2, 2, 3, 4, 8, 25])
    d = min(round(10 ** rng.uniform(0, 2.3)), 1500 // k)
    n = max(round(np.exp(rng.uniform(np.log(400), np.log(most_rows)))), 40 * k)
    columns, classes = rng.choice(COLUMNS), rng.choice(CLASSES)
    X, hidden = columns(rng, n + TEST_ROWS, d)
    truth = classes(rng, hidden, k)
    flips = rng.choice([0, 0, 0.15])
    y = np.where(rng.random(n) < flips, rng.choice(truth[:n], n), truth[:n])
    weights = rng.gamma(2, 0.5, n) if rng.random() < 0.15 else None
    groups = rng.integers(rng.choice([2, 8, n // 4]), size=n) if rng.random() < 0.15 else None
    test = n + np.flatnonzero(np.isin(truth[n:], y))
    name = f"{columns.__name__} {n} × {X.shape[1]}, {classes.__name__}, {k} classes, flips {flips}"
    name += ", weights" * (weights is not None) + ", groups" * (groups is not None)
    return Task(name, X[:n], y, weights, groups, X[test], truth[test])


def compare(task: Task) -> tuple[float, float]:
    """Our lead in accuracy, in points, and our excess of log-loss."""
    ours = hs.HalfspaceClassifier(random_state=0)
    ours.fit(task.X, task.y, task.weights, groups=task.groups)
    scaler = StandardScaler(with_mean=not sp.issparse(task.X))
    peer = make_pipeline(scaler, LogisticRegression(max_iter=1000))
    peer.fit(task.X, task.y, logisticregression__sample_weight=task.weights)
    lead, loss = np.subtract(_grades(ours, task), _grades(peer, task))
    return lead, loss


def _grades(model: Any, task: Task) -> tuple[float, float]:
    chances = model.predict_proba(task.X_test)
    truth = np.searchsorted(model.classes_, task.y_test)
    own = chances[np.arange(len(truth)), truth].astype(float)
    return 100 * np.mean(chances.argmax(axis=1) == truth), -np.log(own.clip(1e-9)).mean()


def sweep(seeds: Iterable[int], most_rows: int = 30_000) -> pd.DataFrame:
    rows = []
    for seed in seeds:
        task = draw_task(seed, most_rows)
        if np.ptp(task.y) > 0:
            with warnings.catch_warnings(action="ignore"):
                rows.append((seed, task.name, *compare(task)))
    table = pd.DataFrame(rows, columns=["seed", "task", "lead", "loss"]).set_index("seed")
    allowed = np.where(table.lead > 1, NATS_FOR_A_BETTER_BOUNDARY, NATS)
    return table.assign(behind=(table.lead < -POINTS) | (table.loss > allowed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy.sweep", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("end", type=int, help="the seed after the last")
    options = parser.parse_args()
    with threadpool_limits(1):
        found = sweep(tqdm(range(options.first, options.end), disable=None))
    print(found[found.behind].sort_values("loss").round(3).to_string(max_colwidth=90))
    print(f"{found.behind.sum()} of {len(found)} tasks are behind.")
    print(
        f"Lead in accuracy, in points: mean {found.lead.mean():.2f}, worst {found.lead.min():.1f}."
    )
    print(f"Excess of log-loss: mean {found.loss.mean():.3f}, worst {found.loss.max():.2f}.")
