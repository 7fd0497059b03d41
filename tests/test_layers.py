"""Imports point one way."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import halfspaces

ROOT = Path(halfspaces.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}
LEAVES = {"bounds", "dask", "plot", "svm"}


def imports_of(module):
    """The package's modules that it names, also inside functions."""
    names = set()
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    own = {name.removeprefix("halfspaces.") for name in names if name.startswith("halfspaces.")}
    return own & set(FILES) - {module}


def top(module):
    return module.partition(".")[0]


def test_no_modules_import_each_other_in_a_circle():
    order = list(TopologicalSorter({name: imports_of(name) for name in FILES}).static_order())
    assert order.index("_fit.arrays") < order.index("_review.find")


@pytest.mark.parametrize(
    ("layer", "below"),
    [
        ("_input", {"_typing", "_warn"}),
        ("_fit", {"_input", "_progress", "_typing", "_warn"}),
        ("_truth", {"_fit", "_input", "_typing", "_warn"}),
        ("_review", {"_fit", "_input", "_io", "_truth", "_typing", "_warn"}),
        ("_stream", {"_fit", "_input", "_typing", "_warn"}),
        ("_io", {"_fit", "_input", "_stream", "_typing", "_warn"}),
    ],
)
def test_a_layer_imports_only_those_below_it(layer, below):
    used = {top(other) for name in FILES if top(name) == layer for other in imports_of(name)}
    assert used - {layer} == below


def test_the_main_path_imports_no_leaf():
    main = [name for name in FILES if top(name) not in {*LEAVES, "__init__"}]
    assert not LEAVES & {top(other) for name in main for other in imports_of(name)}


def test_the_papers_loop_needs_no_scikit_learn():
    script = """
import sys
import halfspaces as hs
problem = hs.Problem(hs.marginals.Gaussian(5), hs.noise.RandomFlips(0.1), seed=0)
X, y = problem.sample(500)
problem.error(hs.SphereSGD(5).run(problem, 100).update(X, y).weights[0])
hs.search_sigma(problem, 0.1)
hs.search_sigma((X, y), 0.1)
assert "sklearn" not in sys.modules
assert set(hs.__all__) <= set(dir(hs))
assert hs.HalfspaceClassifier().fit(X, y).score(X, y) > 0.8
"""
    subprocess.run([sys.executable, "-c", script], check=True)


SOURCE = Path(__file__).parents[1] / "csrc"
# The folders of the core, from the lowest up. A file includes only from its own and those before.
FOLDERS = [
    *("include/halfspaces", "kernels", "core", "sgd", "sampling", "passes", "math", "svm"),
    *("fit/data", "fit/whiten", "fit/source", "fit/train", "fit/blend", "fit"),
    *("selftest", "bindings"),
]


def includes():
    """For each C++ file, the project's headers that it includes."""
    found = {}
    for path in SOURCE.rglob("*.[ch]pp"):
        names = re.findall(r'^#include "(\w+/.+)"', path.read_text("utf-8"), re.MULTILINE)
        names = [f"include/{name}" if name.startswith("halfspaces/") else name for name in names]
        found[path.relative_to(SOURCE).as_posix()] = names
    return found


def test_a_cpp_file_includes_only_from_below():
    def height(name):
        return FOLDERS.index(name.rpartition("/")[0])

    pairs = [(file, header) for file, headers in includes().items() for header in headers]
    assert len(pairs) > 100
    assert [(file, header) for file, header in pairs if height(header) > height(file)] == []


def test_no_cpp_modules_include_each_other_in_a_circle():
    """A module is a header with the source file of the same name.

    A kernel's source file only gathers the headers that implement its table.
    """
    uses = {}
    for file, headers in includes().items():
        if file.startswith("kernels/") and file.endswith(".cpp"):
            continue
        uses.setdefault(file[:-4], set()).update({name[:-4] for name in headers} - {file[:-4]})
    order = list(TopologicalSorter(uses).static_order())
    assert order.index("fit/source/rows") < order.index("fit/train/trainer")
