"""Reads a stream of format 1, which the first release wrote.

Its counts and sample carry over. Of its period only the model matters, which `coef_` holds: that
competes with a new fit to the sample when the next batch comes.
"""

from typing import Any

import numpy as np

from halfspaces._fit.stream import Stream
from halfspaces._fit.streams.coordinates import Linear
from halfspaces._fit.streams.reservoir import Batch
from halfspaces._io import format_2
from halfspaces._io.rules import Layout, Record, array, natural, of, or_none, record

_MODELS = Layout(
    "Models", {"weights": array("f", "1", "models", "features"), "bias": array("f", "1", "models")}
)
STREAM = Layout(
    "Stream",
    {
        **format_2.TALLIES,
        "sample": or_none(record(Layout("Reservoir", format_2.ROWS))),
        "period": or_none(of(Record)),
        "earlier": or_none(record(_MODELS)),
        "earlier_rows": natural,
    },
)


def read(fields: dict[str, Any]) -> dict[str, Any]:
    attributes = format_2.read({name: x for name, x in fields.items() if name != "_stream"})
    if "_stream" not in fields:
        return attributes
    old = fields["_stream"].fields
    sample, earlier, n_rows = old["sample"], old["earlier"], int(old["counts"].sum())
    stream = Stream(
        seed=old["seed"],
        counts=old["counts"],
        totals=old["totals"],
        kept=() if sample is None else (_batch(sample.fields, n_rows),),
        inherited=old["period"] and Linear.of(fields["coef_"], fields["intercept_"]),
        earlier=earlier and Linear.of(earlier.fields["weights"][0], earlier.fields["bias"][0]),
        earlier_rows=old["earlier_rows"],
    )
    return attributes | {"_stream": format_2.consistent(stream)}


def _batch(rows: dict[str, Any], n_rows: int) -> Batch:
    """The rows are a uniform sample in the order of their arrival, which gives their times."""
    times = np.linspace(0, n_rows - 1, len(rows["codes"])).round().astype(np.int64)
    return Batch(rows["X"], rows["codes"], rows["weights"], rows["keys"], times)
