"""Checks of one saved field: its type, its range, and that its axes agree with other fields'."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

# The length of each named axis. The first field to use a name sets it, and the rest must agree.
# A name such as "3" is its own length.
Sizes = dict[str, int]
# Takes the value, its name for messages and the sizes so far, and raises ValueError.
Rule = Callable[[Any, str, Sizes], None]


@dataclasses.dataclass(frozen=True)
class Record:
    """A part of a model as it is stored, which no class of the package has to mirror."""

    name: str
    fields: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Layout:
    """The fields of the model or record `name`."""

    name: str
    required: Mapping[str, Rule]
    optional: Mapping[str, Rule] = dataclasses.field(default_factory=dict)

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


def _agree(axis: str, length: int, where: str, sizes: Sizes) -> None:
    if axis.isdigit() and length != int(axis):
        raise ValueError(f"{where} has an axis of length {length}; expected {axis}")
    if sizes.setdefault(axis, length) != length:
        raise ValueError(f"{where} has {length} {axis}, where other fields have {sizes[axis]}")


def of(*types: type) -> Rule:
    def rule(value: Any, where: str, sizes: Sizes) -> None:
        if not isinstance(value, types):
            wanted = " or ".join(kind.__name__ for kind in types)
            raise ValueError(f"{where} must be {wanted}; got {type(value).__name__}")

    return rule


def or_none(inner: Rule) -> Rule:
    return lambda value, where, sizes: None if value is None else inner(value, where, sizes)


def each(inner: Rule) -> Rule:
    def rule(value: Any, where: str, sizes: Sizes) -> None:
        of(list)(value, where, sizes)
        for place, item in enumerate(value):
            inner(item, f"{where}.{place}", sizes)

    return rule


def within(inner: Rule, low: float, high: float = math.inf) -> Rule:
    """Numbers in [low, high]."""

    def rule(value: Any, where: str, sizes: Sizes) -> None:
        inner(value, where, sizes)
        if not np.all((low <= value) & (value <= high)):
            raise ValueError(f"{where} must lie in [{low:g}, {high:g}]")

    return rule


def natural(value: Any, where: str, sizes: Sizes) -> None:
    if type(value) is bool or not isinstance(value, int | np.integer) or not 0 <= value < 2**63:
        raise ValueError(f"{where} must be an integer in [0, 2**63)")


def number(value: Any, where: str, sizes: Sizes) -> None:
    if not isinstance(value, int | float | np.floating) or not math.isfinite(value):
        raise ValueError(f"{where} must be a finite number")


def setting(axis: str, length: Callable[[Any], int], inner: Rule) -> Rule:
    """A field whose value, through `length`, gives the length of an axis."""

    def rule(value: Any, where: str, sizes: Sizes) -> None:
        inner(value, where, sizes)
        _agree(axis, int(length(value)), where, sizes)

    return rule


def array(kinds: str, *axes: str, finite: bool = True) -> Rule:
    """`kinds` lists the allowed dtypes by kind or name, as in "i u float64"; empty allows any."""

    def rule(value: Any, where: str, sizes: Sizes) -> None:
        of(np.ndarray)(value, where, sizes)
        if kinds and not {value.dtype.kind, value.dtype.name} & set(kinds.split()):
            raise ValueError(f"{where} must not have dtype {value.dtype}")
        _check_shape(value.shape, axes, where, sizes)
        if finite and value.dtype.kind == "f" and not np.isfinite(value).all():
            raise ValueError(f"{where} holds NaN or infinity")

    return rule


def positions(axis: str, *, among: str) -> Rule:
    """Integers that index the axis `among`."""

    def rule(value: Any, where: str, sizes: Sizes) -> None:
        array("i u", axis)(value, where, sizes)
        if value.size and not 0 <= int(value.min()) <= int(value.max()) < sizes[among]:
            raise ValueError(f"{where} must lie in [0, {sizes[among]})")

    return rule


def matrix(*axes: str) -> Rule:
    """Dense or CSR rows."""

    def rule(value: Any, where: str, sizes: Sizes) -> None:
        if isinstance(value, sp.csr_array):
            _check_shape(value.shape, axes, where, sizes)
        else:
            array("float32 float64", *axes)(value, where, sizes)

    return rule


def record(layout: Layout) -> Rule:
    """A part of a model. It must agree with the axes named before it; new ones stay its own."""

    def rule(value: Any, where: str, sizes: Sizes) -> None:
        found = value.name if isinstance(value, Record) else type(value).__name__
        if not isinstance(value, Record) or found != layout.name:
            raise ValueError(f"{where} must be a {layout.name}; got {found}")
        layout.check(value.fields, where, dict(sizes))

    return rule


def _check_shape(shape: tuple[int, ...], axes: tuple[str, ...], where: str, sizes: Sizes) -> None:
    if len(shape) != len(axes):
        raise ValueError(f"{where} has shape {shape}; expected ({', '.join(axes)})")
    for axis, length in zip(axes, shape, strict=True):
        _agree(axis, length, where, sizes)
