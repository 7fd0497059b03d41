"""`partial_fit`: on dense batches, hashed text and single rows, and when the halfspace turns."""

from functools import partial

import numpy as np
import pytest
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier

import halfspaces as hs
from bench import data, peers
from bench.checks import accuracy, assert_predicts_by_its_coefficients
from bench.measure import peak_heap

OURS, SGD = "halfspaces", "SGDClassifier"
MB = 1e6


def batches(X, y, rows):
    return [(X[i : i + rows], y[i : i + rows]) for i in range(0, len(y), rows)]


def streams(models, parts, classes):
    """For each learner, a function that leaves a newly streamed model in `models`."""

    def stream(name, make):
        models.pop(name, None)
        model = make(random_state=0).partial_fit(*parts[0], classes=classes)
        for part in parts[1:]:
            model.partial_fit(*part)
        model.predict(parts[0][0][:1])  # Work that was put off until now counts too.
        models[name] = model

    return {
        OURS: partial(stream, OURS, hs.HalfspaceClassifier),
        SGD: partial(stream, SGD, SGDClassifier),
    }


@pytest.mark.parametrize("wrong", [0, 0.1])
def test_hashed_text(wrong, size, race, record):
    n = size(50_000, quick=300)
    batch = size(500, quick=100)
    n_classes = 5
    words, y = data.documents(n + size(10_000, quick=500), size(100_000, quick=1000), n_classes)
    hasher = HashingVectorizer(n_features=size(2**20, quick=2**9))
    X = hasher.transform(" ".join(f"w{word}" for word in row) for row in words.tolist())
    models = {}
    parts = batches(X[:n], data.redrawn(y[:n], n_classes, wrong), batch)
    field = streams(models, parts, np.arange(n_classes))
    best = race(field, rounds=2)
    scores = {name: accuracy(model, X[n:], y[n:]) for name, model in models.items()}
    assert_predicts_by_its_coefficients(models[OURS], X[n : n + 200])
    assert scores[OURS] > scores[SGD] - 10, scores
    models.clear()
    heaps = {name: peak_heap(work) / MB for name, work in field.items()}

    for name in field:
        row = {"labels redrawn": f"{wrong:.0%}", "method": name, "seconds": best[name]}
        record.row("hashed text", row | {"MB": heaps[name], "accuracy, %": scores[name]})
    label = f"Stream of hashed text, {wrong:.0%} redrawn"
    record.target(f"{label}, time against {SGD}", best[OURS] / best[SGD], at_most=3)
    record.target(f"{label}, memory", heaps[OURS], at_most=400, unit=" MB")
    lead = scores[OURS] - scores[SGD]
    record.target(f"{label}, accuracy above {SGD}", lead, at_least=0, unit=" points")


@pytest.mark.parametrize(("d", "n_classes"), [(32, 2), (100, 2), (50, 5)])
def test_batches_of_2000(d, n_classes, size, race, record):
    n = size(1_000_000, quick=6_000)
    X, y = data.dense_task(n + 5_000, d, n_classes)
    parts = batches(X[:n], data.redrawn(y[:n], n_classes), 2_000)
    models = {}
    best = race(streams(models, parts, np.arange(n_classes)), rounds=2)
    scores = {name: accuracy(model, X[n:], y[n:]) for name, model in models.items()}
    assert scores[OURS] > scores[SGD] - 0.5, scores
    record.target(
        f"partial_fit in batches of 2,000 × {d}, {n_classes} classes, speed against {SGD}",
        best[SGD] / best[OURS],
        at_least=1.5,
        detail=f"accuracy {scores[OURS]:.1f}% against {scores[SGD]:.1f}%",
        headline=True,
    )


def test_one_row_at_a_time(size, race, record):
    n = size(10_000, quick=200)
    X = data.gaussian_rows(n, 16)
    X_test = data.gaussian_rows(2000, 16, seed=1)
    models = {}
    best = race(streams(models, batches(X, data.noisy_labels(X), 1), [-1, 1]), rounds=2)
    scores = {name: accuracy(m, X_test, data.clean_labels(X_test)) for name, m in models.items()}
    assert scores[OURS] > scores[SGD] - 10, scores
    record.target(
        f"One-row partial_fit, speed against {SGD}",
        best[SGD] / best[OURS],
        at_least=1,
        detail=f"{1e6 * best[OURS] / n:.0f} against {1e6 * best[SGD] / n:.0f} µs",
        headline=True,
    )


def turned(X):
    """Each pair of columns turned by 90°, which leaves every vector orthogonal to its image."""
    return np.stack([-X[:, 1::2], X[:, ::2]], axis=2).reshape(X.shape)


def accuracy_around_a_turn(model, noise, half_life):
    """After 20 half-lives of one halfspace, and after 5 more of one at right angles to it."""
    problem = hs.Problem(hs.marginals.Gaussian(20), noise(data.FLIP_RATE), seed=0)
    X_test = data.gaussian_rows(10 * half_life, 20, seed=3)
    y_test = X_test @ problem.w_star >= 0
    for seed, half_lives, view in ((1, 20, np.asarray), (2, 5, turned)):
        X, y = problem.sample(half_lives * half_life, seed=seed)
        for part in batches(view(X), y > 0, 100):
            model.partial_fit(*part, classes=[False, True])
        yield accuracy(model, view(X_test), y_test)


def test_drift(size, peer, record):
    half_life = size(2_000, quick=100)
    ours = partial(hs.HalfspaceClassifier, random_state=0)
    sgd = partial(SGDClassifier, random_state=0)
    learners = {
        "halfspaces, half_life": partial(ours, half_life=half_life),
        OURS: ours,
        SGD: sgd,
        f"{SGD}, constant step": partial(sgd, learning_rate="constant", eta0=0.01),
    }
    if river := peer("river.linear_model"):
        learners["river"] = partial(peers.River, river)
    noises = {"random flips": hs.noise.RandomFlips, "tail flips": hs.noise.TailFlips}
    rows = {name: {"method": name} for name in learners}
    for kind, noise in noises.items():
        for name, make in learners.items():
            before, after = accuracy_around_a_turn(make(), noise, half_life)
            rows[name] |= {f"{kind}, before": before, f"{kind}, after": after}
        after = rows["halfspaces, half_life"][f"{kind}, after"]
        assert after > 75  # The halfspace from before the turn has 50.
        label = f"Accuracy five half-lives after a turn of 90°, {kind}"
        record.target(label, after, at_least=95, unit="%")
    for row in rows.values():
        record.row("drift", row)
