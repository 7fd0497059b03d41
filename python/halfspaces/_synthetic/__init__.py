"""Synthetic problems: the base of the marginals, and the regions and flips of label noise."""
