"""Keeps the rows of a frame in one order, whichever of its columns are taken, or refuses it.

Dask optimises each selection of columns by itself. It merges the files of a narrow selection into
fewer partitions, and a sort, join or shuffle of other partitions gives the rows in another order.
"""

import re
from typing import Any

from dask.base import is_dask_collection
from dask.core import istask
from dask.delayed import Delayed

from dask import config

# Dask's kinds of expression that leave rows in the order of their source.
_IN_ORDER = {"IO", "Elemwise", "Filter"}
# What Dask calls the tasks that reorder a frame, turn it into an array, and do so from files.
_REORDERS = re.compile(r"(disk|task|simple|p2p)shuffle|-transfer|blockwisemerge|broadcastjoin")
_TO_ARRAY = re.compile(r"(^|-)values-[0-9a-f]{32}")
_PLAIN_READ = re.compile(r"read\w*(-getitem|-operation|-_to_string_dtype)*-values")
_NAME = re.compile(r"[\w-]+-[0-9a-f]{32}")


def is_frame(values: Any) -> bool:
    return is_dask_collection(values) and hasattr(values, "divisions")


def parts_as_written(frame: Any) -> list[Delayed]:
    """The partitions, unoptimised, so that all selections from a shuffled frame share its tasks."""
    kinds = ({kind.__name__ for kind in type(step).__mro__} for step in frame.expr.walk())
    # A shuffle through disk would order the rows by the timing of its tasks.
    with config.set({"dataframe.shuffle.method": "tasks"}):
        expression = frame.expr.simplify() if all(k & _IN_ORDER for k in kinds) else frame.expr
        return list(type(frame)(expression.lower_completely()).to_delayed(optimize_graph=False))


def check_same_order(name: str, rows: Any, values: Any) -> None:
    """Raises unless X and a column such as y went through the same sorts, joins and shuffles."""
    steps = reorderings("X", rows)
    if steps != reorderings(name, values) or any("diskshuffle" in step for step in steps):
        raise ValueError(
            f"X and {name} cannot be matched: a sort, join or shuffle may have put their rows in "
            "different orders. Pass columns of one Dask frame, as in fit(frame[features], "
            "frame[label]), with the default shuffle_method; or persist() the frame first"
        )


def reorderings(name: str, values: Any) -> set[str]:
    """The tasks that reorder a frame. Raises for an array whose order may not be its frame's.

    Such an array was optimised when it was made, so its order cannot be put right. Once it is
    persisted, only its name is left, which vouches for it if it came straight from files.
    """
    if not is_dask_collection(values):
        return set()
    graph = (parts_as_written(values)[0] if is_frame(values) else values).__dask_graph__()
    jobs = {(k[0] if isinstance(k, tuple) else k, type(job)): job for k, job in graph.items()}
    # Persisted results are no tasks. Dask gives them aliases, which differ only in their hash.
    held = {str(step) for (step, _), job in jobs.items() if not istask(job)}
    stems = {step.rpartition("-")[0] for step in held}
    # A fused task holds its steps among its arguments.
    inner = [getattr(job, "args", ()) for (step, _), job in jobs.items() if "fused" in str(step)]
    names = _NAME.findall(f"{list(jobs)} {inner}")
    steps = {s for s in names if _REORDERS.search(s) and s.rpartition("-")[0] not in stems}
    unknown = any(_TO_ARRAY.search(step) and not _PLAIN_READ.match(step) for step in held)
    if not is_frame(values) and (steps or unknown):
        raise ValueError(
            f"The rows of {name} cannot be matched with those of the Dask frame that it was taken "
            "from, since a sort, join or shuffle may have reordered them. Pass the frame's columns "
            "without .values or to_dask_array(), or persist() the frame in place of its arrays"
        )
    return steps
