class NotSeparableError(ValueError):
    """No hyperplane puts every row on the side of its label.

    The decision is numerical: a margin below about 1e-9 of the features' spread can count as none.
    """


class SolverError(RuntimeError):
    """The solver stopped short of a solution, so none is returned."""


def not_separable(fit_intercept: bool) -> NotSeparableError:
    through = "" if fit_intercept else " through the origin"
    return NotSeparableError(
        f"the classes are not linearly separable by a hyperplane{through}; use SoftMarginSVM, "
        "or HalfspaceClassifier if some labels may be wrong"
    )
