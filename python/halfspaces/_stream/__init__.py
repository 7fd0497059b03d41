"""The fit of rows that come in batches."""
