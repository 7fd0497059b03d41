"""The choice of instruction set, and the kernels of each."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

import halfspaces as hs
from halfspaces import _config, _core


def run(isa, *arguments):
    environment = {**os.environ, "HALFSPACES_ISA": isa}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("isa", [isa for isa in _core.available_isas if isa != _core.isa])
def test_engine_on_the_other_instruction_sets(isa):
    shown = run(isa, "-c", "import halfspaces; halfspaces.show_config()").stdout
    assert f"instruction set: {isa}\n" in shown
    names = "sgd/test_engine.py", "fit/test_fit_engine.py", "bindings/test_scores.py"
    files = [str(Path(__file__).parents[1] / name) for name in names]
    outcome = run(isa, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *files)
    assert outcome.returncode == 0, outcome.stdout[-3000:]


def test_the_override_never_goes_above_the_cpu():
    outcome = run("avx512", "-c", "from halfspaces import _core; print(_core.isa)")
    assert outcome.stdout.strip() == _core.available_isas[-1]


def test_an_unknown_name_is_refused():
    outcome = run("sse9", "-c", "import halfspaces")
    assert "HALFSPACES_ISA is 'sse9'; use baseline, avx2 or avx512" in outcome.stderr


def test_kernels_that_were_passed_over_are_reported_at_import(monkeypatch):
    """tests/native/dispatch.cpp tests the check itself, with faulty kernels."""
    assert _core.isa_warning == ""
    monkeypatch.setattr(_core, "isa_warning", "the avx512 kernels disagree")
    with pytest.warns(RuntimeWarning, match="the avx512 kernels disagree"):
        importlib.reload(_config)


def test_show_config(capsys):
    hs.show_config()
    shown = capsys.readouterr().out
    assert f"instruction set: {_core.isa}" in shown
    assert hs.__version__ in shown
