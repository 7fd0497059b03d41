"""Notices answers that stand in the wrong cells, where they would be lost or misread."""

from collections import defaultdict
from collections.abc import Iterable

from halfspaces._input.labels import MISSING, matcher
from halfspaces._input.targets import listed
from halfspaces._review.sheet.audited import AuditedRows
from halfspaces._review.sheet.cells import CHECKED, GIVEN, KEY, OWN_COLUMNS, SUGGESTED
from halfspaces._review.sheet.keys import Key, label_hash
from halfspaces._review.sheet.lines import Line


def check_given_label(audited: AuditedRows, line: Line, written: bytes | None) -> None:
    """A label that is not the one with the hash `written` shows that cells were moved.

    The line's answer could then be another row's, or the suggested label. With None, any class
    will do.
    """
    cell = line.under(GIVEN)
    if cell is None or label_hash(cell) == written:  # That class may since have left y.
        return
    code = audited.class_in(cell)
    if not line.answers:
        if code >= 0 and written not in (None, audited.class_hashes[code]):
            raise _misplaced(GIVEN, [line], "If only some columns were sorted, undo that")
    elif code < 0 or written not in (None, audited.class_hashes[code]):
        raise ValueError(
            f"The column {GIVEN!r} was changed to {cell!r} at {line.place}. Were only some columns "
            "sorted, did the row's cells shift, or did a spreadsheet program rewrite the labels? "
            f"If {CHECKED!r} is right for each {KEY}, delete {GIVEN!r}. Save a .csv file as UTF-8"
        )


def check_suggested_labels(audited: AuditedRows, lines: list[Line]) -> None:
    """Reviewers may have corrected the suggestions in place."""
    overtyped = []
    for line in lines:
        code = audited.class_in(line.under(SUGGESTED) or "")
        if line.answers or code < 0 or not isinstance(line.key, Key):
            continue
        if audited.class_hashes[code] != line.key.suggested:
            overtyped.append(line)
    if overtyped:
        raise _misplaced(SUGGESTED, overtyped, "If they are no answers, delete that column")


def check_other_columns(audited: AuditedRows, lines: list[Line], ignore: Iterable[str]) -> None:
    """Reviewers may have answered in a column of their own, or one beside `checked`.

    Such a column mostly holds classes, also on lines with no check that have gained a class since
    they were written. A column that is filled beside every check, and differs from some, passes as
    a second opinion, such as another model's predictions.
    """
    unchecked = [line for line in lines if not line.answers and _has_gained_a_class(audited, line)]
    if not unchecked:
        return
    columns: dict[tuple[int, str], dict[Line, str]] = defaultdict(dict)
    for line in lines:
        for place, (name, text) in enumerate(line.cells):
            if name not in OWN_COLUMNS and text.strip():
                columns[place, name][line] = text
    checked = [line for line in lines if line.answers]
    match = matcher(audited.classes, ignore)
    # From the right, where people add columns.
    for (place, name), texts in sorted(columns.items(), reverse=True):
        answered = [line for line in unchecked if audited.class_in(texts.get(line, "")) >= 0]
        entries = [text for text in texts.values() if match(text) != MISSING]
        n_classes = sum(audited.class_in(text) >= 0 for text in entries)
        is_second_opinion = all(line in texts for line in checked) and any(
            match(texts[line]) != match(line.answers[0]) for line in checked
        )
        if answered and 2 * n_classes > len(entries) and not is_second_opinion:
            title = name or f"number {place + 1}"
            raise _misplaced(title, answered, "If they are no answers, delete that column")


def _has_gained_a_class(audited: AuditedRows, line: Line) -> bool:
    if isinstance(line.key, Key):
        cells = [text for name, text in line.cells if name not in OWN_COLUMNS]
        return audited.count_classes(cells) > line.key.class_cells
    # An old key has no count. All the data was written to the left of the labels.
    names = [name for name, _ in line.cells]
    added = line.cells[names.index(GIVEN if GIVEN in names else CHECKED) :]
    return audited.count_classes(text for name, text in added if name not in OWN_COLUMNS) > 0


def _misplaced(title: str, lines: list[Line], advice: str) -> ValueError:
    return ValueError(
        f"Answers seem to have been typed in the column {title!r} of {lines[0].page}, at rows "
        f"{listed([line.number for line in lines])}, where {CHECKED!r} is empty. Only {CHECKED!r} "
        f"is read, so move them there. {advice}"
    )
