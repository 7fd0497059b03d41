"""Checks that examples/cpp/serve, whose path is the argument, predicts as Python does."""

import contextlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import halfspaces as hs

program = Path(sys.argv[1]).resolve()
recipes = (Path(__file__).resolve().parents[2] / "docs/recipes.md").read_text("utf-8")
recipe = re.findall(r"(?s)```python\n(.*?)```", recipes)[-1]
X = np.random.default_rng(0).normal(size=(500, 6))
names = {"np": np, "hs": hs, "X": X}
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    exec(recipe, names)
    rows = " ".join(map(repr, X.ravel().tolist()))
    output = subprocess.check_output([program, "model.txt"], input=rows, text=True)
served = np.loadtxt(output.splitlines())
np.testing.assert_allclose(served, names["clf"].predict_proba(X), atol=1e-5)
print(f"serve: {len(served)} rows are predicted as in Python")
