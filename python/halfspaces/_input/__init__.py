"""Checks and converts what callers pass: features, targets, weights and settings."""
