"""A confidence interval for the share of wrong labels, from rows picked in an unknown way.

The rows are cut into strata, within each of which the verified ones look like a random sample.
A stratum's rate has Clopper and Pearson's bounds, which are quantiles of two beta distributions,
and the total has the quantiles of their weighted sums. A stratum with no verified row can have any
rate, so checking only the most suspect rows leaves the interval wide.
"""

import numpy as np

from halfspaces._input.verified import Verified
from halfspaces._truth.evidence import SIGNIFICANT_NATS, Evidence, ranks
from halfspaces._truth.tables import numbered_pairs
from halfspaces._typing import Array

TAIL = 0.025  # At each end of a 95% interval.
_DRAWS = 4000  # From the beta distributions, to find the quantiles of their sum.
# Rows are cut into this many bands by their chance of being wrong, which narrows the interval.
_BANDS = 3


def noise_rate_interval(
    evidence: Evidence,
    verified: Verified,
    suspicion: Array,
    predicted: Array,
    is_other: Array | None,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """The 95% interval, as (low, high).

    `suspicion` is each row's chance of a wrong label by the labels alone, and `predicted` is the
    same by the checks of other rows. `is_other` marks the rows of a source that was passed over.
    """
    weights = evidence.weights / evidence.weights.sum()
    checked = np.zeros(len(weights), bool)
    wrong = np.zeros(len(weights), bool)
    checked[verified.rows] = True
    wrong[verified.rows] = verified.codes != evidence.codes[verified.rows]
    strata = _strata(checked, evidence, suspicion, predicted, rng)
    if is_other is not None:
        strata = numbered_pairs(strata, is_other.astype(np.intp))

    def total(values: Array) -> Array:
        return np.bincount(strata, weights * values)

    unchecked = total(~checked)
    sampled = total(checked) + 1e-300
    size = sampled**2 / (total(checked * weights) + 1e-300)  # Kish's effective number of rows.
    errors = size * total(wrong) / sampled
    rights = np.maximum(size - errors, 0)
    shape = (_DRAWS, len(size))
    low = np.quantile(rng.beta(errors + 1e-9, rights + 1, shape) @ unchecked, TAIL)
    high = np.quantile(rng.beta(errors + 1, rights + 1e-9, shape) @ unchecked, 1 - TAIL)

    # Where the model can tell a stratum's verified rows from the rest, allow for the difference.
    gaps = total(~checked * predicted) - unchecked * total(checked * predicted) / sampled
    bias = gaps[size > 0].sum()
    known_rate = weights @ wrong
    low, high = np.clip([low + min(bias, 0), high + max(bias, 0)], 0, unchecked.sum())
    return float(known_rate + low), float(min(known_rate + high, 1))


def _strata(
    checked: Array, evidence: Evidence, suspicion: Array, predicted: Array, rng: np.random.Generator
) -> Array:
    """Bands of `predicted`, cut again wherever the share of checked rows changes.

    A decision tree on the label and the rank of `suspicion` finds those cuts.
    """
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

    least_gain = SIGNIFICANT_NATS / np.log(2) / np.count_nonzero(used)  # In bits a row.
    tree = DecisionTreeClassifier(
        criterion="entropy", min_impurity_decrease=least_gain, random_state=0
    )
    leaves = tree.fit(features, checked[examples], sizes).apply(features)
    bands = np.minimum(predicted * _BANDS, _BANDS - 1)
    return numbered_pairs(leaves[cells], bands.astype(np.intp))
