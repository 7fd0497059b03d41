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
    def state(self) -> dict[str, Any]: ...
    def restore(self, fields: dict[str, Any], /) -> None: ...

def score(
    X: NDArray[Any], weights: NDArray[Any], bias: NDArray[Any] | None, threads: int, /
) -> NDArray[Any]: ...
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

_Array = NDArray[Any]

def gather_dense(
    X: _Array, rows: _Array, column_map: _Array, longest: float, threads: int, /
) -> tuple[_Array, _Array, _Array]: ...
def gather_sparse(
    X: csr_array[Any],
    rows: _Array,
    column_map: _Array,
    longest: float,
    filled_columns: _Array,
    filled_values: _Array,
    /,
) -> tuple[_Array, _Array, _Array, _Array, _Array]: ...
def column_quantiles(
    X: _Array, level: float, centre: _Array | None, /
) -> tuple[_Array, _Array]: ...
def column_sizes(X: csr_array[Any], rows: _Array, /) -> _Array: ...
def filled_columns(X: csr_array[Any], rows: _Array, columns: _Array, /) -> _Array: ...

# These read the records of `_fit` by their fields' names.
def sums_by_set(block: object, sets: _Array, weights: _Array, n_sets: int, /) -> _Array: ...
def gradients(
    block: object, targets: object, models: object, losses: object, threads: int, /
) -> tuple[_Array, _Array, _Array]: ...
def evaluate(
    block: object, targets: object, rows: _Array, models: object, threads: int, /
) -> tuple[_Array, _Array, _Array, _Array, _Array]: ...

class Ladder:
    def __init__(
        self,
        stage: object,
        start: object,
        first: _Array | None,
        second: _Array | None,
        /,
        *,
        n_classes: int,
        dense: bool,
        batch: int,
        threads: int,
    ) -> None: ...
    def update(
        self,
        block: object,
        targets: object,
        order: _Array,
        pace: tuple[float, float],
        background: bool = False,
    ) -> None: ...
    def read(self) -> tuple[_Array, _Array]: ...

class Likelihood:
    def __init__(self, scores: _Array, targets: object, threads: int = 1, /) -> None: ...
    def at(
        self, line: _Array, noise: float, noise_matrix: _Array | None, /
    ) -> tuple[float, _Array, float, _Array]: ...
    def fit(
        self, summary: object, priors: object, start: object, rounds: int, tolerance: float, /
    ) -> tuple[_Array, _Array, float, _Array, float]: ...

class Minimiser:
    def __init__(self, start: _Array, memory: int, tolerance: float, reach: float, /) -> None: ...
    def step(self, value: float, gradient: _Array, /) -> bool: ...
    def trial(self) -> _Array: ...
    def best(self) -> _Array: ...
    def least(self) -> float: ...
