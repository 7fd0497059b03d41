"""The classes that a saved model may name, and the type and shape of each field they hold.

This table is the saved format, which docs/format.md describes. Old files must keep loading, so
fields are only ever added, as optional ones; any other change needs a new format version.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np

VERSION = 1

# The length of each named axis. The first field to use a name sets it, and the rest must agree.
Sizes = dict[str, int]
Rule = Callable[[Any, str, Sizes], None]

_REAL = "?" + np.typecodes["AllInteger"] + np.typecodes["Float"]


def _agree(axis: str, length: int, where: str, sizes: Sizes) -> None:
    if sizes.setdefault(axis, length) != length:
        raise ValueError(f"{where} has {length} {axis}, where other fields have {sizes[axis]}")


def _of(*types: type) -> Rule:
    def rule(value: Any, where: str, sizes: Sizes) -> None:
        if not isinstance(value, types):
            wanted = " or ".join(kind.__name__ for kind in types)
            raise ValueError(f"{where} must be {wanted}; got {type(value).__name__}")

    return rule


def _count(axis: str) -> Rule:
    def rule(value: Any, where: str, sizes: Sizes) -> None:
        if type(value) is bool or not isinstance(value, int | np.integer) or value < 1:
            raise ValueError(f"{where} must be a positive integer")
        _agree(axis, int(value), where, sizes)

    return rule


def _int64(value: Any, where: str, sizes: Sizes) -> None:
    if type(value) is not int or not 0 <= value < 2**63:
        raise ValueError(f"{where} must be an integer in [0, 2**63)")


def _array(dtypes: str, *axes: str, finite: bool = True) -> Rule:
    """`dtypes` holds NumPy's type characters; empty allows any."""

    def rule(value: Any, where: str, sizes: Sizes) -> None:
        _of(np.ndarray)(value, where, sizes)
        if dtypes and value.dtype.char not in dtypes:
            raise ValueError(f"{where} must not have dtype {value.dtype}")
        if value.ndim != len(axes):
            raise ValueError(f"{where} has shape {value.shape}; expected ({', '.join(axes)})")
        for axis, length in zip(axes, value.shape, strict=True):
            _agree(axis, length, where, sizes)
        if finite and value.dtype.kind == "f" and not np.isfinite(value).all():
            raise ValueError(f"{where} holds NaN or infinity")

    return rule


def _or_none(inner: Rule) -> Rule:
    return lambda value, where, sizes: None if value is None else inner(value, where, sizes)


def _support_values(value: Any, where: str, sizes: Sizes) -> None:
    axes = ("entries",) if "entries" in sizes else ("support vectors", "features")
    _array(_REAL, *axes)(value, where, sizes)


def _classes(value: Any, where: str, sizes: Sizes) -> None:
    _array("", "classes")(value, where, sizes)
    if len(value) < 2 or not (value[:-1] < value[1:]).all():
        raise ValueError(f"{where} must hold two or more labels, sorted and distinct")
    _agree("models", 1 if len(value) == 2 else len(value), where, sizes)


@dataclass(frozen=True)
class Layout:
    module: str
    required: Mapping[str, Rule]
    optional: Mapping[str, Rule] = field(default_factory=dict)

    @property
    def rules(self) -> dict[str, Rule]:
        return {**self.required, **self.optional}

    def check(self, fields: Mapping[str, Any], where: str, sizes: Sizes) -> None:
        if unknown := [name for name in fields if name not in self.rules]:
            raise ValueError(f"{where} has the unknown field {unknown[0]!r}")
        if missing := [name for name in self.required if name not in fields]:
            raise ValueError(f"{where} lacks {', '.join(missing)}")
        for name, rule in self.rules.items():
            if name in fields:
                rule(fields[name], f"{where}.{name}", sizes)


_WEIGHTS = _array("d", "lanes", "heads", "features")
_PER_HEAD = _array("d", "lanes", "heads")
_PER_LANE = _array("d", "lanes")

# The engine checks the values; these rules tie every size to an array that the file really holds.
SPHERE_OPTIONS: dict[str, Rule] = {
    "n_features": _count("features"),
    "sigma": _PER_LANE,
    "step": _PER_LANE,
    "bias_step": _or_none(_PER_LANE),
    "loss": _of(str),
    "batch_size": _int64,
    "keep_every": _or_none(_int64),
    "n_classes": lambda value, *place: _count("heads")(1 if value is None else value, *place),
    "dtype": _of(np.dtype),
}
SPHERE_STATE: dict[str, Rule] = {
    "n_seen": _int64,
    "direction": _WEIGHTS,
    "lag": _WEIGHTS,
    "total": _WEIGHTS,
    "scale": _PER_LANE,
    "scale_sum": _PER_LANE,
    "bias": _PER_HEAD,
    "bias_sum": _PER_HEAD,
    "bias_total": _PER_HEAD,
    "pending": _array("d", "pending lanes", "heads", "features", finite=False),
    "pending_bias": _array("d", "lanes", "heads", finite=False),
    "kept_weights": _array("d", "kept iterates", "lanes", "heads", "features"),
    "kept_bias": _array("d", "kept iterates", "lanes", "heads"),
}

_LINEAR: dict[str, Rule] = {
    "classes_": _classes,
    "n_features_in_": _count("features"),
    "coef_": _array("fd", "models", "features"),
    "intercept_": _array("fd", "models"),
}
_NAMED: dict[str, Rule] = {"feature_names_in_": _array("O", "features")}
_SEPARATOR: dict[str, Rule] = {**_LINEAR, "n_iter_": _int64, "margin_": _of(float)}
_SVM: dict[str, Rule] = {
    **_SEPARATOR,
    "objective_": _of(float),
    "duality_gap_": _of(float),
    "support_": _array("lq", "support vectors"),
    "dual_coef_": _array("d", "models", "support vectors"),
    "slacks_": _array("d", "rows"),
    "_support_places": _or_none(_array("lq", "coordinates", "entries")),
    "_support_values": _support_values,
}

LAYOUTS: dict[str, Layout] = {
    "SphereSGD": Layout("halfspaces._sgd", SPHERE_OPTIONS | SPHERE_STATE),
    "HalfspaceClassifier": Layout("halfspaces._classifier", _LINEAR, _NAMED),
    "SeparatorLP": Layout("halfspaces.svm._estimators", _SEPARATOR, _NAMED),
    "HardMarginSVM": Layout("halfspaces.svm._estimators", _SVM, _NAMED),
    "SoftMarginSVM": Layout("halfspaces.svm._estimators", {**_SVM, "C_": _of(float)}, _NAMED),
}


def registered_name(cls: type) -> str | None:
    """The name under which exactly this class is saved."""
    layout = LAYOUTS.get(cls.__qualname__)
    return cls.__qualname__ if layout and layout.module == cls.__module__ else None


def registered_class(name: str) -> Any:
    if name not in LAYOUTS:
        raise ValueError(f"it names the class {name!r}, which this version does not have")
    return getattr(import_module(LAYOUTS[name].module), name)
