"""Type aliases shared by the package."""

from typing import TYPE_CHECKING, Any, TypeAlias

from numpy.typing import NDArray
from scipy.sparse import csr_array

Array: TypeAlias = NDArray[Any]
if TYPE_CHECKING:
    Csr: TypeAlias = csr_array[Any, tuple[int, int]]
else:
    Csr = csr_array
# Rows as `as_matrix` returns them.
Matrix: TypeAlias = Array | Csr
# Rows as users give them: an array, nested lists, a data frame or any sparse matrix.
MatrixLike: TypeAlias = Any
