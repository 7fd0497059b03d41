"""The versioned state of a model, which saved files, pickles and copies all carry."""

import functools
import inspect
from collections.abc import Container
from copy import deepcopy
from typing import Any, Self

from halfspaces._io import earlier, parts, schema
from halfspaces._io.manifest import Decoder, Encoder, Node
from halfspaces._io.rules import Record
from halfspaces._typing import Array


class Stored:
    """A model whose pickles hold no training rows, and whose copies hold everything."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce(self, checkpoint=False)

    def __copy__(self) -> Self:
        build, arguments, rest = reduce(self, checkpoint=True)
        twin: Self = build(*arguments)
        _set_state(twin, rest)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        build, arguments, rest = reduce(self, checkpoint=True)
        twin: Self = build(*deepcopy(arguments, memo))
        memo[id(self)] = twin
        _set_state(twin, deepcopy(rest, memo))
        return twin


def encode(model: object, *, checkpoint: bool) -> tuple[Node, dict[str, Array]]:
    """The state of a model of a registered class: a JSON tree, and the arrays that it names."""
    encoder = Encoder()
    fields = _fields_of(model, type(model), checkpoint)
    return encoder.encode(Record(type(model).__name__, fields), ""), encoder.arrays


def decode(node: Node, arrays: dict[str, Array], version: int) -> Any:
    """The model that `encode` described, with every field checked."""
    decoder = Decoder(arrays)
    record = decoder.decode(node)
    if not isinstance(record, Record):
        raise ValueError(f"it holds a value of unknown form, {str(node)[:60]}")
    cls = schema.model_class(record.name)
    fields = earlier.upgraded(record.fields, version)
    learnt = {key: value for key, value in fields.items() if key not in _parameters(cls)}
    if learnt or _is_learner(cls):  # An unfitted estimator has learnt nothing.
        schema.MODELS[record.name][1].check(learnt, record.name, {})
    if decoder.unused:
        raise ValueError(f"the array {next(iter(decoder.unused))!r} belongs to no field")
    model = cls.__new__(cls)
    _fill(model, cls, fields)
    return model


def attributes_outside_state(model: Any) -> list[str]:
    covered = _covered_attributes(model.__class__)
    return [name for name in vars(model) if name not in covered]


def check_version(version: object) -> None:
    if type(version) is not int or version < 1:
        raise ValueError(f"its format version is {version!r}, not a positive integer")
    if version > schema.VERSION:
        raise ValueError(
            f"it has format {version}, and this version of halfspaces reads formats up to "
            f"{schema.VERSION}; upgrade halfspaces"
        )


def reduce(model: object, *, checkpoint: bool) -> tuple[Any, ...]:
    """As the result of `__reduce__`.

    What the format does not cover, such as the attributes of a subclass, travels in pickle's
    usual way, through `__getstate__` and `__setstate__`.
    """
    base = next((cls for cls in type(model).__mro__ if schema.is_model(cls)), None)
    encoder = Encoder()
    nodes = {}
    rest = model.__getstate__()
    if base is None:
        return rebuild, (type(model), schema.VERSION, None, {}), rest
    covered = set(_covered_attributes(base))
    for name, value in _fields_of(model, base, checkpoint).items():
        try:
            nodes[name] = encoder.encode(value, name)
        except TypeError:
            covered.remove(name)
    node = {"class": base.__name__, "fields": nodes}
    return rebuild, (type(model), schema.VERSION, node, encoder.arrays), _without(rest, covered)


def rebuild(cls: Any, version: int, node: Node, arrays: dict[str, Array]) -> Any:
    """Undoes `reduce`. Pickles name this function; see `moved` before renaming it."""
    try:
        check_version(version)
    except ValueError as error:
        raise ValueError(f"cannot unpickle this {cls.__name__}: {error}") from None
    model = cls.__new__(cls)
    if node is not None:
        record = Decoder(arrays).decode(node)
        _fill(model, schema.model_class(record.name), earlier.upgraded(record.fields, version))
    return model


def _is_learner(cls: type) -> bool:
    return cls.__name__ == "SphereSGD"


@functools.cache
def _parameters(cls: type) -> tuple[str, ...]:
    """An estimator's parameters may hold any plain value, because `fit` checks them."""
    return () if _is_learner(cls) else tuple(inspect.signature(cls).parameters)


@functools.cache
def _covered_attributes(cls: Any) -> tuple[str, ...]:
    if _is_learner(cls):
        return ("_learner", "_bias_shape", *(f"_{name}" for name in schema.SPHERE_OPTIONS))
    return (*_parameters(cls), *schema.MODELS[cls.__name__][1].rules)


def _fields_of(model: Any, cls: type, checkpoint: bool) -> dict[str, Any]:
    if not _is_learner(cls):
        own = vars(model)
        if "_stream" in own and not checkpoint:
            own = own | {"_stream": model._stream_without_rows()}
        return {name: parts.write(own[name]) for name in _covered_attributes(cls) if name in own}
    fields = {name: getattr(model, f"_{name}") for name in schema.SPHERE_OPTIONS}
    fields |= model._learner.state(with_rows=checkpoint)
    # The native state is flat. Each of the widths has one score, or one for each class.
    widths = len(model._sigma)
    scores = model._n_classes or 1
    features = model._n_features
    for names, shape in (
        (("direction", "lag", "total", "pending"), (-1, scores, features)),
        (("bias", "bias_sum", "bias_total", "pending_bias"), (widths, scores)),
        (("kept_weights",), (-1, widths, scores, features)),
        (("kept_bias",), (-1, widths, scores)),
        (("waiting_rows",), (-1, features)),
        (("epoch_factors",), (-1, 2, widths, scores)),
    ):
        fields |= {name: fields[name].reshape(shape) for name in names}
    absent = [name for name in schema.SPHERE_EXTRAS if not fields[name].size]
    return {name: value for name, value in fields.items() if name not in absent}


def _fill(model: Any, cls: Any, fields: dict[str, Any]) -> None:
    """Runs the constructor of the registered class, so that newer arguments get their defaults."""
    if _is_learner(cls):
        options = {name: fields[name] for name in schema.SPHERE_OPTIONS}
        cls.__init__(model, **options, fit_intercept=options["bias_step"] is not None)
        model._learner.restore(fields)
    else:
        cls.__init__(model)
        vars(model).update({name: parts.read(value) for name, value in fields.items()})


def _set_state(model: Any, state: Any) -> None:
    """As pickle does."""
    if state is not None and hasattr(model, "__setstate__"):
        model.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    vars(model).update(attributes or {})
    for name, value in slots.items():
        setattr(model, name, value)


def _without(state: Any, names: Container[str]) -> Any:
    match state:
        case dict():
            return {name: value for name, value in state.items() if name not in names}
        case (dict() as attributes, dict() as slots):
            return _without(attributes, names), slots
    return state
