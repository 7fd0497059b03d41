"""Accuracy under real label errors, on ordinary tables, and under synthetic flips."""
