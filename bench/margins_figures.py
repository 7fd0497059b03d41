"""Redraws the figures of docs/margins.md by running the examples on that page."""

import contextlib
import re
from pathlib import Path

import matplotlib

if __name__ == "__main__":
    matplotlib.use("agg")
    docs = Path(__file__).parents[1] / "docs"
    blocks = re.findall(r"```python\n(.*?)```", (docs / "margins.md").read_text("utf-8"), re.DOTALL)
    with contextlib.chdir(docs / "figures"):
        exec("\n".join(blocks), {})
