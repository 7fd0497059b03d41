"""Values as a tree of JSON nodes with the arrays set aside by name; see docs/format.md."""

import math
import sys
from typing import Any

import numpy as np
import scipy.sparse as sp

from halfspaces._input.features import as_matrix
from halfspaces._io.rules import Record
from halfspaces._typing import Array

Node = Any
ARRAY_KINDS = "biufUSMm"

_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


class Encoder:
    """Raises TypeError for whatever is neither a plain value nor a Record."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}

    def encode(self, value: Any, path: str) -> Node:
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind is bytes:
            return {"bytes": value.hex()}
        if kind in (list, tuple):
            return {kind.__name__: [self.encode(x, f"{path}.{i}") for i, x in enumerate(value)]}
        if kind is dict:
            pairs = [list(pair) for pair in value.items()]
            return {"dict": [self.encode(x, f"{path}.{i}")["list"] for i, x in enumerate(pairs)]}
        if kind in (np.ndarray, np.memmap) and value.dtype.kind in ARRAY_KINDS:
            self.arrays[path] = value
            return {"array": path}
        if kind is np.ndarray and value.ndim == 1 and value.dtype.kind in "OT":
            tag = "objects" if value.dtype.kind == "O" else "strings"
            return {tag: self.encode(value.tolist(), path)["list"]}
        if kind is np.ma.MaskedArray:
            return {"masked": self.encode([value.data, np.ma.getmaskarray(value)], path)["list"]}
        if kind is getattr(sys.modules.get("pandas"), "DataFrame", None):
            return {"frame": self.encode(value.to_dict("tight"), path)}
        if kind is sp.csr_array:
            parts = [value.data, value.indices, value.indptr, int(value.shape[1])]
            return {"csr": self.encode(parts, path)["list"]}
        if isinstance(value, np.generic) and value.dtype.kind in ARRAY_KINDS:
            self.arrays[path] = np.asarray(value)
            return {"scalar": path}
        if isinstance(value, np.dtype) and value in (np.float32, np.float64):
            return {"dtype": value.name}
        if kind in (np.random.RandomState, np.random.Generator):
            legacy = kind is np.random.RandomState
            state = value.get_state(legacy=False) if legacy else value.bit_generator.state
            if state["bit_generator"] in _BIT_GENERATORS:
                return {kind.__name__: self.encode(state, path)}
        if kind is Record:
            prefix = f"{path}." if path else ""
            fields = {key: self.encode(x, prefix + key) for key, x in value.fields.items()}
            return {"class": value.name, "fields": fields}
        raise TypeError(f"{path} is a {kind.__name__}, which the format cannot hold")


class Decoder:
    """Each array is handed out once, so that the result is no larger than its source."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.unused = dict(arrays)

    def decode(self, node: Node) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case {"float": "inf" | "-inf" | "nan" as text}:
                return float(text)
            case {"bytes": str(digits)}:
                return bytes.fromhex(digits)
            case {"list": list(items)}:
                return [self.decode(item) for item in items]
            case {"tuple": list(items)}:
                return tuple(self.decode(item) for item in items)
            case {"dict": list(pairs)}:
                return {self.decode(key): self.decode(value) for key, value in pairs}
            case {"array": str(name)}:
                return self._take(name)
            case {"scalar": str(name)}:
                return self._take(name).reshape(())[()]
            case {"objects": list(items)}:
                return np.fromiter(map(self.decode, items), object, len(items))
            case {"strings": list(items)}:
                return np.array([str(item) for item in items], "T")
            case {"masked": [{"array": values}, {"array": mask}]}:
                return np.ma.array(self._take(values), mask=self._take(mask))
            case {"frame": inner}:
                return _frame(self.decode(inner))
            case {"csr": [{"array": values}, {"array": indices}, {"array": indptr}, int(columns)]}:
                parts = self._take(values), self._take(indices), self._take(indptr)
                # as_matrix checks the indices, which SciPy would trust.
                return as_matrix(sp.csr_array(parts, shape=(len(parts[2]) - 1, columns)))
            case {"dtype": "float32" | "float64" as name}:
                return np.dtype(name)
            case {"RandomState": inner}:
                state = self.decode(inner)
                legacy = np.random.RandomState(_bit_generator(state))
                legacy.set_state(state)
                return legacy
            case {"Generator": inner}:
                return np.random.Generator(_bit_generator(self.decode(inner)))
            case {"class": str(name), "fields": dict(fields)}:
                return Record(name, {key: self.decode(value) for key, value in fields.items()})
        raise ValueError(f"it holds a value of unknown form, {str(node)[:60]}")

    def _take(self, name: str) -> Array:
        if name not in self.unused:
            raise ValueError(f"the array {name!r} is missing, or is used twice")
        return self.unused.pop(name)


def _frame(parts: dict[str, Any]) -> Any:
    try:
        import pandas as pd
    except ImportError:
        raise ValueError("one of its parameters is a pandas frame; install pandas") from None
    return pd.DataFrame.from_dict(parts, orient="tight")


def _bit_generator(state: dict[str, Any]) -> Any:
    name = state["bit_generator"]
    if name not in _BIT_GENERATORS:
        raise ValueError(f"it names the unknown random generator {name!r}")
    # NumPy would index its buffers with these positions unchecked.
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("the position of a random generator is out of range")
    generator = getattr(np.random, name)(0)
    generator.state = state
    return generator
