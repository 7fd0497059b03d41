"""Finds wrong labels, and learns from verified ones. `find.py` reads from top to bottom."""
