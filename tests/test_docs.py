"""Runs the Python blocks of the manual: one namespace per page, in an empty directory."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^( *)```python\b[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def program_of(text):
    """The page with all else blanked, so that a traceback gives the page's line numbers."""
    program = ""
    for block in BLOCK.finditer(text):
        program += "\n" * (text.count("\n", 0, block.start(2)) - program.count("\n"))
        program += re.sub(f"(?m)^{block[1]}", "", block[2])
    return program


def name_of(page):
    return str(page.relative_to(ROOT))


def test_blocks_keep_their_line_numbers():
    text = "a\n```python\nx = 1\n```\n```sh\nls\n```\n- b\n  ```python\n  y = 2\n  ```\n"
    assert program_of(text) == "\n\nx = 1\n" + "\n" * 6 + "y = 2\n"


@pytest.mark.parametrize(
    "page", [p for p in PAGES if program_of(p.read_text("utf-8"))], ids=name_of
)
def test_python_blocks_run(page, tmp_path):
    # Code given on the command line has no file, so processes that it spawns do not run it again.
    run = "import sys; exec(compile(sys.stdin.buffer.read(), sys.argv.pop(), 'exec'))"
    outcome = subprocess.run(
        [sys.executable, "-c", run, str(page)],
        input=program_of(page.read_text("utf-8")),
        cwd=tmp_path,
        env={**os.environ, "MPLBACKEND": "Agg"},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert outcome.returncode == 0, outcome.stderr[-4000:]


def links_of(page):
    """Pairs of a file and an anchor, which may be empty."""
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
    links = re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)", prose)
    return [(page.parent / (file or page.name), anchor) for file, anchor in links]


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    links = links_of(page)
    assert [file for file, _ in links if not file.exists()] == []
    assert [anchor for file, anchor in links if anchor and anchor not in anchors_of(file)] == []


def test_every_figure_is_shown():
    shown = {file for page in PAGES for file, _ in links_of(page)}
    assert set(ROOT.glob("docs/figures/*")) - shown == set()
