"""Keeps the rows of a frame in one order, whichever of its columns are taken, or refuses it.

Dask optimises each selection of columns by itself. It merges the files of a narrow selection into
fewer partitions, and a sort, join or shuffle of other partitions gives the rows in another order.

The lists below name what is known to be harmless. Any other step is taken to reorder the rows.
"""

import re
from collections.abc import Iterator
from typing import Any

from dask.base import is_dask_collection
from dask.core import istask
from dask.dataframe.dask_expr._expr import Expr
from dask.delayed import Delayed
from dask.utils import funcname

from dask import config

# Dask's kinds of expression that can be optimised without changing the order of the rows.
_SIMPLE = {"IO", "Elemwise", "Filter"}
# Those that leave rows in the order of their source.
_IN_ORDER = _SIMPLE | {
    *("Repartition", "Concat", "ConcatIndexed", "Query", "LocSlice", "DropnaFrame", "DropnaSeries"),
    *("Categorize", "GetDummies", "FillnaCheck", "CreateOverlappingPartitions"),
    *("CumulativeBlockwise", "CumulativeFinalize", "TakeLast"),
}
# Those that may reorder rows, but do so in the same way each time. So does any step that works on
# each partition by itself.
_REPEATABLE = {"BroadcastJoin", "Partitions", "SimpleShuffle", "TaskShuffle", "TreeReduce"}
# The words in the names of harmless tasks, besides those that the kinds above give.
_OTHER_WORDS = {
    *("fused", "values", "read", "read_parquet", "from", "dask", "array", "delayed", "container"),
    *("overlap", "prepend", "append", "_overlap_chunk", "cumsum", "cumprod", "cummin", "cummax"),
    *("chunk", "tree", "count", "sum", "min", "max", "var", "sqrt", "mean_aggregate", "split"),
}
# What Dask calls the task that turns a frame into an array, and one that does so from files.
_TO_ARRAY = re.compile(r"(^|-)values-[0-9a-f]{32}")
_PLAIN_READ = re.compile(r"read\w*(-getitem|-operation|-_to_string_dtype)*-values")
_NAME = re.compile(r"([\w-]+)-[0-9a-f]{32}")


def is_frame(values: Any) -> bool:
    return is_dask_collection(values) and hasattr(values, "divisions")


def parts_as_written(frame: Any) -> list[Delayed]:
    """The partitions, unoptimised, so that all selections from a shuffled frame share its tasks."""
    return list(type(frame)(_as_written(frame)).to_delayed(optimize_graph=False))


def check_same_order(name: str, rows: Any, values: Any) -> None:
    """Raises unless X and a column such as y went through the same sorts, joins and shuffles."""
    check_array("X", rows)
    check_array(name, values)
    steps = _reorderings(rows)
    is_repeatable = all(_is_repeatable(step) for step in steps.values())
    if steps.keys() != _reorderings(values).keys() or not is_repeatable:
        raise ValueError(
            f"X and {name} cannot be matched: a sort, join, shuffle or unknown step may have put "
            "their rows in different orders. Pass columns of one Dask frame, as in "
            "fit(frame[features], frame[label]), with the default shuffle_method; or persist() "
            "the frame first"
        )


def check_array(name: str, values: Any) -> None:
    """Raises for an array whose order may not be that of the frame that it was taken from.

    Such an array was optimised when it was made, so its order cannot be put right, and only the
    names of its tasks tell what was done.
    """
    if not is_dask_collection(values) or is_frame(values):
        return
    graph = values.__dask_graph__()
    layers = graph.layers.values() if hasattr(graph, "layers") else [graph]
    if not all(_keeps_order(layer) for layer in layers):
        raise ValueError(
            f"The rows of {name} cannot be matched with those of the Dask frame that it was taken "
            "from, since a sort, join, shuffle or unknown step may have reordered them. Pass the "
            "frame's columns without .values or to_dask_array(), or persist() the frame in place "
            "of its arrays"
        )


def _kinds(cls: type) -> set[str]:
    return {kind.__name__ for kind in cls.__mro__}


def _as_written(frame: Any) -> Any:
    is_simple = all(_kinds(type(step)) & _SIMPLE for step in frame.expr.walk())
    # A shuffle through disk would order the rows by the timing of its tasks.
    with config.set({"dataframe.shuffle.method": "tasks"}):
        return (frame.expr.simplify() if is_simple else frame.expr).lower_completely()


def _reorderings(values: Any) -> dict[str, Any]:
    """The steps of a frame that are not known to keep its order, by name."""
    found: dict[str, Any] = {}
    seen: set[str] = set()
    waiting = [_as_written(values)] if is_frame(values) else []
    while waiting:
        step = waiting.pop()
        if step._name in seen:
            continue
        seen.add(step._name)
        if not _is_in_order(step):
            found[step._name] = step
        # An operand that all partitions share, such as the columns' means, brings no rows.
        is_shared = getattr(step, "_broadcast_dep", lambda _: False)
        waiting += [source for source in step.dependencies() if not is_shared(source)]
    return found


def _is_in_order(step: Any) -> bool:
    kinds = _kinds(type(step))
    if "MapPartitions" in kinds:  # Dask's own functions keep the order, and a user's may not.
        return str(getattr(step.func, "__module__", "")).startswith("dask.")
    return bool(kinds & _IN_ORDER) or not step.dependencies()


def _is_repeatable(step: Any) -> bool:
    """Dask's other shuffles derive from the simple one, so only the exact kind counts."""
    return type(step).__name__ in _REPEATABLE or "Blockwise" in _kinds(type(step))


def _subclasses(cls: type) -> Iterator[type]:
    subclasses: list[type] = cls.__subclasses__()
    for subclass in subclasses:
        yield subclass
        yield from _subclasses(subclass)


def _harmless_words() -> set[str]:
    """Dask names a task after its kind of expression, or after that kind's function."""
    kinds = [cls for cls in _subclasses(Expr) if _kinds(cls) & _IN_ORDER]
    operations = [getattr(cls, "operation", None) for cls in kinds]
    words = {cls.__name__.lower() for cls in kinds} | _OTHER_WORDS
    return words | {funcname(operation) for operation in operations if callable(operation)}


def _keeps_order(layer: Any) -> bool:
    """Whether a layer of an array's graph has no steps of a frame, or only harmless ones."""
    jobs = {(k[0] if isinstance(k, tuple) else k, type(job)): job for k, job in layer.items()}
    functions = [getattr(job, "func", None) for job in jobs.values()]
    modules = {str(getattr(function, "__module__", "")) for function in functions}
    is_named_so = any(_TO_ARRAY.search(str(step)) for step, _ in jobs)
    if not is_named_so and not any(module.startswith("dask.dataframe") for module in modules):
        return True
    # Persisted results are no tasks. Such an array is known only if it came straight from files.
    held = {str(step) for (step, _), job in jobs.items() if not istask(job)}
    if any(_TO_ARRAY.search(step) and not _PLAIN_READ.match(step) for step in held):
        return False
    # A fused task holds its steps among its arguments.
    inner = [getattr(job, "args", ()) for (step, _), job in jobs.items() if "fused" in str(step)]
    # Dask gives persisted results aliases, which differ only in their hash.
    stems = set(_NAME.findall(f"{list(jobs)} {inner}")) - set(_NAME.findall(str(held)))
    return {word for stem in stems for word in stem.split("-")} <= _harmless_words()
