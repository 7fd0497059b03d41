from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

_Doubles = NDArray[np.float64]

isa: str
isa_warning: str
available_isas: list[str]
compiler: str

class UnsortedError(ValueError): ...

class Loss:
    __members__: ClassVar[dict[str, Loss]]

class Learner:
    def __init__(
        self,
        *,
        n_features: int,
        sigma: _Doubles,
        step: _Doubles,
        bias_step: _Doubles | None,
        w0: _Doubles | None,
        b0: _Doubles | None,
        loss: Loss,
        batch_size: int,
        heads: int,
        keep_every: int,
        dtype: np.dtype[Any],
    ) -> None: ...
    def update_dense(
        self, X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any] | None, /
    ) -> None: ...
    def update_sparse(
        self, X: csr_array[Any], y: NDArray[Any], weights: NDArray[Any] | None, /
    ) -> None: ...
    def restart_average(self) -> None: ...
    def n_seen(self) -> int: ...
    def current(self) -> tuple[_Doubles, _Doubles]: ...
    def averaged(self) -> tuple[_Doubles, _Doubles]: ...
    def kept(self) -> tuple[_Doubles, _Doubles]: ...
    def state(self, with_rows: bool = True) -> dict[str, Any]: ...
    def restore(self, fields: dict[str, Any], /) -> None: ...

def score(
    X: NDArray[Any], weights: NDArray[Any], bias: NDArray[Any] | None, threads: int, /
) -> NDArray[Any]: ...
def softmax(scores: NDArray[Any], threads: int) -> None: ...
def check_finite(X: NDArray[Any], threads: int, /) -> None: ...
def score_sparse(
    X: csr_array[Any],
    weights: NDArray[Any],
    bias: NDArray[Any] | None,
    precision: Any,
    threads: int,
    /,
) -> NDArray[Any]: ...
def check_csr(X: csr_array[Any], /) -> None: ...
def descend_svm_dual(
    signed_rows: _Doubles | csr_array[Any],
    signs: _Doubles,
    costs: _Doubles,
    *,
    start: _Doubles,
    bias: float,
    fit_intercept: bool,
    tolerance: float,
    passes: float,
) -> tuple[_Doubles, float, float, bool]: ...

_Array = NDArray[Any]

# These read the records of `_fit` and `_stream` by their fields' names.
_State = dict[str, Any]
_Linear = tuple[_Array, _Array, _Array]
_Progress = Callable[[float], object] | None

def fit(
    data: object, settings: object, factors: _Array, seed: int, progress: _Progress, /
) -> _State: ...
def fit_served(
    rows: object, settings: object, factors: _Array, seed: int, progress: _Progress, /
) -> _State: ...
def answer(request: _State, data: object, factors: _Array, /) -> _Array: ...
def sample_rows(data: object, factors: _Array, shares: _Array, seed: int, /) -> _Array: ...

class StreamModel:
    def __init__(self, state: _State, /) -> None: ...
    def state(self) -> _State: ...
    def advanced(
        self, batch: object, settings: object, n_rows: float, seed: int, /
    ) -> StreamModel: ...
    def linear(self) -> _Linear: ...
    @property
    def classes(self) -> _Array: ...
    @property
    def n_columns(self) -> int: ...
    @property
    def is_sparse(self) -> bool: ...
    @property
    def n_weights(self) -> int: ...

def renew(
    data: object, settings: object, factors: _Array, seed: int, earlier: object, /
) -> tuple[_State, StreamModel]: ...
def column_ranges(X: _Array, /) -> _Doubles: ...
def count_outside(X: _Array, bounds: _Array, /) -> _Array: ...
def sampling_keys(first: int, count: int, /) -> _Doubles: ...
def descend(
    X: object, classes: _Array, order: _Array, start: _Array, /, **options: object
) -> tuple[_Array, _Array]: ...
def tied_ridge(
    X: object,
    classes: _Array,
    n_classes: int,
    folds: _Array,
    held_out: object,
    slope_means: object,
    slope_variances: object,
    variances: object,
    /,
) -> _Array: ...
def rows_in_a_step(rows: int, features: int, /) -> int: ...
def proximal_step(rows: object, precision: object, /) -> tuple[_Array, float]: ...
def check_noise_matrix(matrix: _Array, n_classes: int, /) -> None: ...
def with_stated_entries(estimate: _Array, stated: _Array, n_classes: int, /) -> _Array: ...
def calibrate(
    data: object, settings: object, /
) -> tuple[tuple[float, _Array], tuple[float, _Array], _Array, float]: ...
