"""Keeps the rows of a frame in one order, whichever of its columns are taken.

Dask optimises each selection of columns by itself. It merges the files of a narrow selection into
fewer partitions, and a sort, join or shuffle of other partitions gives the rows in another order.
"""

import re
import warnings
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from functools import cache, partial
from hashlib import blake2b
from typing import Any
from uuid import uuid4

import numpy as np
from dask import config
from dask._task_spec import convert_legacy_graph
from dask.base import is_dask_collection
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.utils import get_default_shuffle_method, key_split

from halfspaces.dask._rounds import gather, task

# Dask's kinds of expression that leave rows in the order of their source.
_IN_ORDER = {"IO", "Elemwise", "Filter"}
# The inner tasks of Dask's shuffles and joins. A persisted collection has none.
_ON_DISK = "zpartd"
_SHUFFLING = re.compile(
    rf"{_ON_DISK}|split-\w+shuffle|(shuffle|hash-join)-transfer|inter-broadcastjoin"
)
# The tasks that give their results.
_SHUFFLED = re.compile(r"(disk|task|simple|p2p)shuffle|broadcastjoin|hashjoinp2p")
_REMEDY = (
    "Pass columns of one Dask frame, as in fit(frame[features], frame[label]), with Dask's "
    "default shuffle_method; or persist() the frame before taking anything from it"
)


def keeps_order(frame: Any) -> bool:
    """Whether its rows are in the order of their source: only read, filtered or computed on."""
    kinds = ({kind.__name__ for kind in type(step).__mro__} for step in frame.expr.walk())
    return all(names & _IN_ORDER for names in kinds)


def parts_as_written(frame: Any) -> list[Delayed]:
    """The partitions, unoptimised, so that all selections from a shuffled frame share its tasks."""
    with repeatable_shuffles():
        expression = frame.expr.simplify() if keeps_order(frame) else frame.expr
        return list(type(frame)(expression.lower_completely()).to_delayed(optimize_graph=False))


def repeatable_shuffles() -> AbstractContextManager[Any]:
    """A shuffle through disk orders rows by the timing of its tasks, so another is used."""
    on_disk = get_default_shuffle_method() == "disk"
    return config.set({"dataframe.shuffle.method": "tasks"} if on_disk else {})


def is_frame(values: Any) -> bool:
    return is_dask_collection(values) and hasattr(values, "divisions")


def _shuffle_tasks(values: Any) -> frozenset[Hashable]:
    if not is_dask_collection(values):
        return frozenset()
    graph = (parts_as_written(values)[0] if is_frame(values) else values).__dask_graph__()
    return frozenset(key for key in graph if _SHUFFLING.match(key_split(key)))


def check_same_order(name: str, rows: Any, values: Any) -> None:
    """Raises, or warns, if X and a column such as y may have their rows in different orders.

    An array made from a frame has been optimised already, so its order cannot be put right.
    """
    of_rows, of_values = _shuffle_tasks(rows), _shuffle_tasks(values)
    on_disk = any(key_split(key) == _ON_DISK for key in of_rows | of_values)
    if not on_disk and (of_rows == of_values or (is_frame(rows) and is_frame(values))):
        return
    separate = of_rows and of_values and len(of_rows) != len(of_values)
    if (on_disk or separate) and not _order_is_settled(values if of_values else rows):
        raise ValueError(
            f"X and {name} come from sorts, joins or shuffles that leave the order of some rows to "
            f"chance, so they cannot be matched. {_REMEDY}"
        )
    warnings.warn(
        f"X and {name} are matched by position, but each was sorted, joined or shuffled by "
        f"itself or not at all, so they may be in different orders. {_REMEDY}",
        UserWarning,
        stacklevel=2,
    )


def _order_is_settled(collection: Any) -> bool:
    """Whether it is the same in whatever order its shuffles deliver their rows.

    It is after a sort on unique keys. This computes it twice, once with those rows scrambled.
    """
    parts = _parts(collection)
    graph = convert_legacy_graph(dict(parts[0].__dask_graph__()))
    layers = HighLevelGraph.from_collections(layer := uuid4().hex, graph)

    @cache
    def scrambled(key: Hashable) -> Delayed | None:
        """None if no shuffle comes before the task."""
        if _SHUFFLED.fullmatch(key_split(key)):
            return task(_scramble, Delayed(key, layers, layer=layer))
        needs = list(graph[key].dependencies) if key in graph else []
        if all(scrambled(need) is None for need in needs):
            return None
        inputs = [scrambled(need) for need in needs]
        inputs = [
            Delayed(need, layers, layer=layer) if new is None else new
            for need, new in zip(needs, inputs, strict=True)
        ]
        return task(partial(_run, graph[key], needs), *inputs)

    twins = [twin for part in parts if (twin := scrambled(part.key)) is not None]
    if not twins:
        return False
    originals = [part for part in parts if scrambled(part.key) is not None]
    digests = gather(_digest, [*originals, *twins])
    return digests[: len(twins)] == digests[len(twins) :]


def _parts(collection: Any) -> list[Delayed]:
    if is_frame(collection):
        return parts_as_written(collection)
    return list(collection.to_delayed(optimize_graph=False).ravel())


def _scramble(part: Any) -> Any:
    return part.iloc[np.random.default_rng(0).permutation(len(part))]


def _run(node: Callable[[Any], Any], needs: list[Hashable], *inputs: Any) -> Any:
    return node(dict(zip(needs, inputs, strict=True)))


def _digest(part: Any) -> bytes:
    from pandas.util import hash_array

    return blake2b(hash_array(np.asarray(part).ravel()).tobytes()).digest()
