"""Adapts the native fit: its input, its settings and its result."""
