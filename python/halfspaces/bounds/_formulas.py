"""The bounds as formulas. Each is the sum of its `Terms`."""

from math import ceil, ldexp, log, log2, sqrt

from halfspaces._input.checks import check_int, check_real

Terms = tuple[float, float, float]  # The empirical, complexity and confidence terms.


def vc_bound(error: float, *, n: int, vc_dim: int, delta: float = 0.05) -> float:
    """error + sqrt(2 D (1 + ln(n / D)) / n) + sqrt(ln(1 / delta) / (2 n)).

    `error` is the training error on n rows. For halfspaces in d dimensions D = `vc_dim` is d + 1,
    or d without an intercept. A D above n counts as n, and the bound is then vacuous.
    """
    error = check_real("error", error, 0, 1, bounds="[]")
    n, delta = _check_sample(n, delta)
    return sum(vc_terms(error, n, check_int("vc_dim", vc_dim), delta))


def realizable_vc_bound(*, n: int, vc_dim: int, delta: float = 0.05) -> float:
    """(2 / n) (D log2(2 e n / D) + log2(2 / delta)), for a classifier with no training error."""
    n, delta = _check_sample(n, delta)
    return sum(realizable_terms(n, check_int("vc_dim", vc_dim), delta))


def margin_bound(loss: float, *, n: int, radius: float, gamma: float, delta: float = 0.05) -> float:
    """loss + 2 radius / (gamma sqrt(n)) + 3 sqrt(ln(2 / delta) / (2 n)), for a preset gamma.

    It holds for unit weights without an intercept. `loss` is the ramp loss or the margin error at
    gamma, and `radius` is at least the root mean square length of the n rows. `certify` deals with
    an intercept; `uniform_margin_bound` with a gamma that depends on the rows, such as 1 / |w|.
    """
    loss, radius = _check_margin(loss, radius)
    n, delta = _check_sample(n, delta)
    return sum(margin_terms(loss, n, radius, check_real("gamma", gamma), delta))


def uniform_margin_bound(
    loss: float, *, n: int, radius: float, gamma: float, gamma_max: float = 1.0, delta: float = 0.05
) -> float:
    """The margin bound for all gamma up to `gamma_max` at once, so gamma may depend on the rows.

    With k = ceil(log2(gamma_max / gamma)), it is `margin_bound` at the width gamma_max / 2^k and
    the confidence delta / ((k + 1)(k + 2)). `gamma_max` must be fixed before the rows are seen.
    """
    loss, radius = _check_margin(loss, radius)
    n, delta = _check_sample(n, delta)
    gamma_max = check_real("gamma_max", gamma_max)
    gamma = check_real("gamma", gamma, 0, gamma_max, bounds="(]")
    # The logarithms may round across an integer, so start below it and compare exactly.
    k = max(0, ceil(log2(gamma_max) - log2(gamma)) - 1)
    while ldexp(gamma_max, -k) > gamma:
        k += 1
    return sum(margin_terms(loss, n, radius, ldexp(gamma_max, -k), delta, place=k))


def vc_terms(error: float, n: int, vc_dim: int, delta: float) -> Terms:
    return error, sqrt(2 * _log_growth(n, vc_dim) / n), sqrt(-log(delta) / (2 * n))


def realizable_terms(n: int, vc_dim: int, delta: float) -> Terms:
    return 0.0, 2 * _log_growth(2 * n, vc_dim) / log(2) / n, 2 * (1 - log2(delta)) / n


def margin_terms(
    loss: float, n: int, radius: float, gamma: float, delta: float, place: int | None = None
) -> Terms:
    """Width k = `place` of a fixed list gets delta / ((k + 1)(k + 2)); these sum to delta."""
    shares = 1 if place is None else (place + 1) * (place + 2)
    confidence = 3 * sqrt((log(2 * shares) - log(delta)) / (2 * n))
    return loss, 2 * (radius / gamma) / sqrt(n), confidence


def _log_growth(n: int, vc_dim: int) -> float:
    """Sauer's lemma: n rows have at most (e n / D)^D labellings if D <= n, and e^n otherwise."""
    size = min(vc_dim, n)
    return size * (1 + log(n / size))


def _check_sample(n: int, delta: float) -> tuple[int, float]:
    return check_int("n", n), check_real("delta", delta, 0, 1)


def _check_margin(loss: float, radius: float) -> tuple[float, float]:
    return check_real("loss", loss, 0, 1, bounds="[]"), check_real("radius", radius, bounds="[)")
