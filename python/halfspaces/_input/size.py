"""Stops, before it starts, a fit that is probably a mistake or that cannot finish."""

import os
import warnings

# In a handful of rows, most labels are unique by chance.
_FEW_ROWS = 20


def check_problem_size(n_rows: int, n_classes: int, n_features: int, bytes_needed: float) -> None:
    """Refuses a fit that needs more than the machine's memory; warns if y looks like an ID."""
    like_an_id = n_rows > _FEW_ROWS and n_classes > n_rows / 2
    doubt = (
        f"y has {n_classes:,} classes in {n_rows:,} rows, so most labels are unique. "
        "Is it an ID column, or a quantity to regress on?"
    )
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if bytes_needed > memory:
        advice = doubt if like_an_id else "Use fewer columns, or merge rare classes."
        raise ValueError(
            f"A fit of {n_classes:,} classes × {n_features:,} columns needs about "
            f"{bytes_needed / 1e9:,.1f} GB of memory, and this machine has {memory / 1e9:,.1f} GB. "
            + advice
        )
    if like_an_id:
        warnings.warn(f"{doubt} The fit's time grows with the classes.", UserWarning, stacklevel=3)
