"""A confidence interval for the share of wrong labels, from rows picked in an unknown way.

The rows are cut into strata, within each of which the verified ones look like a random sample.
A stratum's rate has Clopper and Pearson's bounds, which are quantiles of two beta distributions,
and the total has the quantiles of their weighted sums. A stratum with no verified row can have any
rate, so checking only the most suspect rows leaves the interval wide.
"""

import numpy as np

from halfspaces._input.verified import Verified
from halfspaces._truth import tuning
from halfspaces._truth.evidence import Evidence, ranks
from halfspaces._truth.tables import numbered_pairs
from halfspaces._typing import Array

TAIL = 0.025
_DRAWS = 4000


def noise_rate_interval(
    evidence: Evidence,
    verified: Verified,
    suspicion: Array,
    predicted: Array,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Both `suspicion` and `predicted` are each row's chance of a wrong label: the first by the
    labels alone, and the second by the other verified rows."""
    weights = evidence.weights / evidence.weights.sum()
    checked, wrong = np.zeros((2, len(weights)), bool)
    checked[verified.rows] = True
    wrong[verified.rows] = verified.codes != evidence.codes[verified.rows]
    strata = _strata(checked, evidence, suspicion, predicted, rng)

    def total(values: Array) -> Array:
        return np.bincount(strata, weights * values)

    unknown, sampled = total(~checked), total(checked) + 1e-300
    size = sampled**2 / (total(checked * weights) + 1e-300)  # Kish's effective number of rows.
    errors = size * total(wrong) / sampled
    rights = np.maximum(size - errors, 0)
    shape = (_DRAWS, len(size))
    low = np.quantile(rng.beta(errors + 1e-9, rights + 1, shape) @ unknown, TAIL)
    high = np.quantile(rng.beta(errors + 1, rights + 1e-9, shape) @ unknown, 1 - TAIL)

    # Where the model can tell a stratum's verified rows from the rest, allow for the difference.
    gaps = total(~checked * predicted) - unknown * total(checked * predicted) / sampled
    bias, known = gaps[size > 0].sum(), weights @ wrong
    low, high = np.clip([low + min(bias, 0), high + max(bias, 0)], 0, unknown.sum())
    return float(known + low), float(min(known + high, 1))


def _strata(
    checked: Array, evidence: Evidence, suspicion: Array, predicted: Array, rng: np.random.Generator
) -> Array:
    """Bands of `predicted`, cut again wherever the share of verified rows changes."""
    from sklearn.tree import DecisionTreeClassifier  # Slow to import, and seldom needed.

    used = evidence.weights > 0
    places = np.zeros(len(used))
    places[used] = ranks(suspicion[used], used[used], rng)
    # The best cut never lies between two unchecked rows. So the tree sees each run of those as one
    # weighted row for each label. Runs have even numbers, and the checked rows between them odd.
    runs = 2 * np.searchsorted(np.sort(places[checked]), places) + checked
    cells = numbered_pairs(runs, evidence.codes)
    sizes = np.bincount(cells, used)
    examples = np.zeros(len(sizes), np.intp)
    examples[cells] = np.arange(len(cells))
    features = np.column_stack([runs[examples], evidence.codes[examples]])

    bits = tuning.SIGNIFICANT_NATS / np.log(2) / np.count_nonzero(used)
    tree = DecisionTreeClassifier(criterion="entropy", min_impurity_decrease=bits, random_state=0)
    leaves = tree.fit(features, checked[examples], sizes).apply(features)
    bands = np.minimum(predicted * tuning.INTERVAL_BANDS, tuning.INTERVAL_BANDS - 1)
    return numbered_pairs(leaves[cells], bands.astype(np.intp))
