"""Warns of what a fit could not do as it should."""

from collections.abc import Sequence

from sklearn.exceptions import ConvergenceWarning

from halfspaces._fit.result import Fit
from halfspaces._warn import warn

_MOST_NAMED_COLUMNS = 5


def warn_of_a_constant(fit: Fit) -> None:
    if fit.is_constant:
        warn(
            "The fit is a constant classifier: it predicts one class for all training rows. "
            "If a class is rare, set class_weight='balanced' or threshold predict_proba. "
            "Otherwise the features may carry no linear signal, or too many labels are wrong.",
            ConvergenceWarning,
        )


def warn_of_no_hold_out(fit: Fit, *, has_groups: bool) -> None:
    if fit.search.held_out or fit.is_counted:
        return
    if has_groups:
        cause = (
            "No group could be held out, since that would leave too little of some class to learn "
            "from or to judge by. The groups were ignored; pass smaller ones if there are any"
        )
    else:
        cause = (
            "No rows could be held out, since fewer than two classes have more than one distinct "
            "row. The model was judged on the rows that it was trained on"
        )
    warn(f"{cause}. Its probabilities may be too sure.")


def warn_of_codes(fit: Fit, names: Sequence[str] | None) -> None:
    """`names` are those of the columns, if they have any."""
    if not fit.costly_codes:
        return
    found = [
        f"column {column if names is None else repr(names[column])} holds {_shortest(value)}"
        for column, value in fit.costly_codes
    ]
    others = len(found) - _MOST_NAMED_COLUMNS
    listing = ", ".join(found[:_MOST_NAMED_COLUMNS]) + f", and so do {others} more" * (others > 0)
    code = fit.costly_codes[0][1]
    warn(
        f"In X, {listing}. That is far from the other values there, and costs accuracy, because a "
        "linear model multiplies it like any number. If it stands for 'unknown', put "
        f"SimpleImputer(missing_values={_shortest(code)}, strategy='median', add_indicator=True) "
        "in front of the classifier."
    )


def _shortest(value: float) -> str:
    return repr(value).removesuffix(".0")
