"""write_sheet destroys no byte that it did not write."""

import os
import zipfile

import numpy as np
import pandas as pd
import pytest

from sheets import ANIMALS, ROWS, N, audit, both_formats, filled, load, save

pytestmark = pytest.mark.filterwarnings("ignore:The features do not predict")


def check_refused(report, path):
    before = path.read_bytes()
    with pytest.raises(FileExistsError, match="would be lost"):
        report.write_sheet(path, [1])
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@both_formats
def test_an_untouched_sheet_of_any_audit_is_replaced(tmp_path, suffix):
    path = tmp_path / f"s{suffix}"
    path.touch()
    for seed, rows in enumerate([[], [], ROWS, [1], []]):
        audit(seed=seed).write_sheet(path, rows)
        assert len(load(path)) == len(rows) + 1
    assert list(tmp_path.iterdir()) == [path]


@both_formats
def test_data_that_looks_like_a_seal_does_no_harm(tmp_path, suffix):
    path = tmp_path / f"s{suffix}"
    columns = pd.DataFrame({"text": ["a-seal" + "0" * 16] * N})
    for _ in range(2):
        audit().write_sheet(path, ROWS, columns=columns)
    assert [line[2] for line in load(path)[1:]] == columns["text"][ROWS].tolist()


@both_formats
def test_a_filled_sheet_stays_also_once_it_was_read(tmp_path, suffix):
    report = audit()
    path = tmp_path / f"s{suffix}"
    table = filled(report, path, [*ANIMALS, "unsure", "", ""])
    check_refused(report, path)
    later = audit(verified=report.read_sheet(path, ignore="unsure"))
    check_refused(later, path)
    table[1][-1] = "hen"
    check_refused(later, save(path, table))
    table[0][-1] = "my answer"
    check_refused(later, save(path, table))


@both_formats
@pytest.mark.parametrize(
    "content",
    [b"a,b\n1,2\n", "sheet_key\tchecked\n".encode("utf-16"), b"\xd0\xcf\x11\xe0 encrypted", b"\n"],
)
def test_any_other_file_stays(tmp_path, suffix, content):
    path = tmp_path / f"data{suffix}"
    path.write_bytes(content)
    check_refused(audit(), path)


@both_formats
def test_any_change_to_a_sheet_keeps_it(tmp_path, suffix):
    report = audit()
    report.write_sheet(path := tmp_path / f"s{suffix}", ROWS)
    content = path.read_bytes()
    for at in [0, len(content), *np.random.default_rng(0).integers(len(content), size=10)]:
        path.write_bytes(content[:at] + b"x" + content[at:])
        check_refused(report, path)


def test_a_workbook_that_was_changed_in_place_stays(tmp_path):
    audit().write_sheet(path := tmp_path / "s.xlsx", ROWS)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("notes.txt", "mine")
    check_refused(audit(), path)


def test_a_link_does_not_lead_past_the_guard(tmp_path):
    (data := tmp_path / "data.txt").write_text("mine")
    (link := tmp_path / "s.csv").symlink_to(data)
    with pytest.raises(FileExistsError):
        audit().write_sheet(link, ROWS)
    assert data.read_text() == "mine"


@both_formats
def test_a_write_that_fails_leaves_the_earlier_sheet_whole(tmp_path, suffix, monkeypatch):
    def fail(descriptor):
        raise OSError("No space left on device")

    audit().write_sheet(path := tmp_path / f"s{suffix}", ROWS)
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        audit().write_sheet(path, [1])
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]
