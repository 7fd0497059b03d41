"""The constraint matrix that both solvers start from."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from halfspaces._typing import Array, Csr, Matrix


@dataclass(frozen=True)
class Design:
    """Row i of `signed` is y_i (x_i - centre), so the margins are signed @ w + signs * b.

    Only the listed `columns` of X take part; the rest are zero, and so are their weights.
    """

    signed: Csr
    signs: Array
    columns: Array
    centre: Array
    fit_intercept: bool

    def margins(self, weights: Array, bias: float) -> Array:
        values: Array = self.signed @ weights + self.signs * bias
        return values

    def constraints(self, scales: Array) -> tuple[Csr, Array]:
        """The map from (w * scales, b) to margins / sizes, and the sizes that even out its rows."""
        blocks = [self.signed @ sp.diags_array(1 / scales)]
        if self.fit_intercept:
            blocks.append(sp.csr_array(self.signs[:, None]))
        matrix = sp.csr_array(sp.hstack(blocks, format="csr"))
        sizes = abs(matrix).max(axis=1).toarray().ravel()
        sizes[sizes == 0] = 1
        return sp.csr_array(sp.diags_array(1 / sizes) @ matrix), sizes

    def split(self, solution: Array, scales: Array) -> tuple[Array, float]:
        """(w, b) from a solution that starts with the variables of `constraints`."""
        bias = float(solution[len(scales)]) if self.fit_intercept else 0.0
        return solution[: len(scales)] / scales, bias

    def column_scales(self) -> list[Array]:
        """Scales to try in turn: the mean size of each column's nonzeros, then the geometric mean.

        The second is there only if outliers would shrink the rest of a column to nothing.
        """
        columns, sizes = self.signed.indices, np.abs(self.signed.data)
        counts = np.bincount(columns, minlength=len(self.centre))
        mean, mean_log = (
            np.bincount(columns, values / counts[columns], minlength=len(counts))
            for values in (sizes, np.log(sizes))
        )
        usual, typical = np.where(counts > 0, mean, 1.0), np.exp(mean_log)
        return [usual, typical] if (usual > 100 * typical).any() else [usual]


def make_design(rows: Matrix, signs: Array, fit_intercept: bool) -> Design:
    """Centres on the median, which a free intercept absorbs and which keeps sparse rows sparse."""
    matrix = sp.csr_array(rows.astype(np.float64))
    largest = float(np.abs(matrix.data).max(initial=0))
    if largest > 1e100 or 0 < largest < 1e-100:
        raise ValueError(
            f"the largest value in X is {largest:g}; rescale X to bring it within [1e-100, 1e100]"
        )
    columns = np.union1d(matrix.indices, [0])  # Never empty.
    matrix = matrix[:, columns]
    n_rows, n_features = matrix.shape
    centre = np.zeros(n_features)
    if fit_intercept:
        full = np.flatnonzero(2 * np.bincount(matrix.indices, minlength=n_features) >= n_rows)
        centre[full] = np.median(matrix[:, full].toarray(), axis=0)
        matrix = matrix - sp.csr_array(np.ones((n_rows, 1))) @ sp.csr_array(centre[None])
    signed = sp.csr_array(sp.diags_array(signs) @ matrix)
    signed.eliminate_zeros()
    return Design(signed, signs, columns, centre, fit_intercept)
