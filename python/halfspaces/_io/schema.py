"""The classes that a saved model may name, and the type and shape of each field they hold.

These tables are the saved format, which docs/format.md describes. Old files must keep loading, so
a field can only be added, as an optional one; any other change needs a new format version.
"""

from collections.abc import Sized
from importlib import import_module
from typing import Any

import numpy as np

from halfspaces._io.rules import (
    Layout,
    Rule,
    Sizes,
    array,
    matrix,
    natural,
    number,
    of,
    or_none,
    positions,
    record,
    setting,
)

VERSION = 1


def _model_count(classes: Sized) -> int:
    return 1 if len(classes) == 2 else len(classes)


def _classes(value: Any, where: str, sizes: Sizes) -> None:
    array("", "classes")(value, where, sizes)
    if len(value) < 2 or not (value[:-1] < value[1:]).all():
        raise ValueError(f"{where} must hold two or more labels, sorted and distinct")


def _support_values(value: Any, where: str, sizes: Sizes) -> None:
    axes = ("entries",) if "entries" in sizes else ("support vectors", "features")
    array("b i u f", *axes)(value, where, sizes)


_WEIGHTS = array("float64", "lanes", "heads", "features")
_PER_HEAD = array("float64", "lanes", "heads")
_PER_LANE = array("float64", "lanes")

# The engine checks the values; these rules tie every size to an array that the file really holds.
SPHERE_OPTIONS: dict[str, Rule] = {
    "n_features": setting("features", int, natural),
    "sigma": _PER_LANE,
    "step": _PER_LANE,
    "bias_step": or_none(_PER_LANE),
    "loss": of(str),
    "batch_size": natural,
    "keep_every": or_none(natural),
    "n_classes": setting("heads", lambda count: count or 1, or_none(natural)),
    "dtype": of(np.dtype),
}
SPHERE_STATE: dict[str, Rule] = {
    "n_seen": natural,
    "direction": _WEIGHTS,
    "lag": _WEIGHTS,
    "total": _WEIGHTS,
    "scale": _PER_LANE,
    "scale_sum": _PER_LANE,
    "bias": _PER_HEAD,
    "bias_sum": _PER_HEAD,
    "bias_total": _PER_HEAD,
    "pending": array("float64", "pending lanes", "heads", "features", finite=False),
    "pending_bias": array("float64", "lanes", "heads", finite=False),
    "kept_weights": array("float64", "kept iterates", "lanes", "heads", "features"),
    "kept_bias": array("float64", "kept iterates", "lanes", "heads"),
}
# Present only where a learner of long dense rows stopped within a block.
SPHERE_BLOCK: dict[str, Rule] = {
    "block_start": _WEIGHTS,
    "block_rows": array("float64", "block rows", "features"),
    "block_along": array("float64", "block rows", "lanes", finite=False),
}

_LINEAR: dict[str, Rule] = {
    "classes_": setting("models", _model_count, _classes),
    "n_features_in_": setting("features", int, natural),
    "coef_": array("float32 float64", "models", "features"),
    "intercept_": array("float32 float64", "models"),
}
_NAMED: dict[str, Rule] = {"feature_names_in_": array("O", "features")}

_SEPARATOR: dict[str, Rule] = {**_LINEAR, "n_iter_": natural, "margin_": of(float)}
_SVM: dict[str, Rule] = {
    **_SEPARATOR,
    "objective_": number,
    "duality_gap_": number,
    "slacks_": array("float64", "rows"),
    "support_": positions("support vectors", among="rows"),
    "dual_coef_": array("float64", "models", "support vectors"),
    "_support_places": or_none(array("i", "2", "entries")),
    "_support_values": _support_values,
}

_SEARCH = Layout(
    "halfspaces._fit.search",
    "WidthSearch",
    {
        "sigma": array("f", "candidates", finite=False),
        "loss": array("U", "candidates"),
        "error": array("f", "candidates", finite=False),
        "share": array("f", "candidates"),
        "held_out": of(bool, np.bool_),
    },
)
_MODELS = Layout(
    "halfspaces._legacy.protocol",
    "Models",
    {"weights": array("f", "members", "heads", "features"), "bias": array("f", "members", "heads")},
)
_FRAME = Layout(
    "halfspaces._legacy.frame",
    "Frame",
    {
        "column_map": array("float64", "3", "features", finite=False),
        "head": positions("head columns", among="features"),
        "basis": array("f", "head columns", "directions"),
        "gains": array("f", "directions"),
        "energy": number,
    },
)
_RESERVOIR = Layout(
    "halfspaces._legacy.reservoir",
    "Reservoir",
    {
        "X": matrix("rows", "features"),
        "codes": positions("rows", among="classes"),
        "weights": array("f", "rows"),
        "keys": array("f", "rows"),
    },
)
_PERIOD = Layout(
    "halfspaces._legacy.stream",
    "Period",
    {
        "counts": array("i", "classes"),
        "present": setting("heads", _model_count, positions("present classes", among="classes")),
        "frame": record(_FRAME),
        "start": record(_MODELS, members="1"),
        "step": setting("candidates", lambda step: len(step) + 1, array("f", "lanes")),
        "unit": number,
        "current": record(_MODELS, members="lanes"),
        "mean": record(_MODELS, members="lanes"),
        "n_rows": natural,
        "search": record(_SEARCH),
        "judged_at": natural,
        "sharpness": number,
        "slope": number,
    },
)
_STREAM = Layout(
    "halfspaces._legacy.stream",
    "Stream",
    {
        "seed": natural,
        "counts": array("i", "classes"),
        "totals": array("f", "classes"),
        "sample": or_none(record(_RESERVOIR)),
        "period": or_none(record(_PERIOD)),
        "earlier": or_none(record(_MODELS, members="1", heads="models")),
        "earlier_rows": natural,
    },
)
_CLASSIFIER: dict[str, Rule] = {**_LINEAR, "n_samples_seen_": natural}
# A stream has no width until it has seen two classes.
_CLASSIFIER_EXTRAS: dict[str, Rule] = {
    **_NAMED,
    "sigma_": number,
    "search_": record(_SEARCH),
    "_noise_rate": number,
    "_noise_matrix": or_none(array("float32", "classes", "classes")),
    "_stream": record(_STREAM),
}

# What `hs.save` takes.
MODELS = (
    Layout("halfspaces._sgd", "SphereSGD", SPHERE_OPTIONS | SPHERE_STATE, SPHERE_BLOCK),
    Layout("halfspaces._classifier", "HalfspaceClassifier", _CLASSIFIER, _CLASSIFIER_EXTRAS),
    Layout(
        "halfspaces.dask._classifier", "DaskHalfspaceClassifier", _CLASSIFIER, _CLASSIFIER_EXTRAS
    ),
    Layout("halfspaces.svm._estimators", "SeparatorLP", _SEPARATOR, _NAMED),
    Layout("halfspaces.svm._estimators", "HardMarginSVM", _SVM, _NAMED),
    Layout("halfspaces.svm._estimators", "SoftMarginSVM", {**_SVM, "C_": number}, _NAMED),
)
_RECORDS = (_SEARCH, _MODELS, _FRAME, _RESERVOIR, _PERIOD, _STREAM)
LAYOUTS = {layout.name: layout for layout in (*MODELS, *_RECORDS)}


def is_registered(cls: type) -> bool:
    return any(layout.describes(cls) for layout in LAYOUTS.values())


def is_model(cls: type) -> bool:
    return any(layout.describes(cls) for layout in MODELS)


def registered_class(name: str) -> Any:
    if name not in LAYOUTS:
        raise ValueError(f"it names the class {name!r}, which this version does not have")
    return getattr(import_module(LAYOUTS[name].module), name)
