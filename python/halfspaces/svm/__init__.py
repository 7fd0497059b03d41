"""Exact two-class linear separators: a linear program and the two support vector machines."""

from halfspaces.svm._estimators import HardMarginSVM, SeparatorLP, SoftMarginSVM
from halfspaces.svm._exceptions import NotSeparableError, SolverError

__all__ = ["HardMarginSVM", "NotSeparableError", "SeparatorLP", "SoftMarginSVM", "SolverError"]
