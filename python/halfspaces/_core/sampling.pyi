from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from halfspaces._core import Learner
from halfspaces._synthetic.regions import Region

class Family:
    gaussian: ClassVar[Family]
    log_concave: ClassVar[Family]
    exponential_tail: ClassVar[Family]
    student_t: ClassVar[Family]
    uniform_ball: ClassVar[Family]
    uniform_sphere: ClassVar[Family]
    laplace: ClassVar[Family]

class Source:
    def __init__(
        self,
        family: Family,
        n_features: int,
        dof: float,
        seed: int,
        branch: int,
        w_star: ArrayLike,
        u: ArrayLike,
        regions: Iterable[Region],
        /,
    ) -> None: ...
    def draw(
        self, first: int, X: NDArray[Any], y: NDArray[Any] | None, threads: int, /
    ) -> None: ...
    def train(self, learner: Learner, n_steps: int, /) -> None: ...

def generator_words(state: NDArray[np.uint64], steps: int, /) -> NDArray[np.uint64]: ...
def split_mix(state: int, /) -> int: ...
