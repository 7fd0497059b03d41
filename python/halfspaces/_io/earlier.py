"""Turns the fields of earlier formats into those of the current one, before they are checked."""

from typing import Any

import numpy as np

from halfspaces._io import parts
from halfspaces._io.rules import Record
from halfspaces._stream.linear import Linear


def upgraded(fields: dict[str, Any], version: int) -> dict[str, Any]:
    if version < 3:
        # A SphereSGD took the steps of long rows four at a time, and stored an unfinished four. Its
        # weights already include those steps.
        fields = {name: value for name, value in fields.items() if not name.startswith("block_")}
    if version < 4 and "_stream" in fields:
        try:
            stream = _stream_of_format_3(fields, version)
            fields = fields | {"_stream": Record("Stream", _stream_of_format_4(stream))}
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"its _stream is damaged ({error})") from None
    return fields


def _stream_of_format_4(stream: dict[str, Any]) -> dict[str, Any]:
    """A stream of format 3 has dropped no rows. Its mean stands in for its last fitted model."""
    if period := stream["period"]:
        online = dict(period.fields["online"].fields)
        for part in ("", "_features", "_count", "_heads"):
            online[f"fitted{part}"] = online[f"mean{part}"]
        online |= {"lead": 0.0, "lead_variance": 0.0}
        period = Record(period.name, period.fields | {"online": Record("Online", online)})
    return stream | {"period": period, "dropped_rows": 0, "summary": None, "noise_name": ""}


def _stream_of_format_3(model: dict[str, Any], version: int) -> dict[str, Any]:
    """Its counts and rows carry over. Of its period only the model matters, which `coef_` holds.

    That model competes with a new fit to the sample when the next batch comes.
    """
    stream = dict(model["_stream"].fields)
    if version == 3:
        return stream
    if version == 1:
        stream |= {"kept": [], "waiting": [], "inherited": None}
        if sample := stream.pop("sample"):
            # The rows are a uniform sample in the order of their arrival, which gives their times.
            times = np.linspace(0, stream["counts"].sum() - 1, len(sample.fields["codes"])).round()
            stream["kept"] = [Record("Batch", sample.fields | {"times": times.astype(np.int64)})]
        if fit := stream["earlier"]:
            earlier = Linear.of(fit.fields["weights"][0], fit.fields["bias"][0])
            stream["earlier"] = parts.write(earlier)
    if stream["period"]:
        stream["inherited"] = parts.write(Linear.of(model["coef_"], model["intercept_"]))
    return stream | {"period": None}
