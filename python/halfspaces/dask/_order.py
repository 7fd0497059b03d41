"""Keeps the rows of a frame in one order, whichever of its columns are taken.

Dask optimises each selection of columns by itself. It merges the files of a narrow selection into
fewer partitions, and a sort, join or shuffle of other partitions gives the rows in another order.
"""

import re
import warnings
from collections.abc import Hashable
from contextlib import AbstractContextManager
from typing import Any

from dask import config
from dask.delayed import Delayed
from dask.utils import get_default_shuffle_method, key_split

# Dask's kinds of expression that leave rows in the order of their source.
_IN_ORDER = {"IO", "Elemwise", "Filter"}
# The inner tasks of Dask's shuffles and joins. A persisted collection has none.
_ON_DISK = "zpartd"
_SHUFFLING = re.compile(
    rf"{_ON_DISK}|split-\w+shuffle|(shuffle|hash-join)-transfer|inter-broadcastjoin"
)
_REMEDY = (
    "Pass columns of one Dask frame, as in fit(frame[features], frame[label]), with Dask's "
    "default shuffle_method; or persist() the frame before taking anything from it"
)


def keeps_order(frame: Any) -> bool:
    kinds = ({kind.__name__ for kind in type(step).__mro__} for step in frame.expr.walk())
    return all(names & _IN_ORDER for names in kinds)


def parts_as_written(frame: Any) -> list[Delayed]:
    """The frame's own partitions. All selections from one shuffled frame share its very tasks."""
    with repeatable_shuffles():
        expression = frame.expr.simplify() if keeps_order(frame) else frame.expr
        return list(type(frame)(expression.lower_completely()).to_delayed(optimize_graph=False))


def repeatable_shuffles() -> AbstractContextManager[Any]:
    """A shuffle through disk orders rows by the timing of its tasks, so another is used."""
    on_disk = get_default_shuffle_method() == "disk"
    return config.set({"dataframe.shuffle.method": "tasks"} if on_disk else {})


def shuffle_tasks(lazy: Any) -> frozenset[Hashable]:
    return frozenset(key for key in lazy.__dask_graph__() if _SHUFFLING.match(key_split(key)))


def check_same_order(
    name: str, of_rows: frozenset[Hashable], of_values: frozenset[Hashable], both_frames: bool
) -> None:
    """Judges by their `shuffle_tasks` whether X and a column beside it can be matched.

    An array made from a frame has been optimised already, so its order cannot be put right.
    """
    if any(key_split(key) == _ON_DISK for key in of_rows | of_values):
        raise ValueError(
            f"X or {name} comes from a sort, join or shuffle through disk, which orders the rows "
            f"differently each time, so they cannot be matched. {_REMEDY}"
        )
    if both_frames or of_rows == of_values:
        return
    if of_rows and of_values and len(of_rows) != len(of_values):
        raise ValueError(
            f"X and {name} come from separate sorts, joins or shuffles, which order the rows "
            f"differently, so they cannot be matched. {_REMEDY}"
        )
    warnings.warn(
        f"X and {name} are matched by position, but do not come from the same sort, join or "
        f"shuffle, so their rows may be in different orders. {_REMEDY}",
        UserWarning,
        stacklevel=2,
    )
