"""The audit's report, the next rows to check, and the sheets that reviewers fill in."""
