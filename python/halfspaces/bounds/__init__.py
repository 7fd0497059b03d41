"""Upper bounds on the risk of a linear classifier, each true with probability 1 - delta.

The risk is the chance of a mistake on a new row, against labels as noisy as the sample's. Rows
must be independent draws from one distribution. A bound of 1 or more is vacuous.
"""

from halfspaces.bounds._certificate import Bound, Certificate
from halfspaces.bounds._certify import certify
from halfspaces.bounds._formulas import (
    margin_bound,
    realizable_vc_bound,
    uniform_margin_bound,
    vc_bound,
)
from halfspaces.bounds._rademacher import RademacherEstimate, rademacher_bound, rademacher_estimate

__all__ = [
    "Bound",
    "Certificate",
    "RademacherEstimate",
    "certify",
    "margin_bound",
    "rademacher_bound",
    "rademacher_estimate",
    "realizable_vc_bound",
    "uniform_margin_bound",
    "vc_bound",
]
