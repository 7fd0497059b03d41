"""The parts of a classifier in format 2: their layouts, and converters to and from them.

The names here are the file's. When a class of `_fit` changes, only its converters follow.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from halfspaces._fit.calibrate import Blend
from halfspaces._fit.models import Models
from halfspaces._fit.noise_model import NoiseModel
from halfspaces._fit.search import WidthSearch
from halfspaces._fit.stream import Schedule, Stream
from halfspaces._fit.streams.coordinates import Coordinates, Linear
from halfspaces._fit.streams.online import Online
from halfspaces._fit.streams.period import Period, Ranges
from halfspaces._fit.streams.reservoir import Batch
from halfspaces._fit.whitener import Rotation, Whitener
from halfspaces._io.rules import (
    Layout,
    Record,
    Rule,
    array,
    each,
    matrix,
    natural,
    number,
    of,
    or_none,
    positions,
    record,
    score_count,
    setting,
    within,
)

_FLAG = of(bool, np.bool_)
_ABOVE_ZERO = 5e-324  # The least positive float.
_POSITIVE = within(number, _ABOVE_ZERO)
_COLUMNS = positions("columns", among="features", ascending=True)
_NOISE_MATRIX = or_none(within(array("float32", "present classes", "present classes"), 0, 1))

SEARCH = Layout(
    "WidthSearch",
    {
        "sigma": array("f", "candidates", finite=False),
        "loss": array("U", "candidates"),
        "error": array("f", "candidates", finite=False),
        "share": array("f", "candidates"),
        "held_out": _FLAG,
    },
)
ROWS: dict[str, Rule] = {
    "X": matrix("rows", "features"),
    "codes": positions("rows", among="classes"),
    "weights": within(array("f", "rows"), _ABOVE_ZERO),
    "keys": within(array("f", "rows"), _ABOVE_ZERO, 1),
}
TALLIES: dict[str, Rule] = {
    "seed": natural,
    "counts": within(array("int64", "classes"), 0, 2**53),
    "totals": within(array("float64", "classes"), 0),
}
_BATCH = Layout("Batch", {**ROWS, "times": array("int64", "rows")})
_LINEAR = Layout(
    "Linear",
    {
        "columns": _COLUMNS,
        "coef": array("float64", "1", "models", "columns"),
        "intercept": array("float64", "1", "models"),
    },
)
_PERIOD = Layout(
    "Period",
    {
        "counts": array("int64", "classes"),
        "gap": natural,
        "judged_at": natural,
        "present": setting(
            "scores", score_count, positions("present classes", among="classes", ascending=True)
        ),
        "columns": _COLUMNS,
        "column_map": array("float64", "3", "padded columns", finite=False),
        "filled": or_none(positions("filled columns", among="columns", ascending=True)),
        "bounds": array("float64", "2", "filled columns", finite=False),
        "strays": array("int64", "filled columns"),
        "basis": or_none(array("f", "filled columns", "directions")),
        "scales": or_none(array("f", "directions")),
        "complete": _FLAG,
        "variances": array("f", "coordinates"),
        "penalties": array("f", "coordinates"),
        "variety": array("f", "padded columns"),
        "squared_norm": _POSITIVE,
        "start_weights": array("float32", "coordinates", "3", "scores"),
        "start_bias": array("float32", "3", "scores"),
        "start_width": _POSITIVE,
        "rates": setting("copies", lambda r: 3 * len(r), within(array("f", "online"), 0, 1)),
        "widths": within(array("f", "online"), _ABOVE_ZERO),
        "unit": _POSITIVE,
        "training_noise_matrix": _NOISE_MATRIX,
        "current_weights": array("float32", "coordinates", "copies", "scores"),
        "current_bias": array("float32", "copies", "scores"),
        "mean_weights": array("float32", "coordinates", "copies", "scores"),
        "mean_bias": array("float32", "copies", "scores"),
        "slopes": setting("online", lambda slopes: len(slopes) - 1, array("f", "slopes")),
        "offsets": array("f", "scores"),
        "noise_rate": within(number, 0, 1),
        "noise_matrix": _NOISE_MATRIX,
        "search": record(SEARCH),
        "held_out": _FLAG,
        "hashed": _FLAG,
        "independence": _POSITIVE,
    },
)
STREAM = Layout(
    "Stream",
    {
        **TALLIES,
        "kept": each(record(_BATCH)),
        "waiting": each(record(_BATCH)),
        "period": or_none(record(_PERIOD)),
        "inherited": or_none(record(_LINEAR)),
        "earlier": or_none(record(_LINEAR)),
        "earlier_rows": natural,
    },
)


def write(attributes: dict[str, Any]) -> dict[str, Any]:
    """A model's attributes, with records in place of its parts."""
    return _converted(
        attributes, search_=(WidthSearch, _write_search), _stream=(Stream, _write_stream)
    )


def read(fields: dict[str, Any]) -> dict[str, Any]:
    return _converted(fields, search_=(Record, _read_search), _stream=(Record, _read_stream))


def consistent(stream: Stream) -> Stream:
    """Checks what no single field shows."""
    batches, n_classes = (*stream.kept, *stream.waiting), len(stream.counts)
    held = sum((np.bincount(b.codes.astype(int), minlength=n_classes) for b in batches), 0)
    if np.any((held > stream.counts) | ((held == 0) & (stream.totals > 0))) or not all(batches):
        raise ValueError("the rows of its _stream do not agree with its counts")
    if stream.period is not None and not stream.kept:
        raise ValueError("its _stream has a model but no sample")
    return stream


def _converted(values: dict[str, Any], **how: tuple[type, Callable[[Any], Any]]) -> dict[str, Any]:
    """`how` gives, for some names, the type to look for and the function that converts it."""
    parts = {k: f(values[k]) for k, (kind, f) in how.items() if isinstance(values.get(k), kind)}
    return values | parts


def _write_search(search: WidthSearch) -> Record:
    return _record(SEARCH, search)


def _read_search(search: Record) -> WidthSearch:
    return WidthSearch(**search.fields)


def _record(layout: Layout, part: object) -> Record:
    """Of a part whose attributes at present have the file's names."""
    return Record(layout.name, {name: getattr(part, name) for name in layout.required})


def _write_stream(stream: Stream) -> Record:
    period, schedule = stream.period, stream.schedule
    fields = {
        "seed": stream.seed,
        "counts": stream.counts,
        "totals": stream.totals,
        "kept": [_record(_BATCH, batch) for batch in stream.kept],
        "waiting": [_record(_BATCH, batch) for batch in stream.waiting],
        "period": period and schedule and _write_period(period, schedule),
        "inherited": stream.inherited and _record(_LINEAR, stream.inherited),
        "earlier": stream.earlier and _record(_LINEAR, stream.earlier),
        "earlier_rows": stream.earlier_rows,
    }
    return Record(STREAM.name, fields)


def _read_stream(stored: Record) -> Stream:
    f = stored.fields
    period = f["period"] and f["period"].fields
    stream = Stream(
        seed=f["seed"],
        counts=f["counts"],
        totals=f["totals"],
        kept=tuple(Batch(**batch.fields) for batch in f["kept"]),
        waiting=tuple(Batch(**batch.fields) for batch in f["waiting"]),
        period=period and _read_period(period),
        schedule=period and Schedule(period["counts"], period["gap"], period["judged_at"]),
        inherited=f["inherited"] and Linear(**f["inherited"].fields),
        earlier=f["earlier"] and Linear(**f["earlier"].fields),
        earlier_rows=f["earlier_rows"],
    )
    return consistent(stream)


def _write_period(period: Period, schedule: Schedule) -> Record:
    whitener, online, blend = period.coordinates.whitener, period.online, period.blend
    rotation = whitener.rotation
    (basis,) = (None,) if rotation is None else rotation.factors
    fields = {
        "counts": schedule.counts,
        "gap": schedule.gap,
        "judged_at": schedule.judged_at,
        "present": period.present,
        "columns": period.coordinates.columns,
        "column_map": whitener.column_map,
        "filled": whitener.filled,
        "bounds": period.ranges.bounds,
        "strays": period.ranges.n_outside,
        "basis": basis,
        "scales": rotation and rotation.scales,
        "complete": rotation is not None and rotation.complete,
        "variances": whitener.variances,
        "penalties": whitener.penalties,
        "variety": whitener.variety,
        "squared_norm": whitener.standardised_squared_norm,
        "start_weights": period.start.weights,
        "start_bias": period.start.bias,
        "start_width": period.start_width,
        "rates": online.rates,
        "widths": online.widths,
        "unit": online.unit,
        "training_noise_matrix": online.noise_matrix,
        "current_weights": online.current.weights,
        "current_bias": online.current.bias,
        "mean_weights": online.mean.weights,
        "mean_bias": online.mean.bias,
        "slopes": blend.slopes,
        "offsets": blend.offsets,
        "noise_rate": blend.noise.rate,
        "noise_matrix": blend.noise.matrix,
        "search": _write_search(period.search),
        "held_out": period.held_out,
        "hashed": period.hashed,
        "independence": period.independence,
    }
    return Record(_PERIOD.name, fields)


def _read_period(f: dict[str, Any]) -> Period:
    if (f["basis"] is None) != (f["scales"] is None):
        raise ValueError("its _stream has only half of a rotation")
    used, padded, is_dense = len(f["columns"]), len(f["variety"]), f["filled"] is None
    width = len(f["scales"]) if is_dense and f["scales"] is not None and f["complete"] else padded
    spare = f["start_weights"][used:]  # Sparse rows have empty columns at the end.
    if len(f["variances"]) != width or (
        used != padded if is_dense else not len(spare) or spare.any()
    ):
        raise ValueError("the columns of its _stream do not agree with its whitener")
    rotation = None if f["basis"] is None else Rotation((f["basis"],), f["scales"], f["complete"])
    whitener = Whitener(
        column_map=f["column_map"],
        filled=f["filled"],
        rotation=rotation,
        variances=f["variances"],
        penalties=f["penalties"],
        standardised_squared_norm=f["squared_norm"],
        variety=f["variety"],
    )
    start, current, mean = (
        Models(f[f"{name}_weights"], f[f"{name}_bias"]) for name in ("start", "current", "mean")
    )
    noise = NoiseModel(len(f["present"]), f["noise_rate"], f["noise_matrix"])
    return Period(
        present=f["present"],
        coordinates=Coordinates(whitener, f["columns"]),
        ranges=Ranges(f["bounds"], f["strays"]),
        start=start,
        start_width=f["start_width"],
        online=Online(
            f["rates"], f["widths"], f["unit"], f["training_noise_matrix"], current, mean
        ),
        blend=Blend(f["slopes"], f["offsets"], noise),
        search=_read_search(f["search"]),
        held_out=f["held_out"],
        hashed=f["hashed"],
        independence=f["independence"],
    )
