class NotSeparableError(ValueError):
    """No hyperplane puts every row on the side of its label."""


class SolverError(RuntimeError):
    """The solver stopped short of a solution, so none is returned."""
