"""The classes that a saved model may name, and the type and shape of each field they hold.

These tables are the saved format, which docs/format.md describes. Old files must keep loading, so
a field can only be added, as an optional one; any other change needs a new format version.
"""

from importlib import import_module
from typing import Any

import numpy as np

from halfspaces._io import parts
from halfspaces._io.rules import (
    Layout,
    Rule,
    Sizes,
    array,
    natural,
    number,
    of,
    or_none,
    positions,
    record,
    setting,
    within,
)

VERSION = 4


def _classes(value: Any, where: str, sizes: Sizes) -> None:
    array("", "classes")(value, where, sizes)
    if len(value) < 2 or not (value[:-1] < value[1:]).all():
        raise ValueError(f"{where} must hold two or more labels, sorted and distinct")


def _support_values(value: Any, where: str, sizes: Sizes) -> None:
    axes = ("entries",) if "entries" in sizes else ("support vectors", "features")
    array("b i u f", *axes)(value, where, sizes)


_WEIGHTS = array("float64", "widths", "scores", "features")
_PER_SCORE = array("float64", "widths", "scores")
_PER_WIDTH = array("float64", "widths")

# The engine checks the values; these rules tie every size to an array that the file really holds.
SPHERE_OPTIONS: dict[str, Rule] = {
    "n_features": setting("features", int, natural),
    "sigma": _PER_WIDTH,
    "step": _PER_WIDTH,
    "bias_step": or_none(_PER_WIDTH),
    "loss": of(str),
    "batch_size": natural,
    "keep_every": or_none(natural),
    "n_classes": setting("scores", lambda count: count or 1, or_none(natural)),
    "dtype": of(np.dtype),
}
SPHERE_STATE: dict[str, Rule] = {
    "n_seen": natural,
    "direction": _WEIGHTS,
    "lag": _WEIGHTS,
    "total": _WEIGHTS,
    "scale": _PER_WIDTH,
    "scale_sum": _PER_WIDTH,
    "bias": _PER_SCORE,
    "bias_sum": _PER_SCORE,
    "bias_total": _PER_SCORE,
    "pending": array("float64", "pending widths", "scores", "features", finite=False),
    "pending_bias": array("float64", "widths", "scores", finite=False),
    "kept_weights": array("float64", "kept iterates", "widths", "scores", "features"),
    "kept_bias": array("float64", "kept iterates", "widths", "scores"),
}
# Only a checkpoint has these.
SPHERE_EXTRAS: dict[str, Rule] = {
    "waiting_rows": array("float64", "waiting rows", "features"),
    "waiting_labels": array("float64", "waiting rows"),
    "waiting_weights": array("float64", "waiting rows"),
    "epochs": array("float64", "features"),
    "epoch_factors": array("float64", "epochs", "2", "widths", "scores"),
}

_LINEAR: dict[str, Rule] = {
    "classes_": setting(
        "models", lambda classes: 1 if len(classes) == 2 else len(classes), _classes
    ),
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

_CLASSIFIER: dict[str, Rule] = {**_LINEAR, "n_samples_seen_": natural}
# A stream has no width until it has seen two classes.
_CLASSIFIER_EXTRAS: dict[str, Rule] = {
    **_NAMED,
    "sigma_": number,
    "search_": record(parts.SEARCH),
    "_noise_rate": within(number, 0, 1),
    "_noise_matrix": or_none(array("float32", "classes", "classes")),
    "_stream": record(parts.STREAM),
}

# What `hs.save` takes: each class's module and layout.
MODELS = {
    layout.name: (f"halfspaces.{module}", layout)
    for module, layout in [
        ("_sgd", Layout("SphereSGD", SPHERE_OPTIONS | SPHERE_STATE, SPHERE_EXTRAS)),
        ("_classifier", Layout("HalfspaceClassifier", _CLASSIFIER, _CLASSIFIER_EXTRAS)),
        ("dask._classifier", Layout("DaskHalfspaceClassifier", _CLASSIFIER, _CLASSIFIER_EXTRAS)),
        ("svm._estimators", Layout("SeparatorLP", _SEPARATOR, _NAMED)),
        ("svm._estimators", Layout("HardMarginSVM", _SVM, _NAMED)),
        ("svm._estimators", Layout("SoftMarginSVM", {**_SVM, "C_": number}, _NAMED)),
    ]
}


def is_model(cls: type) -> bool:
    return cls.__qualname__ in MODELS and MODELS[cls.__qualname__][0] == cls.__module__


def model_class(name: str) -> Any:
    if name not in MODELS:
        raise ValueError(f"it names the class {name!r}, which is not a model of this version")
    return getattr(import_module(MODELS[name][0]), name)
