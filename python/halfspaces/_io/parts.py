"""A classifier's search and stream in the current format: their layouts, and converters.

The names here are the file's. When one of these classes changes, only its converters follow.
"""

from typing import Any

import numpy as np

from halfspaces import _core
from halfspaces._fit.search import WidthSearch
from halfspaces._io import rules
from halfspaces._io.rules import Layout, Record, array, natural, number, or_none, record, within
from halfspaces._stream.flattening import SLOPES, Flattening
from halfspaces._stream.linear import Linear
from halfspaces._stream.moments import Moments
from halfspaces._stream.noise_counts import NoiseCounts
from halfspaces._stream.reservoir import Batch
from halfspaces._stream.state import Period, Stream
from halfspaces._stream.summary import Learner, Summary

_ABOVE_ZERO = 5e-324  # The least positive float.
_COUNTS = within(array("int64", "classes"), 0, 2**53)


def _online(value: Any, where: str, sizes: rules.Sizes) -> None:
    """The core checks that the parts of its model agree with each other."""
    rules.of(Record)(value, where, sizes)
    fields = value.fields
    rules.setting("features", int, natural)(fields["n_columns"], f"{where}.n_columns", sizes)
    array("i", "classes")(fields["numbers"], f"{where}.numbers", sizes)
    for name, part in fields.items():
        if not isinstance(part, int | float):
            array("i u f", "entries", finite=False)(part, f"{where}.{name}", {})
        if np.isnan(part).any():
            raise ValueError(f"{where}.{name} holds NaN")
    _core.StreamModel(fields)


def _covariances(value: Any, where: str, sizes: rules.Sizes) -> None:
    """Or only the variances."""
    axes = ["features"] * (1 if np.ndim(value) == 1 else 2)
    array("float64", *axes)(value, where, sizes)


def _joint(value: Any, where: str, sizes: rules.Sizes) -> None:
    with_intercept = str(sizes["features"] + 1)
    array("float64", with_intercept, "classes", with_intercept, "models")(value, where, sizes)


SEARCH = Layout(
    "WidthSearch",
    {
        "sigma": array("f", "candidates", finite=False),
        "loss": array("U", "candidates"),
        "error": array("f", "candidates", finite=False),
        "share": array("f", "candidates"),
        "held_out": rules.of(bool, np.bool_),
    },
)
_BATCH = Layout(
    "Batch",
    {
        "X": rules.matrix("rows", "features"),
        "codes": rules.positions("rows", among="classes"),
        "weights": within(array("f", "rows"), _ABOVE_ZERO),
        "keys": within(array("f", "rows"), _ABOVE_ZERO, 1),
        "times": array("int64", "rows"),
    },
)
_LINEAR = Layout(
    "Linear",
    {
        "columns": rules.positions("columns", among="features"),
        "coef": array("float64", "1", "models", "columns"),
        "intercept": array("float64", "1", "models"),
    },
)
_PERIOD = Layout(
    "Period",
    {
        "online": _online,
        "counts": _COUNTS,
        "gap": natural,
        "bounds": array("float64", "2", "bounded columns", finite=False),
        "n_outside": array("int64", "bounded columns"),
    },
)
_MOMENTS = Layout(
    "Moments",
    {
        "units": within(array("float64", "features"), _ABOVE_ZERO),
        "weights": within(array("float64", "classes"), 0),
        "means": array("float64", "classes", "features"),
        "within": _covariances,
        "filled": within(array("float64", "features"), 0),
    },
)
_LEARNER = Layout(
    "Learner",
    {
        "coef": array("float64", "models", "features"),
        "intercept": array("float64", "models"),
        "heads": within(array("float64", "models"), 0),
        "stretch": within(number, 0),
    },
)
_NOISE = Layout(
    "NoiseCounts",
    {
        "rate": within(number, 0, 1),
        "matrix": or_none(within(array("float32", "classes", "classes"), 0)),
        "weights": within(array("float64", "classes"), 0),
    },
)
_FLATTENING = Layout(
    "Flattening", {"losses": array("float64", str(len(SLOPES))), "spread": within(number, 0)}
)
_SUMMARY = Layout(
    "Summary",
    {
        "moments": record(_MOMENTS),
        "plain": record(_LEARNER),
        "noisy": record(_LEARNER),
        "noise": record(_NOISE),
        "joint": or_none(_joint),
        "gain": number,
        "lead": number,
        "lead_variance": within(number, 0),
    },
    {"flattening": record(_FLATTENING)},
)
STREAM = Layout(
    "Stream",
    {
        "seed": natural,
        "counts": _COUNTS,
        "totals": within(array("float64", "classes"), 0),
        "kept": rules.each(record(_BATCH)),
        "waiting": rules.each(record(_BATCH)),
        "period": or_none(record(_PERIOD)),
        "inherited": or_none(record(_LINEAR)),
        "earlier": or_none(record(_LINEAR)),
        "earlier_rows": natural,
        "dropped_rows": natural,
        "summary": or_none(record(_SUMMARY)),
        "noise_name": rules.of(str),
    },
)
_LAYOUTS = {
    WidthSearch: SEARCH,
    Stream: STREAM,
    Period: _PERIOD,
    Batch: _BATCH,
    Linear: _LINEAR,
    Summary: _SUMMARY,
    Moments: _MOMENTS,
    Learner: _LEARNER,
    NoiseCounts: _NOISE,
    Flattening: _FLATTENING,
}
_CLASSES = {layout.name: cls for cls, layout in _LAYOUTS.items()}


def write(part: Any) -> Any:
    """A search or a stream as a record. Anything else is returned as it is."""
    if isinstance(part, _core.StreamModel):
        return Record("Online", part.state())
    if type(part) not in _LAYOUTS:
        return part
    layout = _LAYOUTS[type(part)]
    fields = {}
    for name in layout.rules:
        value = getattr(part, name)
        fields[name] = list(map(write, value)) if isinstance(value, tuple) else write(value)
    return Record(layout.name, fields)


def read(stored: Any) -> Any:
    """Undoes `write`."""
    if not isinstance(stored, Record):
        return stored
    if stored.name == "Online":
        return _core.StreamModel(stored.fields)
    fields = {
        name: tuple(map(read, value)) if isinstance(value, list) else read(value)
        for name, value in stored.fields.items()
    }
    part = _CLASSES[stored.name](**fields)
    if isinstance(part, Stream):
        _check_across_fields(part)
    return part


def _check_across_fields(stream: Stream) -> None:
    batches = (*stream.kept, *stream.waiting)
    n_classes = len(stream.counts)
    period = stream.period
    held = sum((np.bincount(b.codes.astype(int), minlength=n_classes) for b in batches), 0)
    is_lacking = (held == 0) & (stream.totals > 0) & (stream.summary is None)
    is_too_many = np.any(held > stream.counts) or stream.dropped_rows > stream.n_rows
    if is_too_many or is_lacking.any() or not all(batches):
        raise ValueError("the rows of its _stream do not agree with its counts")
    if period and not (stream.kept and len(period.n_outside) in (0, period.online.n_columns)):
        raise ValueError("the model of its _stream does not agree with its sample")
