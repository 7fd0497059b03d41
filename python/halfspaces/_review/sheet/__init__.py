"""Sheets for reviewers: rows go out as .csv or .xlsx, and come back with checked labels."""
